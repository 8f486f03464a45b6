"""Finding a model's templates: on its tokenizer, or in its small files. None of its code runs."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from callsift._tokens.hub import model_files

TEMPLATE_FILES = (
    "additional_chat_templates/tool_use.jinja",
    "chat_template.jinja",
    "chat_template.json",
    "tokenizer_config.json",
)


class ModelTemplates(NamedTuple):
    chat: str | None
    response: dict[str, Any] | None


def tokenizer_of(model: Any) -> Any:
    """Return a processor's tokenizer, or else the object itself."""
    if hasattr(model, "get_vocab"):
        return model
    return getattr(model, "tokenizer", model)


def templates_on(model: Any) -> ModelTemplates:
    """A processor renders with its own chat template, where it has one."""
    tokenizer = tokenizer_of(model)
    chats = [_for_tools(getattr(one, "chat_template", None)) for one in (model, tokenizer)]
    # An older transformers keeps this only among the arguments that it did not know.
    response = getattr(tokenizer, "response_template", None)
    response = response or (getattr(tokenizer, "init_kwargs", None) or {}).get("response_template")
    return _first_of([*chats, _if_described(response)])


def templates_of_files(name_or_folder: str, revision: str | None = None) -> ModelTemplates:
    from callsift._text.files import read_text

    files = model_files(name_or_folder, TEMPLATE_FILES, revision)
    return templates_in((str(file), read_text(file)) for file in files)


def templates_in(files: Iterable[tuple[str, str]]) -> ModelTemplates:
    """Each file is its name and its text."""
    return _first_of([found for name, text in files for found in _found_in(name, text)])


def _found_in(name: str, text: str) -> Iterator[object]:
    if not name.endswith(".json"):
        yield text
        return
    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not valid JSON: {error}") from None
    if isinstance(config, dict):
        yield _for_tools(config.get("chat_template"))
        yield _if_described(config) or _if_described(config.get("response_template"))


def _first_of(found: list[object]) -> ModelTemplates:
    chat = next((one for one in found if isinstance(one, str) and one.strip()), None)
    return ModelTemplates(chat, next((one for one in found if isinstance(one, dict)), None))


def _if_described(template: object) -> dict[str, Any] | None:
    return template if isinstance(template, dict) and "fields" in template else None


def _for_tools(templates: Any) -> str | None:
    """Return a model's one chat template, or of several by name, the one that serves tools."""
    if isinstance(templates, list):  # as `tokenizer_config.json` has them
        named = [one for one in templates if isinstance(one, dict)]
        templates = {str(one.get("name")): one.get("template") for one in named}
    if isinstance(templates, dict):
        templates = templates.get("tool_use") or templates.get("default")
    return templates if isinstance(templates, str) else None
