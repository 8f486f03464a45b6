"""Reading a model's small files. None of its code can run, as transformers loads none of them."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from callsift import Parser
from callsift._tokens.hub import model_files
from callsift.cli._inputs import parse_json, whole_text
from callsift.servers._hosts.selection import template_for_tools

HELP = "a name on the hub, a folder or a template file"

_FILES = (
    "additional_chat_templates/tool_use.jinja",
    "chat_template.jinja",
    "chat_template.json",
    "tokenizer_config.json",
)
_CONFIGS = ("generation_config.json", "config.json")  # the first that is there has the stop tokens


class Templates(NamedTuple):
    chat: str | None
    response: dict[str, Any] | None


def add_revision(command: argparse.ArgumentParser) -> None:
    command.add_argument("--revision", help="a branch, tag or commit of the model on the hub")


def templates_of(model: str, revision: str | None) -> Templates:
    if revision and (model == "-" or Path(model).exists()):
        raise ValueError(f"--revision is for a name on the hub, and {model} is on this machine")
    files = [model] if _is_file(model) else map(str, model_files(model, _FILES, revision))
    found = [template for file in files for template in _templates_in(file) if template]
    if not found:
        raise ValueError(f"{model} has no chat template")
    chat = next((one for one in found if isinstance(one, str)), None)
    return Templates(chat, next((one for one in found if isinstance(one, dict)), None))


def checkpoint_warnings(
    model: str, revision: str | None, template: str, parser: Parser | None
) -> Iterator[str]:
    """A lone template, or a model without a `tokenizer.json`, has nothing to be checked against."""
    from callsift.registry._checkpoint import split_markers, unstopped_turns
    from callsift.registry._probes import Probes

    names = (*_CONFIGS, "tokenizer_config.json", "tokenizer.json", *_FILES[:3])
    files = {} if _is_file(model) else {f.name: f for f in model_files(model, names, revision)}
    if "tokenizer.json" not in files:
        return
    tokenizer, probes = _tokenizer_in(files["tokenizer.json"]), Probes(template)
    if config := next(filter(None, map(files.get, _CONFIGS)), None):
        ids = _setting(config, "eos_token_id")
        ids = ids if isinstance(ids, list) else [] if ids is None else [ids]
        if not all(type(one) is int and 0 <= one < 2**32 for one in ids):
            raise ValueError(f"{model}: eos_token_id must be an id, or a list of ids")
        end = _setting(files.get("tokenizer_config.json"), "eos_token")
        end = end.get("content") if isinstance(end, dict) else end
        yield from unstopped_turns(probes, tokenizer, str(end or ""), ids)
    yield from split_markers(probes, parser, tokenizer) if parser else ()


def _is_file(model: str) -> bool:
    return model == "-" or Path(model).is_file()


def _setting(file: Path | None, key: str) -> Any:
    config = file and parse_json(whole_text(str(file)), str(file))
    return config.get(key) if isinstance(config, dict) else None


def _tokenizer_in(file: Path) -> Any:
    from tokenizers import Tokenizer

    text = whole_text(str(file))
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises no narrower one
        raise ValueError(f"{file} is not a tokenizer.json: {error}") from None


def _templates_in(file: str) -> Iterator[str | dict[str, Any]]:
    text = whole_text(file)
    if not file.endswith(".json"):
        yield text.strip() and text
    elif isinstance(config := parse_json(text, file), dict):
        chat = template_for_tools(config.get("chat_template"))
        response = config if "fields" in config else config.get("response_template")
        yield chat if isinstance(chat, str) else ""
        yield response if isinstance(response, dict) else {}
