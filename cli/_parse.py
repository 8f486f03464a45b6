"""Read a model's raw output."""

import argparse
import sys
from dataclasses import asdict
from typing import Any, cast, get_args

import callsift
from callsift import Event, Message, Schemas, Trace, Vocab
from callsift._events import FinishReason
from callsift.cli._bulk import LogReader
from callsift.cli._formats import format_note, found_note, is_any
from callsift.cli._inputs import arriving_text, read_tools, whole_text
from callsift.cli._terminal import paint, printable, to_json, wants_colour
from callsift.cli._traces import as_record, cut_call, labelled, trace_keywords
from callsift.servers.openai import assistant_message

_LABELS = ("reasoning", "content", "call", "markup", "problem")
_EXCERPT_SIZE = 200


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="the output, or - for standard input")
    add(
        "--model",
        metavar="MODEL",
        help="choose the parsers that fit: a name on the hub, or a folder",
    )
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
    add("--trace", action="store_true", help="also give spans, attempts and deviations")
    add("--tokenizer", metavar="MODEL", help="for token ids in a log: a name, folder or file")
    add("--color", choices=("auto", "always", "never"), default="auto")
    add = command.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print an OpenAI assistant message")
    add("--events", action="store_true", help="print events as JSON Lines while input arrives")
    add("--jsonl", action="store_true", help="read one recorded output from each line")


def run(options: argparse.Namespace) -> int:
    is_named = bool(options.model or options.parser or options.reasoning)
    if [options.file, options.tools, options.prompt].count("-") > 1:
        raise ValueError("only one file can be standard input")
    if options.trace and options.events:
        raise ValueError("a trace is of a whole output, so --trace does not go with --events")
    if options.tokenizer and not options.jsonl:
        raise ValueError("--tokenizer is for the token ids in a log, and needs --jsonl")
    if options.tokenizer and options.model:
        raise ValueError("--model has its own tokenizer, so give no --tokenizer beside it")
    vocab = Vocab.from_pretrained(options.tokenizer) if options.tokenizer else None
    if options.model:
        parser = callsift.for_model(
            options.model, options.parser or "auto", options.reasoning or "auto"
        )
        vocab = cast(Vocab, parser.vocab)
    else:
        parser = callsift.load(
            options.parser if is_named else "any", options.reasoning, vocab=vocab
        )
    request: dict[str, Any] = {"tools": None, "prompt": None, "schemas": options.schemas}
    if options.tools:
        request["tools"] = read_tools(options.tools)
    if options.prompt:
        request["prompt"] = whole_text(options.prompt)
    request = trace_keywords(request) if options.trace else request
    if options.jsonl:
        defaults = {**request, "finish_reason": options.finish}
        reader = LogReader(parser if is_named else None, vocab, defaults, traces=options.trace)
        return reader.parse_lines(options.file)
    if options.events:
        stream = parser.stream(**request)
        for text in arriving_text(options.file):
            _print_events(stream.feed(text))
        _print_events(stream.finish(options.finish))
        note = found_note(stream) if is_any(parser) else None
    else:
        text = whole_text(options.file)
        trace = parser.trace(text, finish_reason=options.finish, **request)
        (_print_json if options.json else _show)(trace, options)
        if cut := cut_call(trace):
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


def _print_json(trace: Trace, options: argparse.Namespace) -> None:
    record = as_record(trace) if options.trace else {}
    print(to_json(assistant_message(trace.message) | record, indent=2))
    for problem in trace.message.problems:
        print(f"callsift: {problem.code}: {problem.message}", file=sys.stderr)


def _print_events(events: list[Event]) -> None:
    for event in events:
        print(to_json({"type": type(event).__name__, **asdict(event)}), flush=True)


def _show(trace: Trace, options: argparse.Namespace) -> None:
    spans, colour = labelled(trace), wants_colour(options.color)
    if colour:
        print("  ".join(paint(label, label, colour) for label in _LABELS), end="\n\n")
        print("".join(paint(piece, label, colour) for label, piece in spans))
    else:  # without colour, each span needs its label beside it
        for label, piece in spans:
            for number, line in enumerate(piece.strip("\n").split("\n") if piece.strip() else ()):
                print(f"{'' if number else label:>9} | {printable(line)}")
    print()
    _summarise(trace.message, colour)
    if options.trace:
        for deviation in trace.deviations:
            start, end = deviation.chars
            print(f"deviation {deviation.code} at {start}:{end}: {printable(deviation.message)}")
        print("exact" if trace.is_exact else "not exact")


def _summarise(message: Message, colour: bool) -> None:
    for call in message.tool_calls:
        print(paint("call", "call", colour), printable(f"{call.name} {call.arguments}"))
    for problem in message.problems:
        excerpt = problem.text[:_EXCERPT_SIZE] + ("..." if problem.text[_EXCERPT_SIZE:] else "")
        print(
            paint("problem", "problem", colour), f"{problem.code}: {problem.message}: {excerpt!r}"
        )
    print("finish", message.finish_reason)
