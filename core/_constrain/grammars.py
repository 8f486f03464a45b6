"""Deciding what a request leaves to constrain, and where in the turn its grammar begins."""

from collections.abc import Mapping
from typing import Any

from callsift._constrain.allowed import AllowedCalls, answer_of, strict_names
from callsift._constrain.builder import GrammarBuilder
from callsift._constrain.kept import KeptGrammars
from callsift._engine.prompt import Start, reasoning_start
from callsift._reading.reader import Reader
from callsift._request import Request, Strictness
from callsift._write.writer import Writer


class Grammars:
    """Those of one loaded parser."""

    def __init__(self, reader: Reader, writer: Writer) -> None:
        self._reader, self._writer = reader, writer
        self._kept = KeptGrammars()
        if reader.id_tables:
            control = reader.id_tables.control
        else:
            control = {}
        self._tokens = {token: token_id for token_id, token in control.items()}

    def builder(
        self,
        request: Request,
        strict: Strictness,
        answer: Mapping[str, Any] | None,
        *,
        always: bool,
        has_budget: bool,
    ) -> GrammarBuilder | None:
        """Return None if nothing is to be constrained."""
        allowed = AllowedCalls.of(request, may_call_in_reasoning=not has_budget)
        checked = strict_names(request.toolset, allowed, strict)
        if answer is None:
            answer = answer_of(request)
        constrains_calls = allowed.names and (always or checked or not allowed.is_free)
        if answer is None and not constrains_calls:
            return None
        start = self._start(request.prompt, request.thinking)
        return GrammarBuilder(
            self._writer, self._kept, self._tokens, request, allowed, checked, answer, start
        )

    def _start(self, prompt: str | None, thinking: bool | None) -> Start:
        """Return OPEN if a grammar must begin with reasoning, and OUTSIDE if it may."""
        layout = self._reader.layout
        if layout.channels:
            stream = self._reader.stream(Request(prompt=prompt), False, "ignore")
            if stream.reasoning_ended:
                return Start.ANSWERING
            start = Start.OPEN if stream.in_reasoning else Start.OUTSIDE
        elif prompt is None:
            start = Start.OPEN
        else:
            start = reasoning_start(layout, prompt, None)
        if thinking is None:
            thinking = prompt is not None and start in (Start.OPEN, Start.UNSURE)
        if not thinking:
            return Start.CLOSED
        if start is Start.UNSURE:
            return Start.OPEN
        return start
