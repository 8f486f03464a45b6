"""Finding the outputs in one record of a log, in the shapes that servers and harnesses save."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from callsift.servers._wires.endings import Ending, ending_of

_TEXT_KEYS = ("text", "output", "completion", "response", "generated_text", "content")
_ID_KEYS = ("token_ids", "completion_ids", "response_ids", "output_ids", "output_token_ids")
_WRAPPERS = ("response", "body", "result")  # as in a batch's `response.body`
_LISTS = ("choices", "outputs")
_OF_THE_MODEL = ("assistant", None)
_FINISH_KEYS = ("finish_reason", "finish", "done_reason", "stop_type", "stop_reason")
_BESIDE_THE_TEXT = ("meta_info", "details")  # SGLang's and TGI's


class LoggedOutput(NamedTuple):
    text: str
    ending: Ending | None
    choice: int | None
    """Its place, if the record has several."""
    parsed: dict[str, Any]
    """A chat message, with what the server has taken out of the text itself."""
    token_ids: list[Any] | None = None


def outputs_in(record: object) -> list[LoggedOutput]:
    if isinstance(record, str):
        return [LoggedOutput(record, None, None, {})]
    if not isinstance(record, dict):
        raise _no_text()
    levels = list(_levels(record))
    rollouts = _rollouts_in(record)
    if rollouts:
        return _turns_of(rollouts, record)
    for level in levels:
        if listed := next(
            (level[k] for k in _LISTS if level.get(k) and isinstance(level[k], list)), None
        ):
            if not any(isinstance(level.get(key), str) for key in _TEXT_KEYS):
                return _each_output(listed, levels)
    if failed := next((level["error"] for level in levels if level.get("error")), None):
        if _text_in(levels[-1]) is None:
            said = failed.get("message") if isinstance(failed, dict) else failed
            raise ValueError(f"it records an error, and no output: {str(said)[:200]}")
    own = next((level for level in levels if _text_in(level) is not None), record)
    return [_output(own, None, levels)]


def _rollouts_in(record: dict[str, Any]) -> list[Any]:
    """Return each of a trainer's rollouts, as a text or as a list of messages."""
    if any(isinstance(record.get(key), str) for key in _TEXT_KEYS) or _ids_in(record):
        return []
    if any(isinstance(record.get(key), dict | list) for key in (*_WRAPPERS, *_LISTS, "message")):
        return []  # its `messages` are the request's
    for key in ("completion", "completions", "messages"):
        given = record.get(key)
        if isinstance(given, dict):
            return [[given]]
        if given and isinstance(given, list):
            is_one = all(isinstance(one, dict) and "role" in one for one in given)
            return [given] if is_one else given
    return []


def _turns_of(rollouts: list[Any], record: dict[str, Any]) -> list[LoggedOutput]:
    """Each of the assistant's messages is an output."""
    items: list[object] = []
    for rollout in rollouts:
        if isinstance(rollout, list):
            said = (one for one in rollout if isinstance(one, dict))
            items += ({"message": one} for one in said if one.get("role") in _OF_THE_MODEL)
        else:
            items.append(rollout)
    if not items:
        raise ValueError("none of its messages is the assistant's")
    return _each_output(items, [record])


def _each_output(items: list[Any], around: list[dict[str, Any]]) -> list[LoggedOutput]:
    places = range(len(items)) if items[1:] else [None]
    return [_output(one, place, around) for one, place in zip(items, places, strict=True)]


def _levels(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the record, and the responses that are wrapped in it."""
    level: dict[str, Any] | None = record
    while level is not None:
        yield level
        level = next((level[key] for key in _WRAPPERS if isinstance(level.get(key), dict)), None)


def _output(item: object, place: int | None, around: list[dict[str, Any]]) -> LoggedOutput:
    item = {"text": item} if isinstance(item, str) else item
    if not isinstance(item, dict) or (text := _text_in(item)) is None:
        if isinstance(item, dict) and "delta" in item:
            raise ValueError("it is one chunk of a stream, and no whole output")
        raise _no_text()
    message = item.get("message")
    parsed = message if isinstance(message, dict) else {}
    return LoggedOutput(text, _ending([item, *around]), place, parsed, _ids_in(item))


def _text_in(item: dict[str, Any]) -> str | None:
    if isinstance(message := item.get("message"), dict):
        content = message.get("content") or ""
        if isinstance(content, list):
            texts = (part.get("text") for part in content if isinstance(part, dict))
            return "".join(text for text in texts if isinstance(text, str))
        return content if isinstance(content, str) else None
    texts = (item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str))
    return next(texts, None if _ids_in(item) is None else "")


def _ids_in(item: dict[str, Any]) -> list[Any] | None:
    return next((item[key] for key in _ID_KEYS if isinstance(item.get(key), list)), None)


def _ending(levels: list[dict[str, Any]]) -> Ending | None:
    for level in levels:
        for holder in (level, *(level.get(key) for key in _BESIDE_THE_TEXT)):
            if isinstance(holder, dict):
                if reason := next(filter(None, map(holder.get, _FINISH_KEYS)), None):
                    if (ending := ending_of(reason, holder)) is None:
                        raise ValueError(f"the finish reason {str(reason)[:80]!r} is not known")
                    return ending
    return None


def _no_text() -> ValueError:
    keys = ", ".join((*_TEXT_KEYS, "message", "messages", "completions", *_LISTS, _ID_KEYS[0]))
    return ValueError(f"expected a string, or an object with one of {keys}")
