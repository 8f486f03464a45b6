"""Where the two wires that have logprobs keep what bears on them."""

from collections.abc import Sequence
from typing import NamedTuple

from callsift.servers._wires.chat_shapes import REASONING_KEYS, text_in, with_text
from callsift.servers._wires.shapes import Json, object_at, objects_at, text_at, without


class Said(NamedTuple):
    """What one piece of a reply brings."""

    logprobs: list[Json]
    reasoning: str
    content: str
    calls: list[Json]  # the members of `tool_calls`
    reason: object  # why the reply ends


class LogprobsWire:
    """Ollama's chat, where a piece has these itself. `body` is the client's."""

    def __init__(self, body: Json) -> None:
        self._wants_logprobs = bool(body.get("logprobs"))

    @staticmethod
    def asking(body: Json) -> Json:
        """Only a stream has the tokens that came before a failure."""
        return body | {"logprobs": True, "stream": True}

    def said(self, piece: Json) -> Said:
        message = object_at(piece, "message")
        return Said(
            objects_at(piece, "logprobs"),
            text_at(message, "thinking"),
            text_at(message, "content"),
            objects_at(message, "tool_calls"),
            piece.get("done") and (piece.get("done_reason") or "stop"),
        )

    def as_asked(self, piece: Json) -> Json | None:
        """Return the piece that the client's own request would have brought, if any."""
        if self._wants_logprobs or "logprobs" not in piece:
            return piece
        piece = without(piece, "logprobs")
        return piece if piece.get("done") or _says_more(object_at(piece, "message")) else None

    def with_more(self, piece: Json, text: str) -> Json:
        return piece | {"message": _with_more(object_at(piece, "message"), text)}

    def last_like(self, piece: Json) -> Json:
        """Return a piece that only ends the reply."""
        envelope = {key: piece[key] for key in ("model", "created_at") if key in piece}
        return envelope | {"message": {"role": "assistant"}, "done": True, "done_reason": "stop"}

    def joined(self, pieces: list[Json]) -> Json:
        """Return the whole reply that a stream adds up to."""
        messages = [object_at(piece, "message") for piece in pieces]
        whole = _merged(pieces) | {"message": {"content": ""} | _joined(messages)}
        logprobs = [entry for piece in pieces for entry in objects_at(piece, "logprobs")]
        return whole | {"logprobs": logprobs} if logprobs else whole


class ChatLogprobsWire(LogprobsWire):
    """Chat completions with one choice."""

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._wants_usage = not body.get("stream") or asks_for_usage(body)
        self._has_begun = False

    @staticmethod
    def asking(body: Json) -> Json:
        options = object_at(body, "stream_options") | {"include_usage": True}
        return LogprobsWire.asking(body) | {"stream_options": options}

    def said(self, piece: Json) -> Said:
        choice = _choice_in(piece)
        delta = _delta_in(choice)
        return Said(
            objects_at(object_at(choice, "logprobs"), "content"),
            text_at(delta, REASONING_KEYS[0]) or text_at(delta, REASONING_KEYS[1]),
            text_in(delta.get("content")),
            objects_at(delta, "tool_calls"),
            choice.get("finish_reason"),
        )

    def as_asked(self, piece: Json) -> Json | None:
        choice = _choice_in(piece)
        if not choice:
            return piece if self._wants_usage or not piece.get("usage") else None
        is_first, self._has_begun = not self._has_begun, True
        if self._wants_logprobs or not choice.get("logprobs"):
            return piece
        if is_first or choice.get("finish_reason") or _says_more(_delta_in(choice)):
            return piece | {"choices": [without(choice, "logprobs")]}
        return None

    def with_more(self, piece: Json, text: str) -> Json:
        choice = _choice_in(piece)
        delta = _with_more(_delta_in(choice), text)
        return piece | {"choices": [without(choice, "message") | {"delta": delta}]}

    def last_like(self, piece: Json) -> Json:
        choice = {"index": 0, "delta": {}, "finish_reason": "stop"}
        return without(piece, "usage") | {"choices": [choice]}

    def joined(self, pieces: list[Json]) -> Json:
        choices = [choice for choice in map(_choice_in, pieces) if choice]
        if not choices:
            return _merged(pieces)
        message = {"role": "assistant", "content": None} | _joined(list(map(_delta_in, choices)))
        choice = without(_merged(choices), "delta") | {"message": message}
        logprobs = [entry for piece in pieces for entry in self.said(piece).logprobs]
        if logprobs:
            choice["logprobs"] = choice["logprobs"] | {"content": logprobs}
        return _merged(pieces) | {"object": "chat.completion", "choices": [choice]}


def asks_for_usage(body: Json) -> bool:
    return bool(object_at(body, "stream_options").get("include_usage"))


def _choice_in(piece: Json) -> Json:
    choices = objects_at(piece, "choices")
    return choices[0] if choices else {}


def _delta_in(choice: Json) -> Json:
    """A back end that gives no stream gives one piece, with the whole message."""
    return object_at(choice, "delta") or object_at(choice, "message")


def _says_more(message: Json) -> bool:
    return any(value for key, value in message.items() if key != "role")


def _with_more(message: Json, text: str) -> Json:
    content = message.get("content")
    return message | {"content": with_text(content, text_in(content) + text)}


def _merged(holders: list[Json]) -> Json:
    """Each field has its last value that is not null."""
    merged: Json = {}
    for holder in holders:
        for key, value in holder.items():
            if value is not None or key not in merged:
                merged[key] = value
    return merged


def _joined(deltas: list[Json]) -> Json:
    """Texts and lists add up, and so do the members of one call."""
    message = _merged(deltas)
    for key, last in message.items():
        values = [delta[key] for delta in deltas if type(delta.get(key)) is type(last)]
        if isinstance(last, str) and key not in ("role", "id", "type", "name"):
            message[key] = "".join(values)
        elif isinstance(last, str):
            message[key] = next(filter(None, values), "")
        elif isinstance(last, dict):
            message[key] = _joined(values)
        elif isinstance(last, list):
            message[key] = [item for value in values for item in value]
    if objects_at(message, "tool_calls"):
        message["tool_calls"] = joined_calls(objects_at(message, "tool_calls"))
    return message


def joined_calls(members: Sequence[Json]) -> list[Json]:
    """A member that has no name goes on with the latest call of its index."""
    calls: list[list[Json]] = []
    latest: dict[str, list[Json]] = {}
    for member in members:
        index = str(member.get("index"))
        name = text_at(object_at(member, "function") or object_at(member, "custom"), "name")
        if name or index not in latest:
            latest[index] = []
            calls.append(latest[index])
        latest[index].append(member)
    return [call[0] if len(call) == 1 else _joined(call) for call in calls]
