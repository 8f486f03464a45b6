"""One response on its way through a repair. One that no repair has touched ends as it came."""

from collections import defaultdict, deque

from callsift.servers._wires.block_wire import BlockWire
from callsift.servers._wires.blocks import Placer
from callsift.servers._wires.decoded import WireOptions
from callsift.servers._wires.endings import STOPS, Ending, ending_by_usage
from callsift.servers._wires.ids import responses_id
from callsift.servers._wires.responses.decoder import (
    CALL_TYPES,
    TEXT_TYPES,
    GivenItem,
    ItemDecoder,
    keys_of,
)
from callsift.servers._wires.responses.items import OutputItem
from callsift.servers._wires.responses.writer import ResponsesWriter
from callsift.servers._wires.shapes import Json, object_at, objects_at, text_at

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_ENDINGS: dict[object, Ending] = {"completed": "stop", "incomplete": "length", None: "unknown"}
_CUT = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


class ResponsesWire(BlockWire):
    _writer: ResponsesWriter

    legal_id = staticmethod(responses_id)

    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        tools = options.request.toolset
        self._repair, self._writer = options.open_repair(), ResponsesWriter(tools)
        self._placer = Placer(self._writer)
        self._decoder = ItemDecoder(self._repair, self._placer, self._writer, tools)
        self._response: Json = {}  # as the back end last gave it
        self._has_begun = False

    @staticmethod
    def knows(piece: Json) -> bool:
        return piece.get("object") == "response" or text_at(piece, "type").startswith("response.")

    @property
    def has_other_output(self) -> bool:  # type: ignore[override]
        for given in self._decoder.items:
            if given.type not in (*TEXT_TYPES, *CALL_TYPES):
                return True
            if any(part.kind is None for part in given.item.given_parts):
                return True
        return False

    def whole(self, reply: Json) -> Json:
        if objects_at(reply, "output") != reply.get("output"):
            return reply
        return self._finished(reply)

    def feed(self, piece: Json) -> list[Json]:
        writer = self._writer
        if not (self.is_finished or "error" in piece) and self._decoder.read_more(piece):
            return writer.take()
        kind = text_at(piece, "type")
        if not self._has_begun and type(piece.get("sequence_number")) is int:
            writer.sequence_number = piece["sequence_number"]
        self._has_begun = True
        if kind in _LAST_EVENTS:
            writer.send(self._last_event(piece, kind))
        elif kind == "error" or piece.get("error"):
            self._fail()
            writer.send(piece)
        elif object_at(piece, "response"):
            self._response = piece["response"]
            if self._response.get("output") is None:  # at which the official client raises
                piece = piece | {"response": self._response | {"output": []}}
            writer.send(piece)
        elif not (self.is_finished or self._decoder.read(piece, kind)):
            writer.send(piece)
        return writer.take()

    def sign_of_life(self) -> list[Json]:
        self._writer.show_life(self._response)
        return self._writer.take()

    def error_events(self, status: int, code: str, message: str) -> list[Json]:
        self._writer.fail(self._response, self.error_body(status, code, message))
        return self._writer.take()

    def _last_event(self, event: Json, kind: str) -> Json:
        if kind == "response.failed":
            self._fail()
        given = {"status": kind.removeprefix("response.")} | object_at(event, "response")
        response = self._finished(given)
        self.is_over = True
        if response is given:
            return event
        if response["status"] != given["status"]:
            kind = "response.incomplete"
        return event | {"type": kind, "response": response}

    def _finished(self, response: Json) -> Json:
        """Finish, and return the response with the output that the client has been sent."""
        versions, unread = self._read_output(objects_at(response, "output"))
        ending = self._ending_of(response)
        self._finish(ending)
        items = self._writer.items
        if len(items) != len(self._decoder.items) or not all(item.is_intact for item in items):
            whole = (item for item in items if not item.is_open_call)
            output = [item.finished(versions.get(item, {})) for item in whole]
            response = _with_output(response, output + unread)
        is_cut = ending == "length" and self._repair.has_cut_call
        if is_cut and response.get("status") == "completed":
            return response | _CUT
        return response

    def _read_output(self, output: list[Json]) -> tuple[dict[OutputItem, Json], list[Json]]:
        """Read what no event has had. Return each item's last version, and those of no item."""
        streamed_types = {given.type for given in self._decoder.items if type(given.type) is str}
        has_streamed = bool(self._decoder.items)
        versions, unread = {}, []
        for fields, given in zip(output, self._streamed_items(output), strict=True):
            kind = text_at(fields, "type")
            if given is None:
                is_said = kind in CALL_TYPES or kind == "message"
                if has_streamed and not is_said:
                    unread.append(fields)
                    continue
                if self.is_finished or (kind == "message" and kind in streamed_types):
                    continue
                given = self._decoder.begin_item(fields, {})
            versions[given.item] = fields
            if not self.is_finished:
                self._decoder.end_item(given, {"item": fields})
        return versions, unread

    def _streamed_items(self, output: list[Json]) -> list[GivenItem | None]:
        """Pair each with the item of its id. Some back ends give other ids here, but one order."""
        paired: list[GivenItem | None] = []
        taken = set()
        for fields in output:
            known = (self._decoder.by_key.get(key) for key in keys_of(fields))
            given = next((one for one in known if one and one not in taken), None)
            paired.append(given)
            taken.add(given)
        left: defaultdict[str, deque[GivenItem]] = defaultdict(deque)
        for one in self._decoder.items:
            if one not in taken:
                left[str(one.type)].append(one)
        for position, fields in enumerate(output):
            alike = left[text_at(fields, "type")]
            if paired[position] is None and alike:
                paired[position] = alike.popleft()
        return paired

    def _ending_of(self, response: Json) -> Ending:
        limit = response.get("max_output_tokens") or self._options.token_limit
        ending = _ENDINGS.get(text_at(response, "status") or None, "error")
        return ending_by_usage(ending, object_at(response, "usage"), limit)

    def _finish(self, ending: Ending) -> None:
        if not self.is_finished:
            self.is_finished = True
            self._placer.end_latest()
            events = self._repair.finish(ending)
            self._writer.status = "completed" if ending in STOPS else "incomplete"
            self._placer.write(events)
            self._placer.finish()
            self._writer.close_all()


def _with_output(response: Json, output: list[Json]) -> Json:
    response = response | {"output": output}
    if isinstance(response.get("output_text"), str):
        parts = (part for item in output for part in objects_at(item, "content"))
        texts = (text_at(part, "text") for part in parts if part.get("type") == "output_text")
        response["output_text"] = "".join(texts)
    return response
