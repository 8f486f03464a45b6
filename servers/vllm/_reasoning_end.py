"""Telling the grammar back end, at every decoding step, whether reasoning has ended."""

from collections.abc import Sequence

from callsift import Parser

_DRAFT_TOKENS = 16  # speculative ids this near the end may yet be replaced


class ReasoningEnd:
    """Reads only the last few ids, resuming from a place known to lie inside the reasoning."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._prompt_size: int | None = None
        self._prompt: str | None = None
        self._inside: list[int] = []

    def reached(self, ids: Sequence[int], new: int) -> bool:
        """`ids` holds the prompt and the output so far, of which the last `new` are new."""
        parser, size = self._parser, len(ids)
        if self._prompt_size is None or size - new < self._prompt_size:
            self._prompt_size = size - new
            self._prompt, self._inside = parser.prompt_from_ids(list(ids[: size - new])), []
        certain = size - new - _DRAFT_TOKENS
        start = next((place for place in reversed(self._inside) if place <= certain), None)
        stream = (
            parser.stream(prompt=self._prompt) if start is None else parser.stream(thinking=True)
        )
        recent = list(ids[self._prompt_size if start is None else start :])
        stream.feed(parser.spell(recent), recent)
        while self._inside and self._inside[-1] >= size:
            self._inside.pop()
        if stream.in_reasoning and stream.settled:
            self._inside.append(size)
        return stream.reasoning_ended
