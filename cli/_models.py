"""Reading a model's small files. None of its code can run, as transformers loads none of them."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callsift import Parser
from callsift._tokens.hub import model_files
from callsift.cli._inputs import parse_json, whole_text
from callsift.registry._model_templates import (
    TEMPLATE_FILES,
    ModelTemplates,
    templates_in,
    templates_of_files,
)

HELP = "a name on the hub, a folder or a template file"

_CONFIGS = ("generation_config.json", "config.json")  # the first that is there has the stop tokens


def add_revision(command: argparse.ArgumentParser) -> None:
    command.add_argument("--revision", help="a branch, tag or commit of the model on the hub")


def templates_of(model: str, revision: str | None) -> ModelTemplates:
    if revision and (model == "-" or Path(model).exists()):
        raise ValueError(f"--revision is for a name on the hub, and {model} is on this machine")
    if _is_file(model):
        templates = templates_in([(model, whole_text(model))])
    else:
        templates = templates_of_files(model, revision)
    if not any(templates):
        raise ValueError(f"{model} has no chat template")
    return templates


def checkpoint_warnings(
    model: str, revision: str | None, template: str, parser: Parser | None
) -> Iterator[str]:
    """A lone template, or a model without a `tokenizer.json`, has nothing to be checked against."""
    from callsift.registry._checkpoint import split_markers, unstopped_turns
    from callsift.registry._probes import Probes

    names = (*_CONFIGS, "tokenizer.json", *TEMPLATE_FILES)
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
