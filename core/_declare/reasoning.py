"""The base of reasoning declarations."""

from collections.abc import Iterator
from typing import Annotated, Literal

from callsift._declare.base import CompiledDeclaration, Declaration
from callsift._declare.derive import Derived, marker
from callsift._declare.fields import Flag, Marker, listed
from callsift._declare.form import Form
from callsift._declare.shape import shape


def _tool_parser_class(value: object) -> object:
    if not (value is None or (isinstance(value, type) and hasattr(value, "read_call"))):
        raise ValueError("must be a ToolParser class")
    return value


class ReasoningParser(Declaration):
    """A reasoning style: an opener, a closer and a starting state."""

    start: Marker = ()
    end: Marker = ()
    paired: Flag = False
    """True if each spelling of `start` is closed only by the spelling of `end` in its place."""
    starts_inside: Literal["no", "by_default", "always"] = "no"
    """`by_default` holds when there is no prompt; `always` expects reasoning after any prompt."""
    reasons_unasked: Flag = True
    """False if the model opens a block only where the request has switched thinking on."""
    opens: Literal["once", "before_content", "anywhere"] = "before_content"
    """Where the opener counts. Elsewhere it is text."""
    reads_calls: Flag = True
    """False if a call inside the block is only ever text."""
    answer_end: Marker = ()
    """A closer which shows that the model wrote its answer without closing the block."""
    framing: Annotated[type[Declaration] | None, _tool_parser_class] = None
    """The tool format that routes reasoning itself, in place of an opener and a closer."""

    compiled: "CompiledStyle"

    @classmethod
    def _derive(cls, form: Form) -> Derived:
        if not form.reasoning:
            raise ValueError("must state `reasoning`, the block around $reasoning")
        block = shape(form.reasoning)
        # The block may go on past its closer, to open the answer.
        stated = [end for end in listed(cls.end) if block.tail.lstrip().startswith(end)]
        end = marker(block.tail)
        if stated:
            end = (max(stated, key=len),)
        return {**super()._derive(form), "start": marker(block.head), "end": end}

    def _plain_forms(self) -> Iterator[Form]:
        yield Form(reasoning=f"{self._first('start')}${{reasoning}}{self._first('end')}")

    @classmethod
    def _check_complete(cls) -> None:
        if cls.framing is None:
            cls._require("start", "end")
        if cls.paired and (isinstance(cls.start, str) or len(cls.start) != len(cls.end)):
            cls._refuse("paired", "needs `start` and `end` to be tuples of one length")

    def _compile(self) -> "CompiledStyle":
        return CompiledStyle(self)


class CompiledStyle(CompiledDeclaration):
    def __init__(self, style: ReasoningParser) -> None:
        super().__init__(style)
        self.starts = style.spell_all(style.start)
        self.ends = style.spell_all(style.end)
        self.answer_ends = style.spell_all(style.answer_end)
        self.opening_anywhere = frozenset(self.starts if style.opens == "anywhere" else ())
        """The openers that count even after the answer has begun."""
        self._own_closers: dict[str, tuple[str, ...]] = {}
        if style.paired:
            for start, end in zip(self.starts, self.ends, strict=False):
                self._own_closers.setdefault(start, (end,))

    def closers_of(self, opener: str) -> tuple[str, ...]:
        """`opener` is empty if the prompt has opened the block."""
        return self._own_closers.get(opener, self.ends)
