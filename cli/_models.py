"""Reading a model's templates. No tokenizer is loaded, so none of the model's code can run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from callsift._tokens.hub import model_files
from callsift.cli._inputs import parse_json, whole_text

HELP = "a name on the hub, a folder or a template file"

_FILES = (
    "additional_chat_templates/tool_use.jinja",
    "chat_template.jinja",
    "chat_template.json",
    "tokenizer_config.json",
)


class Templates(NamedTuple):
    chat: str | None
    response: dict[str, Any] | None


def templates_of(model: str) -> Templates:
    is_file = model == "-" or Path(model).is_file()
    files = [model] if is_file else map(str, model_files(model, _FILES))
    found = [template for file in files for template in _templates_in(file) if template]
    if not found:
        raise ValueError(f"{model} has no chat template")
    chat = next((one for one in found if isinstance(one, str)), None)
    return Templates(chat, next((one for one in found if isinstance(one, dict)), None))


def _templates_in(file: str) -> Iterator[str | dict[str, Any]]:
    text = whole_text(file)
    if not file.endswith(".json"):
        yield text.strip() and text
    elif isinstance(config := parse_json(text, file), dict):
        chat = config.get("chat_template")
        if isinstance(chat, list):
            named = {str(t.get("name")): t.get("template") for t in chat if isinstance(t, dict)}
            chat = named.get("tool_use") or named.get("default")
        response = config if "fields" in config else config.get("response_template")
        yield chat if isinstance(chat, str) else ""
        yield response if isinstance(response, dict) else {}
