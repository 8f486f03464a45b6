"""One snapshot of each tokenizer, and the parsers that are loaded on it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import callsift
from callsift import Parser, ToolParser, Vocab
from callsift.servers._hosts.names import AUTO, FROM_CHECKPOINT, PREFIX
from callsift.servers._hosts.selection import Selection, choose, from_checkpoint, template_for_tools
from callsift.servers._reporting.settings import logger

TemplateChoice: TypeAlias = Callable[[str | None], str | None]
"""Takes the tokenizer's chat template, and returns the one that the server uses."""

_lock = threading.RLock()


class Model:
    """The parsers for one tokenizer. Unlike adapters, which come and go, they are built once."""

    def __init__(self, tokenizer: Any, choose_template: TemplateChoice | None = None) -> None:
        self.vocab = None if tokenizer is None else _snapshot(tokenizer)
        self.special_tokens = _special_tokens(tokenizer, self.vocab or {})
        template = template_for_tools(getattr(tokenizer, "chat_template", None))
        self._template, self._choose_template = template, choose_template
        self._response_template = _response_template(tokenizer)
        self._parsers: dict[tuple[str | None, str | None], Parser] = {}

    def parser(self, tool: str | None, reasoning: str | None) -> Parser:
        if (tool, reasoning) not in self._parsers:
            with _lock:
                choice = Selection(
                    self._choice_for(tool).tool, self._choice_for(None, reasoning).reasoning
                )
                self._parsers[tool, reasoning] = choice.load(self.vocab)
        return self._parsers[tool, reasoning]

    def _choice_for(self, tool: str | None, reasoning: str | None = None) -> Selection:
        """Look up one flag's name."""
        name = tool or reasoning
        if name == AUTO:
            return require_tool(self._automatic) if tool else self._automatic
        if name not in FROM_CHECKPOINT:
            return Selection(tool, reasoning)
        if self._response_template is None:
            raise ValueError(
                f"{PREFIX}{name} needs a `response_template` in the tokenizer's configuration, "
                f"and this model has none; try {PREFIX}{AUTO}"
            )
        if tool and not self._described.tool:
            raise ValueError(f"{PREFIX}{name} found no `tool_calls` in the response template")
        return self._described

    @cached_property
    def _described(self) -> Selection:
        return from_checkpoint(self._response_template or {})

    @cached_property
    def _automatic(self) -> Selection:
        pick = self._choose_template
        template = pick(self._template) if pick else self._template
        if not (isinstance(template, str) or self._response_template):
            raise ValueError(
                f"{PREFIX}{AUTO} needs a Jinja chat template, and this model's prompts are built "
                f"without one; name its parser instead, as {PREFIX}NAME (see `callsift list`)"
            )
        return announce(
            choose(template if isinstance(template, str) else None, self._response_template)
        )

    @cached_property
    def call_openers(self) -> dict[str, int]:
        """The tokens with which any known format begins its calls.

        A host's scheduler knows only the reasoning parser, but the vocabulary shows the family.
        """
        vocab, found = self.vocab or Vocab({}), {}
        formats: list[Any] = [
            type(callsift.load(name).tool_format) for name in callsift.available()
        ]
        for tool in (*formats, *self._made_formats()):
            with suppress(ValueError):  # the format needs a token that this vocabulary lacks
                opener = first_opener(tool(vocab))
                if opener in vocab and opener[0] + opener[-1] in ("<>", "[]") and len(opener) > 3:
                    found[opener] = vocab[opener]
        return found

    def _made_formats(self) -> list[Any]:
        """Return the tool formats of the choices that have been made so far."""
        choices = (vars(self).get(name) for name in ("_automatic", "_described"))
        return [choice.tool for choice in choices if choice and isinstance(choice.tool, type)]


def first_opener(tool: ToolParser) -> str:
    return written(tool, tool.section_start or tool.call_start)


def written(tool: ToolParser, marker: str | tuple[str, ...]) -> str:
    """Return a marker as the model writes it, or nothing if the format has none."""
    return tool.spellings(marker if isinstance(marker, str) else marker[0])[0] if marker else ""


def announce(choice: Selection) -> Selection:
    logger.warning("%s%s chose %s", PREFIX, AUTO, choice)  # hosts hide other loggers' INFO
    for warning in choice.warnings:
        logger.warning("%s%s found a fault in the chat template. %s", PREFIX, AUTO, warning)
    return choice


def require_tool(choice: Selection) -> Selection:
    if choice.tool is None:
        raise ValueError(
            f"{PREFIX}{AUTO} found no tool parser: {choice.note}; give a --chat-template that "
            f"renders tool calls, or name the parser, as {PREFIX}NAME"
        )
    return choice


_models: "WeakKeyDictionary[Any, Model]" = WeakKeyDictionary()


def model_of(tokenizer: Any, choose_template: TemplateChoice | None = None) -> Model:
    if tokenizer is None:
        return _NO_TOKENIZER
    if (model := _models.get(tokenizer)) is None:
        with _lock:
            model = _models[tokenizer] = _models.get(tokenizer) or Model(tokenizer, choose_template)
    return model


def _snapshot(tokenizer: Any) -> Vocab:
    try:
        return Vocab.from_tokenizer(tokenizer)
    except ValueError:  # no table can decode for it; but the host decodes, so a mapping is enough
        return Vocab(tokenizer.get_vocab())


def _response_template(tokenizer: Any) -> dict[str, Any] | None:
    """An older transformers keeps it only among the arguments that it did not know."""
    own = getattr(tokenizer, "response_template", None)
    found = own or (getattr(tokenizer, "init_kwargs", None) or {}).get("response_template")
    return found if isinstance(found, dict) else None


def _special_tokens(tokenizer: Any, vocab: Any) -> dict[int, str]:
    """Return the tokens that the host leaves out of the text unless it is told to keep them."""
    added = getattr(tokenizer, "added_tokens_decoder", None)
    flagged = [str(one) for one in added.values() if one.special] if isinstance(added, dict) else []
    listed = (*getattr(tokenizer, "all_special_tokens", ()), *flagged)
    return {vocab[token]: token for token in listed if token in vocab}


_NO_TOKENIZER = Model(None)
