"""The many words in which servers and their logs say why an output ended."""

from collections.abc import Mapping
from typing import Any

from callsift import Content, Event, Problem
from callsift._events import Ending as Ending

STOPS = ("stop", "unknown")  # the model ended its turn itself, as far as anyone knows

_WORDS: dict[Ending, str] = {
    "stop": "stop eos eos_token end_turn endoftext eot complete completed finished tool_calls "
    "tool_call tool_use function_call",
    # A stop string may have cut a call short, or the model may have been done.
    "unknown": "stop_sequence stop_word word unknown",
    "length": "length limit max_tokens max_length max_new_tokens max_output_tokens model_length "
    "model_context_window_exceeded incomplete repetition",
    "abort": "abort aborted canceled cancelled timeout content_filter content_filtered safety "
    "recitation refusal",
    "error": "error failed",
}
_ENDINGS = {word: ending for ending, words in _WORDS.items() for word in words.split()}


def ending_of(reason: object, record: Mapping[str, Any]) -> Ending | None:
    """Return None for a word that is not known. `record` is the object that has the reason."""
    if isinstance(reason, Mapping):  # SGLang's
        record, reason = {"matched_stop": reason.get("matched")}, reason.get("type")
    ending = _ENDINGS.get(str(reason).strip().lower().removeprefix("finish_reason_"))
    matched = record.get("matched_stop") or record.get("stop_reason")
    is_cut_by_a_string = ending == "stop" and isinstance(matched, str) and matched != reason
    return "unknown" if is_cut_by_a_string else ending


def stated_ending(reason: object) -> Ending:
    """For a wire whose reason says it all. One that is not known is a failure."""
    return (ending_of(reason, {}) or "error") if reason else "unknown"


def tokens_used(usage: Mapping[str, Any]) -> int | None:
    for key in ("completion_tokens", "output_tokens", "eval_count"):
        if type(usage.get(key)) is int and usage[key]:
            return int(usage[key])
    return None


def usage_details(usage: Mapping[str, Any]) -> Mapping[str, Any]:
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    return details if isinstance(details, Mapping) else {}


def reasoning_tokens(usage: Mapping[str, Any]) -> int:
    count = usage_details(usage).get("reasoning_tokens")
    return count if type(count) is int else 0


def is_at_limit(usage: Mapping[str, Any], limit: object) -> bool:
    """Whether a reply has used all the tokens that it may. Not every back end says so itself."""
    used = tokens_used(usage)
    if used is None or type(limit) is not int or limit < 1:
        return False
    if used > limit:  # then the limit does not count reasoning
        used -= reasoning_tokens(usage)
    return used >= limit


def ending_by_usage(stated: Ending, usage: Mapping[str, Any], limit: object) -> Ending:
    """A stop at the token limit is a cut, whatever the back end calls it."""
    return "length" if stated in STOPS and is_at_limit(usage, limit) else stated


def with_cut_calls_as_text(last_events: list[Event], ending: Ending) -> list[Event]:
    """No wire carries problems, and after a stop no `length` tells that a call is missing."""
    if ending not in STOPS:
        return last_events
    *events, finish = last_events
    cut = [e.text for e in events if type(e) is Problem and e.code == "truncated_call"]
    return [*events, *map(Content, filter(None, cut)), finish]
