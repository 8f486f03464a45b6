"""The bases of `any`: a format and a style that stand for many."""

import os
import string
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pkgutil import resolve_name
from typing import TypeVar

from callsift._declare.base import Declaration
from callsift._declare.reasoning import CompiledStyle, ReasoningParser
from callsift._vocab import Vocab
from callsift.grammars._base import ToolParser
from callsift.grammars._json import JsonParser

D = TypeVar("D", bound=Declaration)

_AS_LETTERS = ((string.ascii_letters + string.digits) * 5)[:256].encode()  # one for each byte


def is_control_token(marker: str) -> bool:
    """Whether no document has it as markup of its own, as one may have `</s>` or `<answer>`."""
    return "|" in marker or "｜" in marker


def loaded(classes: Iterable[type[D]], vocab: object) -> Iterator[D]:
    for declaration in classes:
        with suppress(Exception):  # it needs a token that the vocabulary lacks, or it is broken
            yield declaration(vocab if isinstance(vocab, Vocab) and vocab else None)


class AnyFormat(JsonParser):
    """Reads each call in the format that its opener shows. Its own are those without one."""

    def members(self) -> Iterable[type[ToolParser]]:
        """Return the formats. Of two that fit a call equally, the earlier one reads it."""
        return ()

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """Any model may have made the call, and Mistral's take only nine letters and digits."""
        return os.urandom(9).translate(_AS_LETTERS).decode()


class AnyStyle(ReasoningParser):
    """Reads a block in any of several styles. Only that style's closer ends it."""

    compiled: "CompiledStyles"

    def members(self) -> Iterable[type[ReasoningParser]]:
        return ()

    def _compile(self) -> "CompiledStyles":
        return CompiledStyles(self)


class CompiledStyles(CompiledStyle):
    def __init__(self, style: AnyStyle) -> None:
        super().__init__(style)
        self.members = [one for one in loaded(style.members(), style.vocab) if not one.framing]
        closers = dict.fromkeys(self.starts, self.ends)
        for member in self.members:
            self.opening_anywhere |= member.compiled.opening_anywhere
            for start in member.compiled.starts:
                if not start[0].isalnum():  # a word would be taken for prose
                    both = *closers.get(start, ()), *member.compiled.closers_of(start)
                    closers[start] = tuple(dict.fromkeys(both))
        self._own_closers = closers
        self.starts = tuple(closers)
        self.ends = tuple(dict.fromkeys(end for ends in closers.values() for end in ends))
        self.every_marker = self.starts + self.ends


class UsualStyles(AnyStyle):
    """How a format's models may reason, for a parser that was loaded without a style."""

    start = "<think>"
    end = "</think>"

    def __init__(self, tool: ToolParser) -> None:
        self.vocab, self._usual = tool.vocab, tool.usual_reasoning

    def members(self) -> Iterable[type[ReasoningParser]]:
        if isinstance(self._usual, str):
            usual = resolve_name(self._usual)
        else:
            usual = self._usual
        if not usual:
            return ()
        return (usual,)
