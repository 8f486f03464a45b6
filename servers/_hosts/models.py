"""One snapshot of each tokenizer, and the parsers that are loaded on it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import callsift
from callsift import ModelSnapshot, Parser, Selection, ToolParser, Vocab
from callsift.servers._hosts.names import AUTO, FROM_CHECKPOINT, PREFIX
from callsift.servers._reporting.settings import logger

TemplateChoice: TypeAlias = Callable[[str | None], str | None]
"""Takes the tokenizer's chat template, and returns the one that the server uses."""

_lock = threading.RLock()


class Model:
    """The parsers for one tokenizer. Unlike adapters, which come and go, they are built once."""

    def __init__(self, tokenizer: Any, choose_template: TemplateChoice | None = None) -> None:
        self._snapshot = ModelSnapshot(tokenizer)
        self.vocab = self._snapshot.vocab
        self.special_tokens = _special_tokens(tokenizer, self.vocab or {})
        self._choose_template = choose_template
        self._selections: dict[str, Selection] = {}  # that have been asked for
        self._parsers: dict[tuple[str | None, str | None], Parser] = {}

    def parser(self, tool: str | None, reasoning: str | None) -> Parser:
        if (tool, reasoning) not in self._parsers:
            with _lock:
                self._parsers[tool, reasoning] = self._load(tool, reasoning)
        return self._parsers[tool, reasoning]

    def _load(self, tool: str | None, reasoning: str | None) -> Parser:
        snapshot = self._snapshot
        for name in (tool, reasoning):
            if name in (AUTO, *FROM_CHECKPOINT) and name not in self._selections:
                self._selections[name] = self._select(snapshot, name)
        if tool == AUTO and not self._selections[AUTO].tool:
            raise ValueError(
                f"{PREFIX}{AUTO} found no tool parser: {self._selections[AUTO].note}; give a "
                f"--chat-template that renders tool calls, or name the parser, as {PREFIX}NAME"
            )
        return callsift.for_model(snapshot, tool, reasoning)

    def _select(self, snapshot: ModelSnapshot, name: str) -> Selection:
        if name != AUTO:
            return snapshot.selection(name)
        if self._choose_template:
            template = self._choose_template(snapshot.chat_template)
            snapshot.chat_template = template if isinstance(template, str) else None
        if not (snapshot.chat_template or snapshot.response_template):
            raise ValueError(
                f"{PREFIX}{AUTO} needs a Jinja chat template, and this model's prompts are built "
                f"without one; name its parser instead, as {PREFIX}NAME (see `callsift list`)"
            )
        return announce(snapshot.selection())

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
        return [one.tool for one in self._selections.values() if isinstance(one.tool, type)]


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


_models: "WeakKeyDictionary[Any, Model]" = WeakKeyDictionary()


def model_of(tokenizer: Any, choose_template: TemplateChoice | None = None) -> Model:
    if tokenizer is None:
        return _NO_TOKENIZER
    if (model := _models.get(tokenizer)) is None:
        with _lock:
            model = _models[tokenizer] = _models.get(tokenizer) or Model(tokenizer, choose_template)
    return model


def _special_tokens(tokenizer: Any, vocab: Any) -> dict[int, str]:
    """Return the tokens that the host leaves out of the text unless it is told to keep them."""
    added = getattr(tokenizer, "added_tokens_decoder", None)
    flagged = [str(one) for one in added.values() if one.special] if isinstance(added, dict) else []
    listed = (*getattr(tokenizer, "all_special_tokens", ()), *flagged)
    return {vocab[token]: token for token in listed if token in vocab}


_NO_TOKENIZER = Model(None)
