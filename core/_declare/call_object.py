"""Finding the JSON object in a form's call.

<c>{"name": "$name", "arguments": $arguments}</c>
   \\_________________________________________/
"""

import re
from typing import Any, NamedTuple

from callsift._declare.holes import column
from callsift._declare.shape import Shape, shape
from callsift._text.json_values import loads

_OBJECT_START = re.compile(r'\{\s*"')


class CallObject(NamedTuple):
    before: Shape
    itself: Shape
    after: Shape

    def decode(self, *, name: str, arguments: str) -> Any:
        """Return the object, with its stand-in in each other hole."""
        return loads(self.itself.fill(name=name, arguments=arguments, **column("stand_in")))


def find_call_object(call: Shape) -> CallObject | None:
    """Return None unless the call has a JSON object with `$arguments` in it."""
    text = str(call)
    start = _OBJECT_START.search(text)
    if start is None:
        return None
    inside, brace, after = text[start.start() :].rpartition("}")
    try:
        found = CallObject(shape(text[: start.start()]), shape(inside + brace), shape(after))
        found.decode(name="f", arguments="{}")
    except (KeyError, ValueError):
        return None
    if "arguments" not in found.itself.holes:
        return None
    return found
