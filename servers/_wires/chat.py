"""OpenAI's chat completions.

Each choice is repaired apart. A whole completion is a stream of one piece. A chunk of which nothing
is left, as all that it brought is held, does not go out.
"""

from callsift.servers._wires.chat_choice import ChatChoice
from callsift.servers._wires.decoded import Wire, WireOptions
from callsift.servers._wires.shapes import Json, object_at

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")
# What a chunk and a choice may have, and still say nothing.
_IN_EVERY_CHUNK = frozenset({*_ENVELOPE, "choices", "service_tier", "obfuscation", "provider"})
_IN_EVERY_CHOICE = frozenset({"index", "delta"})


class ChatWire(Wire):
    def __init__(self, options: WireOptions) -> None:
        super().__init__(options)
        self._choices: dict[int, ChatChoice] = {}
        self._last: Json = {}
        self._has_failed = False
        self._has_new_choice = False  # in the latest chunk

    @staticmethod
    def knows(piece: Json) -> bool:
        return "choices" in piece

    @property
    def is_finished(self) -> bool:  # type: ignore[override]
        return bool(self._choices) and all(one.has_reason for one in self._choices.values())

    @property
    def has_other_output(self) -> bool:  # type: ignore[override]
        return any(choice.has_other_output for choice in self._choices.values())

    def whole(self, completion: Json) -> Json:
        usage, choices = object_at(completion, "usage"), []
        for index, given in enumerate(_choices_in(completion)):
            choice = self._choices[index] = ChatChoice(self._options, is_whole=True)
            choices.append(choice.whole(given, usage))
        is_same = not choices or choices == completion["choices"]
        return completion if is_same else completion | {"choices": choices}

    def feed(self, piece: Json) -> list[Json]:
        repaired = self.feed_chunk(piece)
        if self._has_failed:  # a client raises at an error, so an open call is spoiled before it
            last, self.is_over = self.finish(failed=True), True
            return [repaired, *last] if piece.get("choices") else [*last, repaired]
        if repaired is piece:
            return [piece]
        if self._has_new_choice or _says_something(repaired):
            return self._with_reasons_last(repaired)
        return []

    def feed_chunk(self, chunk: Json) -> Json:
        if "choices" not in chunk or "error" in chunk:
            self._has_failed |= bool(chunk.get("error")) or chunk.get("object") == "error"
        if "choices" not in chunk:
            return chunk
        self._last, choices, is_same = chunk, [], True
        self._has_new_choice = False
        for given in _choices_in(chunk):
            index = index if type(index := given.get("index")) is int else 0
            if (choice := self._choices.get(index)) is None:
                choice = self._choices[index] = ChatChoice(self._options, is_whole=False)
                self._has_new_choice = True
            choices.append(repaired := choice.feed(given, chunk))
            is_same = is_same and repaired is given
        if not choices and (usage := object_at(chunk, "usage")):
            choices = self._postponed_reasons(usage)
            is_same = not choices
        return chunk if is_same else chunk | {"choices": choices}

    def finish(self, *, failed: bool) -> list[Json]:
        choices = [
            {"index": index, **last}
            for index, choice in self._choices.items()
            if (last := choice.finish(failed=failed or self._has_failed))
        ]
        choices += self._postponed_reasons({})
        return self._with_reasons_last(self.chunk_with(choices)) if choices else []

    def sign_of_life(self) -> list[Json]:
        index = next(iter(self._choices), 0)
        return [self.chunk_with([{"index": index, "delta": {}, "finish_reason": None}])]

    def _with_reasons_last(self, chunk: Json) -> list[Json]:
        """OpenAI's client says that a call is done only if the reason comes in a later chunk."""
        calls, rest = [], []
        for choice in chunk["choices"]:
            if choice.get("finish_reason") and object_at(choice, "delta").get("tool_calls"):
                index = choice.get("index", 0)
                calls.append({"index": index, "delta": choice["delta"], "finish_reason": None})
                choice = choice | {"delta": {}}
            rest.append(choice)
        return [self.chunk_with(calls), chunk | {"choices": rest}] if calls else [chunk]

    def _postponed_reasons(self, usage: Json) -> list[Json]:
        return [
            {"index": index, "delta": {}, "finish_reason": reason}
            for index, choice in self._choices.items()
            if (reason := choice.postponed_reason(usage))
        ]

    def chunk_with(self, choices: list[Json]) -> Json:
        envelope = {key: self._last[key] for key in _ENVELOPE if key in self._last}
        return envelope | {"choices": choices}


def as_one_chunk(pieces: list[Json]) -> Json:
    """Put the last chunks of a stream together, with its error if it has one."""
    joined: Json = {}
    choices: dict[int, Json] = {}
    for piece in pieces:
        joined |= piece
        for choice in piece.get("choices", ()):
            earlier = choices.get(choice["index"], choice)
            choices[choice["index"]] = choice | {"delta": earlier["delta"]}
    return joined | {"choices": list(choices.values())}


def _says_something(chunk: Json) -> bool:
    """Whether more is left of a chunk than what the first one has said already."""
    if not _IN_EVERY_CHUNK.issuperset(chunk):
        if any(value is not None for key, value in chunk.items() if key not in _IN_EVERY_CHUNK):
            return True
    for choice in chunk["choices"]:
        for key, value in choice.items():
            if value and key not in _IN_EVERY_CHOICE:
                return True
        for key, value in object_at(choice, "delta").items():
            if value and key != "role":
                return True
    return False


def _choices_in(response: Json) -> list[Json]:
    choices = response.get("choices")
    if type(choices) is not list:
        return []
    for choice in choices:
        if not isinstance(choice, dict):
            return []
    return choices
