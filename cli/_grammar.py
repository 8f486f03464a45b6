"""Print the decoding grammar for some tools."""

import argparse
import io
import sys

import callsift
from callsift import Vocab
from callsift.cli._inputs import read_tools, whole_text
from callsift.cli._terminal import to_json


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--parser", metavar="NAME", required=True, help="the tool format; see `callsift list`")
    add("--tools", metavar="FILE", required=True, help="JSON: a list of tools, one or a request")
    add("--format", choices=("gbnf", "structural-tag"), default="gbnf", help="gbnf by default")
    add("--tool-choice", metavar="CHOICE", default="auto", help="auto, required or a tool's name")
    add("--single", action="store_true", help="allow at most one call")
    add("--no-strict", action="store_true", help="enforce only names and syntax, and no schema")
    add("--reasoning", metavar="NAME", help="begin with a block of reasoning in this style")
    add("--prompt", metavar="FILE", help="the rendered prompt, or its end")
    add("--tokenizer", metavar="MODEL", help="name control tokens by id: a name, folder or file")


def run(options: argparse.Namespace) -> int:
    if options.tools == options.prompt == "-":
        raise ValueError("only one file can be standard input")
    vocab = Vocab.from_pretrained(options.tokenizer) if options.tokenizer else None
    parser = callsift.load(options.parser, options.reasoning, vocab=vocab)
    build = parser.gbnf if options.format == "gbnf" else parser.structural_tag
    grammar = build(
        read_tools(options.tools),
        options.tool_choice,
        parallel_tool_calls=not options.single,
        strict=False if options.no_strict else "by_default",
        thinking=bool(options.reasoning),
        prompt=whole_text(options.prompt) if options.prompt else "",
        always=True,
    )
    if grammar is None:
        raise ValueError("no tool may be called, so there is nothing to constrain")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a grammar is UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    print(grammar.rstrip("\n") if isinstance(grammar, str) else to_json(grammar))
    return 0
