"""What the beginnings of a format's calls prove, which decides where such a call counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from callsift._text.markers import Markers, markers


class Opener(Enum):
    """From the strongest kind to the weakest."""

    MARKER = auto()  # `<tool_call>`, which no ordinary text has
    WORD = auto()  # `Action:`, which is the format's own, though a sentence may have it too
    BARE = auto()  # `{"`, which may also begin a line after prose
    BARE_AT_START = auto()  # only opens the reply, or follows a call


@dataclass(frozen=True)
class Openers:
    """Those of one format, or of all that `any` stands for."""

    kinds: Mapping[str, Opener] = field(default_factory=dict)
    result_starts: Markers = field(default_factory=markers)
    line_starts: frozenset[str] = frozenset()
    """The markers that count only where a line begins. Prose is full of their first characters."""
    is_bare_by_design: bool = False
    """Whether a call without a marker is the model's own way, and no slip or guess."""
    runs_on: bool = False
    """Whether such a call may come directly after the end of a sentence."""

    @cached_property
    def every(self) -> Markers:
        return markers(*self.kinds)

    @cached_property
    def own(self) -> Markers:
        """The markers and the words."""
        strong = Opener.MARKER, Opener.WORD
        return markers(*(opener for opener, kind in self.kinds.items() if kind in strong))
