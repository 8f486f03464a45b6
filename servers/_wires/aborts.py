"""A call that has begun to stream, and then breaks.

Only an error keeps every client from running it. Chat has no event that says that a call is done,
so there its arguments are also spoiled, for a client that reads on past the error. Given
`{"path": "/data/bu`, LangChain would call the tool with `/data/bu`, but it cannot mend a bracket of
the wrong kind: `{"path": "/data/bu"]`. Some agents can.
"""

import re

# A bracket, or a string. The last string may lack its quote, and may stop inside an escape.
_BRACKET_OR_STRING = re.compile(
    r'[][{}]|"(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+(?P<escape>\\(?:u\w{0,3})?)?(?P<quote>")?'
)


class BrokenCallError(RuntimeError):
    """A call whose arguments had begun to stream turned out broken, so the reply has failed."""

    status, code = 502, "broken_call"

    def __str__(self) -> str:
        return "the model's tool call broke after it had begun to stream, and must not be run"


def broken_ending(arguments: str) -> str:
    """Return the text to send after an aborted call's `arguments`, so that they are no JSON."""
    open_brackets: list[str] = []
    string_end = ""
    for found in _BRACKET_OR_STRING.finditer(arguments):
        if found[0] in "[{":
            open_brackets.append(found[0])
        elif found[0] in "]}":
            del open_brackets[-1:]
        elif not found["quote"]:
            string_end = _rest_of_escape(found["escape"] or "") + '"'
    if not open_brackets:
        return string_end + "{]"
    return string_end + ("]" if open_brackets[-1] == "{" else "}")


def _rest_of_escape(begun: str) -> str:
    return "0" * (len(r"\u0000") - len(begun)) if begun.startswith(r"\u") else begun
