"""Telling from the outside that a back end may have swallowed a call."""

import re

from callsift import Problem
from callsift.servers._wires.endings import reasoning_tokens, tokens_used, usage_details
from callsift.servers._wires.shapes import Json, object_at, text_at

_SHORTEST_CALL = 12  # tokens
_ESTIMATED = 4000  # characters of a text. Each further one counts for all that it could
_AT_LEAST_A_TOKEN = re.compile(rb" ?[A-Za-z]{1,3}|.", re.DOTALL)
# What Ollama's parsers say, some of it in the words of Go's decoders for XML and JSON.
_OF_A_PARSER = re.compile(
    r"(?:unexpected )?EOF$|XML syntax error|expected element |invalid character '"
    r"|unexpected end of JSON|json: cannot unmarshal|failed to parse (?:JSON|XML|value|tool)"
    r"|empty function name|mismatched arg_key|unknown tool|tool '[^']*' not found"
    r"|[^:]*\b(?:tool|function)[ _]call",
).match


def swallowed(why: str, text: str = "") -> Problem:
    return Problem("swallowed_call", f"the back end seems to have swallowed a call; {why}", text)


def is_parser_failure(piece: Json) -> bool:
    """Whether it is an error, on any wire, that comes from the back end's parser."""
    holder = object_at(piece, "response") or piece
    message = text_at(holder, "error") or text_at(object_at(holder, "error") or holder, "message")
    return bool(_OF_A_PARSER(message))


def usage_in(piece: Json) -> Json:
    """Return what counts the reply's tokens in a piece of any wire, if it has that."""
    usage = object_at(object_at(piece, "response") or piece, "usage") or piece
    return usage if tokens_used(usage) else {}


def lacks_tokens(usage: Json, words: str, *, has_answer: bool) -> bool:
    """Whether a reply that has stopped without a call shows much less than the model wrote.

    `words` is all its text, with the reasoning.
    """
    used = tokens_used(usage)
    if used is None:
        return not has_answer
    if not has_answer:
        return used - reasoning_tokens(usage) >= _SHORTEST_CALL
    if usage_details(usage) not in ({}, {"reasoning_tokens": 0}):
        return False  # a provider that keeps such accounts also counts work that it hides
    return used - _most_tokens(words) >= _SHORTEST_CALL


def _most_tokens(text: str) -> int:
    start, rest = text[:_ESTIMATED], text[_ESTIMATED:]
    return len(_AT_LEAST_A_TOKEN.findall(start.encode(errors="replace"))) + 4 * len(rest)
