"""One snapshot of each tokenizer, and the parsers that are loaded on it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import callsift
from callsift import Detection, Parser, ToolParser, Vocab
from callsift.servers._hosts.names import AUTO, PREFIX
from callsift.servers._hosts.settings import logger

TemplateChoice: TypeAlias = Callable[[str | None], str | None]
"""Takes the tokenizer's chat template, and returns the one that the server uses."""

_lock = threading.RLock()


class Model:
    """The parsers for one tokenizer. Unlike adapters, which come and go, they are built once."""

    def __init__(self, tokenizer: Any, choose_template: TemplateChoice | None = None) -> None:
        self.vocab = None if tokenizer is None else _snapshot(tokenizer)
        self.special_tokens = _special_tokens(tokenizer, self.vocab or {})
        template = getattr(tokenizer, "chat_template", None)
        if isinstance(template, dict):
            template = template.get("tool_use") or template.get("default")
        self._template, self._choose_template = template, choose_template
        self._parsers: dict[tuple[str | None, str | None], Parser] = {}

    def parser(self, tool: str | None, reasoning: str | None) -> Parser:
        if (tool, reasoning) not in self._parsers:
            with _lock:
                names = self.resolve(tool, reasoning)
                self._parsers[tool, reasoning] = callsift.load(*names, vocab=self.vocab)
        return self._parsers[tool, reasoning]

    def resolve(self, tool: str | None, reasoning: str | None) -> tuple[str | None, str | None]:
        """Replace `auto` with what the chat template proves."""
        if AUTO not in (tool, reasoning):
            return tool, reasoning
        return resolved(tool, reasoning, self._detection)

    @cached_property
    def _detection(self) -> Detection:
        choose = self._choose_template
        return detected(choose(self._template) if choose else self._template)

    @cached_property
    def call_openers(self) -> dict[str, int]:
        """The tokens with which any known format begins its calls.

        A host's scheduler knows only the reasoning parser, but the vocabulary shows the family.
        """
        vocab, found = self.vocab or Vocab({}), {}
        for name in callsift.available():
            with suppress(ValueError):  # the format needs a token that this vocabulary lacks
                tool = callsift.load(name).tool_format
                opener = first_opener(type(tool)(vocab)) if tool else ""
                if opener in vocab and opener[0] + opener[-1] in ("<>", "[]") and len(opener) > 3:
                    found[opener] = vocab[opener]
        return found


def first_opener(tool: ToolParser) -> str:
    return written(tool, tool.section_start or tool.call_start)


def written(tool: ToolParser, marker: str | tuple[str, ...]) -> str:
    """Return a marker as the model writes it, or nothing if the format has none."""
    return tool.spellings(marker if isinstance(marker, str) else marker[0])[0] if marker else ""


def detected(template: object) -> Detection:
    if not isinstance(template, str):
        raise ValueError(
            f"{PREFIX}{AUTO} needs a Jinja chat template, and this model's prompts are built "
            f"without one; name its parser instead, as {PREFIX}NAME (`callsift list` shows them)"
        )
    found = callsift.detect(template)
    announce(found.parser, found.reasoning)
    return found


def announce(tool: str | None, reasoning: str | None) -> None:
    chosen = f"tool parser {tool} and reasoning parser {reasoning}"
    logger.warning("%s%s chose %s", PREFIX, AUTO, chosen)  # hosts hide other loggers' INFO


def resolved(
    tool: str | None, reasoning: str | None, found: Detection
) -> tuple[str | None, str | None]:
    if tool == AUTO and found.parser is None:
        raise ValueError(
            f"{PREFIX}{AUTO} found no tool parser: {found.reason}; give a --chat-template that "
            f"renders tool calls, or name the parser, as {PREFIX}NAME"
        )
    return (
        found.parser if tool == AUTO else tool,
        found.reasoning if reasoning == AUTO else reasoning,
    )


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


def _special_tokens(tokenizer: Any, vocab: Any) -> dict[int, str]:
    """Return the tokens that the host leaves out of the text unless it is told to keep them."""
    added = getattr(tokenizer, "added_tokens_decoder", None)
    flagged = [str(one) for one in added.values() if one.special] if isinstance(added, dict) else []
    listed = (*getattr(tokenizer, "all_special_tokens", ()), *flagged)
    return {vocab[token]: token for token in listed if token in vocab}


_NO_TOKENIZER = Model(None)
