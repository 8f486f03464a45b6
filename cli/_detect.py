"""Pick a model's parsers from its chat template, or check a choice."""

import argparse
import shlex
from dataclasses import asdict, replace
from textwrap import indent

import callsift
from callsift import Detection, Parser
from callsift.cli import _models
from callsift.cli._terminal import printable, to_json
from callsift.registry._selection import Selection, choose
from callsift.servers._hosts.names import AUTO, PREFIX


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help=_models.HELP)
    add("--parser", metavar="NAME", help="check this tool parser; exit 1 if it does not fit")
    add("--reasoning", metavar="NAME", help="check this reasoning parser too")
    add("--strict", action="store_true", help="exit 1 if there is a warning")
    _models.add_revision(command)
    add("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    parser, reasoning = (n and n.removeprefix(PREFIX) for n in (options.parser, options.reasoning))
    callsift.load(parser, reasoning)  # a wrong name is misuse, not a mismatch
    chat, response = _models.templates_of(options.model, options.revision)
    found = (
        callsift.detect(chat) if chat else Detection(None, None, "there is no chat template", "")
    )
    choice = choose(chat, response, found)
    if chat and found.sample:
        reader = _reader(Selection(parser or choice.tool, reasoning or choice.reasoning))
        more = _models.checkpoint_warnings(options.model, options.revision, chat, reader)
        found = replace(found, warnings=(*found.warnings, *more))
    checks = [(parser, found.parsers_that_fit), (reasoning, found.reasoning_that_fits)]
    verdicts = [(name, name in fits) for name, fits in checks if name]
    passed = (
        all(fits for _, fits in verdicts) if verdicts else bool(found.parser or found.reasoning)
    )
    passed = passed and not (options.strict and found.warnings)
    flags, offer = _flags(choice), _offer(choice, options.model)
    if options.json:
        print(to_json({**asdict(found), "flags": flags, "offer": offer, "ok": passed}, indent=2))
    else:
        lines = [f"parser     {found.parser or 'none'}", f"reasoning  {found.reasoning or 'none'}"]
        lines += [f"evidence   {found.reason}", indent(found.sample, " " * 11 + "| ")]
        lines += [
            f"{label:<10} {line}" for label, line in {"offer": offer, **flags}.items() if line
        ]
        lines += [f"warning    {warning}" for warning in found.warnings]
        good = "fits" if found.warnings else "ok"
        lines += [f"{good if fits else 'mismatch':<10} {name}" for name, fits in verdicts]
        print(printable("\n".join(filter(None, lines))))
    return 0 if passed else 1


def _reader(choice: Selection) -> Parser | None:
    return choice.load(None) if choice.tool or choice.reasoning else None


def _flags(choice: Selection) -> dict[str, str]:
    halves = {"--tool-call-parser": choice.tool, "--reasoning-parser": choice.reasoning}
    flags = [
        f"{flag} {PREFIX}{half if isinstance(half, str) else AUTO}"
        for flag, half in halves.items()
        if half
    ]
    auto_choice = ["--enable-auto-tool-choice"] if choice.tool else []
    return {"vllm": " ".join(auto_choice + flags), "sglang": " ".join(flags)}


def _offer(choice: Selection, model: str) -> str | None:
    if choice.is_registered:
        return None
    command = f"callsift new NAME --from {shlex.quote(model)}"
    return f"{PREFIX}{AUTO} has a parser for it: {choice.note}. `{command}` writes it as a plugin"
