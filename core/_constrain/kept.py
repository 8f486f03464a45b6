"""The latest grammars of one parser, as an agent sends the same tools on every turn."""

import marshal
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256

from callsift._schema.branches import TooLarge

_MOST_KEPT = 32


class KeptGrammars:
    def __init__(self) -> None:
        # An empty list for a new key, to which the result is then added.
        self._place_of: Callable[[bytes], list[str | None]] = lru_cache(_MOST_KEPT)(lambda _: [])

    def get(self, inputs: tuple[object, ...], build: Callable[[], str]) -> str:
        """Return what `build` gives for these inputs. That it is too large is remembered too."""
        try:
            place = self._place_of(sha256(marshal.dumps(inputs)).digest())  # type: ignore[arg-type]
        except ValueError:  # they are not plain data
            return build()
        if not place:
            try:
                place.append(build())
            except TooLarge:
                place.append(None)
        if place[0] is None:
            raise TooLarge
        return place[0]
