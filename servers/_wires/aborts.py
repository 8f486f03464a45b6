"""A call that has begun to stream, and then breaks.

Only an error keeps every client from running it. Chat has no event that says that a call is done,
so there its arguments are also spoiled, for a client that reads on past the error. Given
`{"path": "/data/bu`, LangChain would call the tool with `/data/bu`, but it cannot mend a bracket of
the wrong kind: `{"path": "/data/bu"]`. Some agents can.
"""

from callsift._text.json_cursor import KEY, STRING, JsonCursor

_DIGITS_OF_AN_ESCAPE = 4


class BrokenCallError(RuntimeError):
    """A call whose arguments had begun to stream turned out broken, so the reply has failed."""

    status, code = 502, "broken_call"

    def __str__(self) -> str:
        return "the model's tool call broke after it had begun to stream, and must not be run"


def broken_ending(arguments: str) -> str:
    """Return the text to send after an aborted call's `arguments`, so that they are no JSON."""
    cursor = JsonCursor()
    parts = [part for _, part, _ in cursor.read(arguments)]
    string_end = ""
    if cursor.is_escaped:
        string_end = '\\"'
    elif cursor.unfinished in (KEY, STRING):
        string_end = _rest_of_escape(parts[-1]) + '"'
    if not cursor.path:
        return string_end + "{]"
    is_in_array = isinstance(cursor.path[-1], int)
    return string_end + ("}" if is_in_array else "]")


def _rest_of_escape(string: str) -> str:
    """Return the digits that are due if an open string stops inside a `\\u` escape."""
    _, found, digits = string.replace("\\\\", "").rpartition("\\u")
    if not found:
        return ""
    return "0" * (_DIGITS_OF_AN_ESCAPE - len(digits))
