r"""Reading what a JSON string spells, while that string is still arriving.

    "arguments": "{\"room\": \"den\"}"

The string's text is decoded piece by piece into a source of its own, on which a second reader runs.
"""

from collections.abc import Callable

from callsift._text.faults import Malformed, Unreadable
from callsift._text.json_scanner import JsonScanner
from callsift._text.json_text import WHOLE_ESCAPES
from callsift._text.json_values import loads
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import STOP, FastPath, Reading, Source


class _Encoded(Sink):
    """The string's text as it is written, and the reader of what it spells."""

    __slots__ = ("_inner", "_offered", "_reader", "fault")

    streams = True

    def __init__(self, inner: Source, reader: Reading[None]) -> None:
        super().__init__()
        self._inner, self._reader = inner, reader
        self._offered: FastPath | None = None
        self.fault: Unreadable | None = None

    def pass_on(self, *, is_last: bool = False) -> None:
        """Decode all but half an escape, and wake the reader."""
        text = "".join(self.pieces)
        whole = text if is_last else WHOLE_ESCAPES(text)[0]  # type: ignore[index]
        if whole != text:
            self.pieces[:] = [text[len(whole) :]]
        else:
            self.pieces[:] = []
        if self.fault is None:
            self._inner.push(loads(f'"{whole}"'))
            self._inner.ending = STOP if is_last else ""
            try:
                self._offered = next(self._reader, None)
            except Unreadable as fault:
                self.fault, self._offered = fault.with_traceback(None), None

    def fast_path(self, delta: str) -> str | None:
        """Take a delta whose only escapes are quotes, if the reader's own fast path does."""
        text = delta.replace('\\"', '"')
        if self.pieces or not text.isprintable() or "\\" in text:
            return None
        if text.count('"') != len(delta) - len(text):  # one has no backslash, and ends the string
            return None
        return self._inner.try_fast_path(self._offered, text)


def read_encoded(
    source: Source, sink: Sink, reader: Callable[[Source], Reading[None]]
) -> Reading[None]:
    """Read the string whose quote stands here, running `reader`, which writes to `sink`, on it.

    The string is read to its end even after a fault, so that chunking does not decide where.
    """
    inner = Source(source.limits, markers())
    inner.hold()
    encoded = _Encoded(inner, reader(inner))
    source.pos += 1
    scanner = JsonScanner('"', 0, source.limits.depth)
    for offered in scanner.read(source, encoded, mends=True):
        encoded.pass_on()
        yield encoded.fast_path if offered == scanner.fast_path and sink.streams else None
    encoded.pass_on(is_last=True)
    fault = encoded.fault
    if fault:
        if fault.code == "truncated_call":  # inside the string, which itself is whole
            raise Malformed("expected a JSON object of arguments")
        raise fault
    for message in encoded.repairs:
        sink.repair(message)
