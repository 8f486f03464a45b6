"""Reading the short, plain items of an array in Gemma's notation, each in one go.

    rows:[{id:1,label:<escape>a<escape>},{id:2,label:<escape>b<escape>},...

Nearly every token here is punctuation, for which the reader would have to wake. So the tokens of an
item are gathered up to its comma, and it streams as a whole. The reader takes any other item.
"""

from callsift._output.call import Call
from callsift._schema.schema import Schema
from callsift._text.source import Reading, Source
from callsift.grammars._values.plain_nested import PlainGemma

_LONGEST_ITEM = 96  # characters


class PlainItems:
    """One array. `count` is how many items it has had."""

    __slots__ = ("_levels", "_plain", "_schema", "_source", "count")

    def __init__(self, plain: PlainGemma, source: Source, schema: Schema, depth: int) -> None:
        self._plain, self._source, self._schema = plain, source, schema
        self._levels = source.limits.depth - depth
        self.count = 0

    def read(self, call: Call) -> Reading[None]:
        """Read items, each with its comma, up to the first that is long, last or not plain."""
        source = self._source
        if source.limits.header_size < _LONGEST_ITEM:
            return
        while source.room >= 0 and not source.look_alikes:
            json, source.pos = self._take(source.text, source.pos)
            call.write(json)
            unread = source.text[source.pos : source.pos + _LONGEST_ITEM]
            if source.ending or not _may_go_on(unread):
                return
            source.value_ends_with = "]"
            yield self._fast_path

    def _fast_path(self, delta: str) -> str | None:
        source, json, at = self._source, "", 0
        text = source.text[source.pos :] + delta
        if len(text) >= _LONGEST_ITEM or "]" in delta:
            return None
        if "," in delta and not _may_go_on(text):
            json, at = self._take(text, 0)
            if not json:
                return None
        source.text, source.pos, source.end = text, at, len(text)
        return json

    def _take(self, text: str, at: int) -> tuple[str, int]:
        json = []
        while read := self._plain.read_item(text, at, self._schema.item(self.count), self._levels):
            json.append(", " + read[0] if self.count else read[0])
            at, self.count = read[1], self.count + 1
        return "".join(json), at


def _may_go_on(item: str) -> bool:
    """Whether this is the start of a short item, whose end has not come yet."""
    end = "}," if item.startswith("{") else ","
    return len(item) < _LONGEST_ITEM and end not in item and "]" not in item
