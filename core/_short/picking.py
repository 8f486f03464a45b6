"""Picking the stencils to try: a format's own, or under `any`, those that begin with the opener.

There, a form is read by the format that the engine would choose for it, which need not be its own.
So MiMo's form gets a stencil with Qwen's rules for values.
"""

from dataclasses import replace

from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._engine.candidates import AnyLayout, Candidate, Candidates
from callsift._engine.layout import Layout
from callsift._limits import Limits
from callsift._short.stencil import (
    SAMPLE_HOLES,
    PlainCall,
    Stencil,
    Stencils,
    is_readable,
    stencil_forms,
)
from callsift._tools.tools import Tools
from callsift.grammars._values.plain import PLAIN_DEPTH

_LEAST_LIMITS = Limits(call_size=1 << 14, header_size=512, depth=2 * PLAIN_DEPTH)


def stencils_of(layout: Layout, limits: Limits) -> Stencils | None:
    """Return one for each stated form, or none if a plugin's code or a limit might have a say."""
    if any(getattr(limits, one) < getattr(_LEAST_LIMITS, one) for one in Limits.__slots__):
        return None
    if isinstance(layout, AnyLayout):
        return _CandidateStencils(layout.candidates)
    tool, body = layout.tool, layout.body
    if not (tool and body and layout.reads_calls and is_readable(body)):
        return None
    if layout.channels and not tool.has_familiar_pattern("header_field"):
        return None
    stencils = tuple(Stencil(layout, form) for form in stencil_forms(tool))
    if not stencils:
        return None
    return lambda text: stencils


class _CandidateStencil(Stencil):
    def read(self, text: str, start: int, tools: Tools) -> PlainCall | None:
        """Without a marker `any` needs a declared name. Without a key, other tags may fit too."""
        call = super().read(text, start, tools)
        if call and (self.opener or call.name in tools.declared):
            if self.form.argument and call.arguments == "{}":
                return None
            return call
        return None


class _CandidateStencils:
    """Builds an opener's stencils when a turn first begins with it."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._openers = candidates.openers.every
        self._by_opener: dict[str, tuple[Stencil, ...]] = {}

    def __call__(self, text: str) -> tuple[Stencil, ...] | None:
        text = text[: self._openers.longest + 2].removeprefix("\n").removeprefix("\n")
        if not text or text in self._openers.prefixes:
            return None
        opener = self._openers.at(text, 0, len(text))
        if not opener:
            return ()
        if opener not in self._by_opener:
            self._by_opener[opener] = self._build(opener)
        return self._by_opener[opener]

    def _build(self, opener: str) -> tuple[Stencil, ...]:
        candidates, stencils = self._candidates.by_opener[opener], {}
        for tool in dict.fromkeys(
            candidate.tool for candidate in candidates if is_readable(candidate.tool)
        ):
            for form in stencil_forms(tool):
                arguments = tool.write_arguments({"pct": 40}, form)
                call = shape(form.call).fill(**SAMPLE_HOLES, arguments=arguments)
                sample = shape(form.section).fill(calls=call).lstrip("\n")
                reader = self._reader_of(sample, candidates)
                if reader and is_readable(reader.tool):
                    layout = self._candidates.layout(reader.tool, has_tools=True)
                    stencils[_of_calls(form)] = _CandidateStencil(layout, form)
        # `<tool_call>` before a name fits any text, so it must wait for the longer openings.
        return tuple(sorted(stencils.values(), key=lambda stencil: -len(stencil.opening)))

    @staticmethod
    def _reader_of(sample: str, candidates: list[Candidate]) -> Candidate | None:
        return next(
            (candidate for candidate in candidates if candidate.signature.match(sample)), None
        )


def _of_calls(form: Form) -> Form:
    """Return a form without what it says of content, in which relatives differ."""
    return replace(form, answer="$content", preamble="", turn="$content$calls")
