"""Pick a model's parsers from its chat template, or check a choice."""

import argparse
import os
from dataclasses import asdict
from pathlib import Path
from textwrap import indent

import callsift
from callsift import Detection
from callsift._tokens.hub import model_files
from callsift.cli._inputs import parse_json, whole_text
from callsift.cli._terminal import printable, to_json
from callsift.servers._hosts.names import PREFIX

_TEMPLATE_FILES = (
    "additional_chat_templates/tool_use.jinja",
    "chat_template.jinja",
    "chat_template.json",
    "tokenizer_config.json",
)


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="a name on the hub, a folder or a template file")
    add("--parser", metavar="NAME", help="check this tool parser; exit 1 if it does not fit")
    add("--reasoning", metavar="NAME", help="check this reasoning parser too")
    add("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # no model is loaded here
    parser, reasoning = (n and n.removeprefix(PREFIX) for n in (options.parser, options.reasoning))
    callsift.load(parser, reasoning)  # a wrong name is misuse, not a mismatch
    found = callsift.detect(_find_template(options.model))
    checks = [(parser, found.parsers_that_fit), (reasoning, found.reasoning_that_fits)]
    verdicts = [(name, name in fits) for name, fits in checks if name]
    passed = (
        all(fits for _, fits in verdicts) if verdicts else bool(found.parser or found.reasoning)
    )
    flags = _flags(found)
    if options.json:
        print(to_json({**asdict(found), "flags": flags, "ok": passed}, indent=2))
    else:
        lines = [f"parser     {found.parser or 'none'}", f"reasoning  {found.reasoning or 'none'}"]
        lines += [f"evidence   {found.reason}", indent(found.sample, " " * 11 + "| ")]
        lines += [f"{host:<10} {line}" for host, line in flags.items() if line]
        lines += [f"{'ok' if fits else 'mismatch':<10} {name}" for name, fits in verdicts]
        print(printable("\n".join(filter(None, lines))))
    return 0 if passed else 1


def _flags(found: Detection) -> dict[str, str]:
    tool = [f"--tool-call-parser {PREFIX}{found.parser}"] if found.parser else []
    reasoning = [f"--reasoning-parser {PREFIX}{found.reasoning}"] if found.reasoning else []
    auto_choice = ["--enable-auto-tool-choice"] if tool else []
    return {"vllm": " ".join(auto_choice + tool + reasoning), "sglang": " ".join(tool + reasoning)}


def _find_template(model: str) -> str:
    """Read only the template. No tokenizer is loaded, so none of the model's code can run."""
    if model == "-" or Path(model).is_file():
        found = _template_in(model)
    else:
        files = model_files(model, _TEMPLATE_FILES)
        found = next(filter(None, map(_template_in, map(str, files))), None)
    if not found:
        raise ValueError(f"{model} has no chat template")
    return found


def _template_in(file: str) -> str | None:
    text = whole_text(file)
    if not file.endswith(".json"):
        return text.strip() and text
    config = parse_json(text, file)
    template = config.get("chat_template") if isinstance(config, dict) else None
    if isinstance(template, list):
        named = {t.get("name"): t.get("template") for t in template if isinstance(t, dict)}
        template = named.get("tool_use") or named.get("default")
    return template if isinstance(template, str) else None
