"""Read a model's raw output."""

import argparse
import sys
from dataclasses import asdict
from typing import Any, get_args

import callsift
from callsift import Event, Message, Parser, Schemas
from callsift._events import FinishReason
from callsift._spans import trace
from callsift.cli._bulk import parse_lines
from callsift.cli._cut_calls import cut_call
from callsift.cli._formats import format_note, found_note, is_any
from callsift.cli._inputs import arriving_text, read_tools, whole_text
from callsift.cli._terminal import paint, printable, to_json, wants_colour
from callsift.servers.openai import assistant_message

_LABELS = ("reasoning", "content", "call", "markup", "problem")
_EXCERPT_SIZE = 200


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="the output, or - for standard input")
    add("--parser", metavar="NAME", help="the tool format, or any; see `callsift list`")
    add("--reasoning", metavar="NAME", help="the reasoning style")
    add("--tools", metavar="FILE", help="JSON: a list of tools, one tool or a request body")
    add("--prompt", metavar="FILE", help="the rendered prompt, or its end")
    add("--finish", choices=get_args(FinishReason), default="stop", help="why generation ended")
    add(
        "--schemas",
        choices=get_args(Schemas),
        default="ignore",
        help="check calls, or mend them too",
    )
    add("--color", choices=("auto", "always", "never"), default="auto")
    add = command.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print an OpenAI assistant message")
    add("--events", action="store_true", help="print events as JSON Lines while input arrives")
    add("--jsonl", action="store_true", help="read one recorded output from each line")


def run(options: argparse.Namespace) -> int:
    is_named = bool(options.parser or options.reasoning)
    if [options.file, options.tools, options.prompt].count("-") > 1:
        raise ValueError("only one file can be standard input")
    parser = callsift.load(options.parser if is_named else "any", options.reasoning)
    request: dict[str, Any] = {"tools": None, "prompt": None, "schemas": options.schemas}
    if options.tools:
        request["tools"] = read_tools(options.tools)
    if options.prompt:
        request["prompt"] = whole_text(options.prompt)
    if options.jsonl:
        defaults = {**request, "finish_reason": options.finish}
        return parse_lines(parser if is_named else None, options.file, defaults)
    if options.events:
        stream = parser.stream(**request)
        for text in arriving_text(options.file):
            _print_events(stream.feed(text))
        _print_events(stream.finish(options.finish))
        note = found_note(stream) if is_any(parser) else None
    else:
        text = whole_text(options.file)
        if options.json:
            message = parser.parse(text, finish_reason=options.finish, **request)
            _print_json(message)
        else:
            message = _show(parser, text, options, request)
        if cut := cut_call(parser, text, options.finish, request, message):
            so_far = printable(f"{cut['name']} {to_json(cut['arguments'])}")
            if options.json:
                print(f"callsift: the cut call had {so_far}", file=sys.stderr)
            else:
                print("cut call", so_far)
        note = format_note(parser, text, options.finish, request)
    if note and (options.events or options.json):
        print(f"callsift: {note}", file=sys.stderr)
    elif note:
        print("note", note)
    return 0


def _print_json(message: Message) -> None:
    print(to_json(assistant_message(message), indent=2))
    for problem in message.problems:
        print(f"callsift: {problem.code}: {problem.message}", file=sys.stderr)


def _print_events(events: list[Event]) -> None:
    for event in events:
        print(to_json({"type": type(event).__name__, **asdict(event)}), flush=True)


def _show(
    parser: Parser, text: str, options: argparse.Namespace, request: dict[str, Any]
) -> Message:
    message, spans = trace(parser, text, options.finish, **request)
    colour = wants_colour(options.color)
    if colour:
        print("  ".join(paint(label, label, colour) for label in _LABELS), end="\n\n")
        print("".join(paint(piece, label, colour) for label, piece in spans))
    else:  # without colour, each span needs its label beside it
        for label, piece in spans:
            for number, line in enumerate(piece.strip("\n").split("\n") if piece.strip() else ()):
                print(f"{'' if number else label:>9} | {printable(line)}")
    print()
    _summarise(message, colour)
    return message


def _summarise(message: Message, colour: bool) -> None:
    for call in message.tool_calls:
        print(paint("call", "call", colour), printable(f"{call.name} {call.arguments}"))
    for problem in message.problems:
        excerpt = problem.text[:_EXCERPT_SIZE] + ("..." if problem.text[_EXCERPT_SIZE:] else "")
        print(
            paint("problem", "problem", colour), f"{problem.code}: {problem.message}: {excerpt!r}"
        )
    print("finish", message.finish_reason)
