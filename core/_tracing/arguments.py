"""Comparing a call's arguments, as the model wrote them, with what its format writes for them.

The values were read from that very text, so only their spelling can differ. Some of that is free:
the order of keys, the spaces in JSON or Python, and the escapes and quotes of a string.
"""

import re
from contextlib import suppress
from typing import Any

from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._text.json_values import decoder, loads
from callsift._write.reply import Digits
from callsift.grammars._base import ToolParser
from callsift.grammars._pythonic import PythonCallParser
from callsift.grammars._values.writing import as_json, as_raw

_ON_ONE_LINE = r'"(?:[^"\\\n]++|\\.)*+"'  # a raw newline is no free way to spell one
_JSON_STRINGS = re.compile(_ON_ONE_LINE)
_PYTHON_STRINGS = re.compile(rf"{_ON_ONE_LINE}|'(?:[^'\\\n]++|\\.)*+'")
_SAMPLE = {"room": "den", "pct": [40]}
_AS_WRITTEN = decoder(parse_float=Digits, parse_int=Digits)


def without_space(text: str) -> str:
    return "".join(text.split())


class ArgumentsCheck:
    """For one form of one format."""

    def __init__(self, tool: ToolParser, form: Form) -> None:
        self._tool, self._form = tool, form
        self._is_python = isinstance(tool.body_format, PythonCallParser)
        self._ends_call = not shape(form.call).tail.strip()
        self._is_json = False
        with suppress(Exception):  # a plugin's writer may refuse these
            self._is_json = loads(tool.write_arguments(_SAMPLE, form)) == _SAMPLE

    def deviation(self, text: str, arguments: str) -> str:
        """Return the code of what is wrong with `text`, which was read as this JSON, or nothing."""
        if self._is_json and text.strip() == arguments:
            return ""
        values = loads(arguments, _AS_WRITTEN)
        written = self._tool.write_arguments(values, self._form)
        if self._ends_call:  # whose own text has no whitespace at its end
            text += written[len(written.rstrip()) :]
        if text == written or self._is_respelled(text, written, values):
            return ""
        if without_space(text) == without_space(written):
            return "whitespace"
        return "wrong_notation"

    def _is_respelled(self, text: str, written: str, values: dict[str, Any]) -> bool:
        if self._is_python:
            return _is_alike(text, written, _PYTHON_STRINGS)
        if not self._form.argument:
            return self._is_json and written[:1] == "{" and _is_alike(text.strip(), written)
        place, between = 0, ""
        for key, value in values.items():
            one = between + self._tool.write_arguments({key: value}, self._form)
            place = self._end_of_argument(text, place, one, value)
            if place < 0:
                return False
            between = self._form.between_arguments
        return place == len(text)

    def _end_of_argument(self, text: str, start: int, written: str, value: Any) -> int:
        """Return where one argument in tags ends, or -1 if `text` has it otherwise."""
        if text.startswith(written, start):
            return start + len(written)
        form = self._form
        own = as_raw(value, form)
        if own:
            head, found, tail = written.rpartition(own)
        else:
            head, found, tail = ("", "", "")
        if not (found and text.startswith(head, start)):
            return -1
        end = text.find(tail, start + len(head))
        spelled = text[start + len(head) : end]
        if isinstance(value, str) and form.values != "json_strings":
            is_free = bool(form.string) and spelled == shape(form.string).fill(value=value)
        else:  # every server takes JSON, though the template may print Python
            if form.values == "python":
                strings = _PYTHON_STRINGS
            else:
                strings = _JSON_STRINGS
            is_free = _is_alike(spelled, own, strings) or _is_alike(spelled, as_json(value, form))
        if is_free and end >= 0:
            return end + len(tail)
        return -1


def _is_alike(text: str, written: str, strings: re.Pattern[str] = _JSON_STRINGS) -> bool:
    """Whether two literals differ only inside their strings, and in the spaces within them."""
    one, other = (without_space(strings.sub('""', each)) for each in (text, written))
    return one == other and text == text.strip()
