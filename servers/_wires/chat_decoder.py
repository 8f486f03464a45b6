"""Decoding the deltas of one choice of a chat completion. A whole message is one such delta."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from callsift import CallArguments, Content, Event, Reasoning
from callsift.servers._wires.chat_shapes import REASONING_KEYS, text_in
from callsift.servers._wires.decoded import OwnStart
from callsift.servers._wires.shapes import Json, as_text, object_at, objects_at, text_at, without

_KNOWN_KINDS = ("function", "custom")
_OTHER_OUTPUT = ("refusal", "function_call", "audio", "images")


@dataclass(slots=True, eq=False)
class ChatCall:
    """One of the back end's own calls. Its name and arguments become events, and the rest rides."""

    id: str
    name: str
    kind: str  # "function", "custom", or one that is not known and rides along whole
    number: int | None = None  # among the decoded calls, once its start has been given
    index: int | None = None  # on the wire, once the encoder has sent its start
    last_char: str = ""  # of its arguments so far
    riders: list[Json] = field(default_factory=list)  # what is left of its members, until sent
    replaced: Collection[str] = ()  # the fields of those that the encoder has written anew

    @property
    def is_opaque(self) -> bool:
        return self.kind != "function"


class ChatDecoder:
    """`is_whole_name` tells when a call can start, as its name may come in pieces."""

    def __init__(self, is_whole_name: Callable[[str], bool], *, is_whole: bool) -> None:
        self._is_whole_name, self._is_whole = is_whole_name, is_whole
        self._latest: dict[int | None, ChatCall] = {}  # by the index that the back end gave
        self._unstarted: list[ChatCall] = []
        self._count = 0
        self._repeats_names = self._has_said_it_splits = False
        self._with_riders: dict[ChatCall, None] = {}
        self._continued: list[tuple[ChatCall, Json]] = []  # members whose riders are not noted yet
        self.has_only_text = False
        """Whether the latest delta's one member brought arguments for a held call, and no more."""
        self.is_verbatim = True
        """Whether the latest delta may go out as it came, if its events do."""
        self.reasoning_keys: tuple[str, ...] = ()  # under which the back end sends it
        self.has_other_output = False

    def decode(self, delta: Json) -> list[Event]:
        events: list[Event] = []
        self.is_verbatim, self.has_only_text = True, False
        if self._continued:
            self._continued = []
        if "reasoning_content" in delta or "reasoning" in delta:
            events += self._reasoning_in(delta)
        if "tool_calls" in delta:
            for member in (members := objects_at(delta, "tool_calls")):
                events += self._read_more_arguments(member) or self._read_member(member)
            self.has_only_text &= len(members) == 1
            self.is_verbatim &= members == (delta["tool_calls"] or [])
        if (content := delta.get("content")) and (text := text_in(content)):
            events.append(Content(text))
        if not events and any(map(delta.get, _OTHER_OUTPUT)):
            self.has_other_output = True
        return events

    def take_riders(self) -> list[tuple[int, list[Json]]]:
        """Return the index on the wire and the unsent riders of each call that has gone out."""
        while self._continued:
            self._keep_riders(*self._continued.pop(0))
        taken = []
        for call in [*self._with_riders]:
            if call.index is not None:
                taken.append((call.index, [without(one, *call.replaced) for one in call.riders]))
                call.riders = []
                del self._with_riders[call]
        return taken

    def finish(self) -> list[Event]:
        """Start the calls whose names were not known to be whole."""
        return [self._start(call) for call in self._unstarted.copy()]

    def _reasoning_in(self, delta: Json) -> list[Event]:
        one, other = delta.get("reasoning_content"), delta.get("reasoning")
        if one and type(one) is str:
            self.reasoning_keys = REASONING_KEYS if other == one else REASONING_KEYS[:1]
            return [Reasoning(one)]
        if other and type(other) is str:
            self.reasoning_keys = REASONING_KEYS[1:]
            return [Reasoning(other)]
        if self._has_said_it_splits or "" not in (one, other):
            return []
        self._has_said_it_splits = True
        return [Reasoning("")]

    def _read_more_arguments(self, member: Json) -> list[Event] | None:
        """Read the commonest member, which only goes on with a call."""
        index, function = member.get("index"), member.get("function")
        call = self._latest.get(index) if type(index) is int else None
        if not (call and call.number is not None and type(function) is dict) or self._is_whole:
            return None
        text = function.get("arguments")
        has_other_id = (member.get("id") or call.id) != call.id
        if not (text and type(text) is str) or function.get("name") or has_other_id:
            return None
        call.last_char = text.rstrip()[-1:] or call.last_char
        self.is_verbatim &= call.index == call.number == index and not call.replaced
        if call.index is None and len(member) == 2 and len(function) == 1:
            self.has_only_text = True
        else:
            self._continued.append((call, member))
        return [CallArguments(call.number, text)]

    def _read_member(self, member: Json) -> list[Event]:
        function, events, self.is_verbatim = object_at(member, "function"), list[Event](), False
        name, arguments = text_at(function, "name"), as_text(function.get("arguments"))
        call = self._latest.get(key := index if type(index := member.get("index")) is int else None)
        if call is None and not name and member.get("id"):  # each piece may have a new index
            call = next((one for one in self._latest.values() if one.id == member["id"]), None)
        if call is None or self._is_whole or self._begins_another(call, member, name, arguments):
            events += self.finish()
            call = self._latest[key] = _call_of(member, name)
            self._unstarted.append(call)
        elif name == call.name:
            self._repeats_names |= bool(name)
        elif call.number is None:
            call.name += name
        elif name:  # the rest of a name that has gone out, since no tools are known
            call.riders.append({"function": {"name": name}})
        if call.kind == "custom":
            arguments = text_at(object_at(member, "custom"), "input")
        if call.number is None:
            call.id = call.id or _id_of(member)
            if arguments or self._is_whole or call.is_opaque or self._is_whole_name(call.name):
                events.append(self._start(call))
        self._keep_riders(call, member)
        if arguments and call.number is not None:
            call.last_char = arguments.rstrip()[-1:] or call.last_char
            events.append(CallArguments(call.number, arguments))
        return events

    def _begins_another(self, call: ChatCall, member: Json, name: str, arguments: str) -> bool:
        """Some back ends give all calls one index, and some repeat a name, even with a new id."""
        has_new_id = bool(call.id) and _id_of(member) not in ("", call.id)
        if call.is_opaque or _is_opaque(member):
            return has_new_id
        if name != call.name:
            return bool(name and call.name) and (has_new_id or bool(call.last_char))
        if self._repeats_names or not name:
            return False
        is_apart = has_new_id or member.get("index") is None
        return is_apart and (call.last_char == "}" or not (call.last_char or arguments))

    def _start(self, call: ChatCall) -> OwnStart:
        call.number, self._count = self._count, self._count + 1
        self._unstarted.remove(call)
        return OwnStart(call.number, call.id, call.name, call, call.is_opaque)

    def _keep_riders(self, call: ChatCall, member: Json) -> None:
        rider, function = dict(member), dict(object_at(member, "function"))
        if rider.get("id") and rider["id"] != call.id:
            del rider["id"]
        if function.get("name"):
            del function["name"]
        if function.get("arguments") is not None:
            function["arguments"] = ""
        if object_at(member, "function"):
            rider["function"] = function
        if call.kind == "custom" and text_at(object_at(member, "custom"), "input"):
            rider["custom"] = member["custom"] | {"input": ""}
        if call.riders and call.kind in _KNOWN_KINDS:  # so that one which waits takes no more room
            rider = laid_over(call.riders.pop(), rider)
        call.riders.append(rider)
        self._with_riders[call] = None


def laid_over(upper: Json, lower: Json) -> Json:
    """Merge two members of `tool_calls`. Of a field that both have, the upper one counts."""
    merged = lower | {key: value for key, value in upper.items() if value or key not in lower}
    for kind in _KNOWN_KINDS:
        if object_at(upper, kind) and object_at(lower, kind):
            merged[kind] = laid_over(upper[kind], lower[kind])
    return merged


def _call_of(member: Json, name: str) -> ChatCall:
    if not _is_opaque(member):
        return ChatCall(_id_of(member), name, "function")
    kind = member["type"]
    return ChatCall(_id_of(member), text_at(object_at(member, kind), "name") or kind, kind)


def _is_opaque(member: Json) -> bool:
    """Whether it begins a call of another kind, as to a `custom` tool."""
    kind = member.get("type")
    return (
        isinstance(kind, str) and kind not in ("", "function") and not object_at(member, "function")
    )


def _id_of(member: Json) -> str:
    return str(member.get("id") or "")
