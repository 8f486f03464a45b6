"""Keeping annotations on their words, where a repair has taken text out before them.

    <think>Hm.</think>It rains [1].      start_index 27
    It rains [1].                        start_index 9

An annotation whose words are not in the text any more gets an empty range at its end.
"""

from callsift.servers._wires.chat_shapes import text_in
from callsift.servers._wires.shapes import Json, objects_at, without

_ANY_TEXT = ("utf-8", "surrogatepass")
_CONTEXTS = (64, 8, 0)  # characters before the words, which tell them from the same ones elsewhere


def moved(annotation: Json, given: str, sent: str) -> Json:
    """Return an annotation of the text `given` as one of the text `sent`."""
    kind = annotation.get("type")
    if isinstance(kind, str) and isinstance(annotation.get(kind), dict):  # chat nests it
        return annotation | {kind: moved(annotation[kind], given, sent)}
    keys = [key for key in ("start_index", "end_index", "index") if key in annotation]
    places = [annotation[key] for key in keys]
    if not (places and all(type(place) is int and 0 <= place <= len(given) for place in places)):
        return annotation
    shift = _shift_of(min(places), max(places), given, sent)
    if shift is None:
        return annotation | dict.fromkeys(keys, len(sent))
    return annotation | {key: annotation[key] - shift for key in keys}


def _shift_of(start: int, end: int, given: str, sent: str) -> int | None:
    for context in _CONTEXTS:
        first = max(start - context, 0)
        found = sent.rfind(given[first:end], 0, end)
        if found >= 0:
            return first - found
    return None


class ChatCitations:
    """Follows one choice's deltas. Where the text has changed, annotations wait for its end."""

    def __init__(self) -> None:
        self._given, self._sent = bytearray(), bytearray()  # far smaller than lists of tokens
        self._waiting: list[Json] = []

    def follow(self, given: Json, sent: Json) -> None:
        """Take note of a delta's text, before and after the repair."""
        if "content" in given:
            self._given += text_in(given["content"]).encode(*_ANY_TEXT)
        if "content" in sent:
            self._sent += text_in(sent["content"]).encode(*_ANY_TEXT)

    def convert(self, delta: Json, *, is_last: bool) -> Json:
        """Return a delta that has been followed, with the annotations that are due."""
        if not (delta.get("annotations") or (is_last and self._waiting)):
            return delta
        if self._given == self._sent and not self._waiting:
            return delta
        self._waiting += objects_at(delta, "annotations")
        if not is_last:
            return without(delta, "annotations")
        given, sent = self._given.decode(*_ANY_TEXT), self._sent.decode(*_ANY_TEXT)
        annotations, self._waiting = self._waiting, []
        return delta | {"annotations": [moved(one, given, sent) for one in annotations]}
