"""From a model to its parser."""

import os
import threading
from typing import Any

from callsift._parser import Parser
from callsift._vocab import Vocab
from callsift.registry._model_templates import (
    ModelTemplates,
    templates_of_files,
    templates_on,
    tokenizer_of,
)
from callsift.registry._selection import Selection, choose, from_checkpoint

AUTO = "auto"
FROM_CHECKPOINT = ("hf", "response_template")  # as vLLM and SGLang call it

_lock = threading.RLock()


def for_model(
    model: object,
    name: str | None = AUTO,
    reasoning: str | None = AUTO,
    *,
    chat_template: str | None = None,
) -> Parser:
    """Return the parser that fits a model, with its vocab. Raise `ValueError` if none does.

    `model` is a tokenizer, a processor, a folder, a name on the hub or a `ModelSnapshot`. Give a
    `name` or a `reasoning` style to choose that half yourself, or None to leave it out.
    `chat_template` stands in for the model's own.
    """
    if not isinstance(model, ModelSnapshot):
        model = ModelSnapshot(model, chat_template=chat_template)
    elif chat_template is not None:
        raise TypeError("a snapshot has its own chat template, so give none beside it")
    return model.parser(name, reasoning)


class ModelSnapshot:
    """All that the choice needs of a model. It keeps no tokenizer, and threads may share it."""

    def __init__(self, model: object, *, chat_template: str | None = None) -> None:
        """Without a model there is no vocab, and only the `chat_template` to go by."""
        self.vocab: Vocab | None = None
        if model is None:
            templates = ModelTemplates(None, None)
        elif isinstance(model, str | os.PathLike):
            templates = templates_of_files(os.fspath(model))
            self.vocab = Vocab.from_pretrained(model)
        else:
            templates = templates_on(model)
            self.vocab = _vocab_of(tokenizer_of(model))
        self.chat_template = chat_template or templates.chat
        self.response_template = templates.response
        self._selections: dict[bool, Selection] = {}  # by whether it is automatic
        self._parsers: dict[tuple[str | None, str | None], Parser] = {}

    def selection(self, name: str = AUTO) -> Selection:
        """Return what `auto` or `hf` comes to, with the reason and the template's faults."""
        is_automatic = name == AUTO
        with _lock:
            if is_automatic not in self._selections:
                self._selections[is_automatic] = (
                    self._chosen() if is_automatic else self._described()
                )
            return self._selections[is_automatic]

    def parser(self, name: str | None, reasoning: str | None) -> Parser:
        if (name, reasoning) not in self._parsers:
            with _lock:
                parser = self._halves(name, reasoning).load(self.vocab)
                self._parsers.setdefault((name, reasoning), parser)
        return self._parsers[name, reasoning]

    def _halves(self, name: str | None, reasoning: str | None) -> Selection:
        tool: Any = name
        style: Any = reasoning
        if name in (AUTO, *FROM_CHECKPOINT):
            chosen = self.selection(name)
            tool = chosen.tool
            if tool is None:
                why = chosen.note if name == AUTO else "its response template has no `tool_calls`"
                raise ValueError(f"no tool format fits this model, so name one: {why}")
        if reasoning in (AUTO, *FROM_CHECKPOINT):
            style = self.selection(reasoning).reasoning
        return Selection(tool, style)

    def _chosen(self) -> Selection:
        if not (self.chat_template or self.response_template):
            return Selection(note="it has no Jinja chat template")
        return choose(self.chat_template, self.response_template)

    def _described(self) -> Selection:
        if self.response_template is None:
            raise ValueError(
                "`hf` needs a `response_template` in the tokenizer's configuration, and this "
                "model has none; try `auto`"
            )
        return from_checkpoint(self.response_template)


def _vocab_of(tokenizer: Any) -> Vocab:
    try:
        return Vocab.from_tokenizer(tokenizer)
    except ValueError:
        if not hasattr(tokenizer, "get_vocab"):
            raise
    return Vocab(tokenizer.get_vocab())  # no table can decode for it, but text can still be read
