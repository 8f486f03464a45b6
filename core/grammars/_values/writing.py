"""Writing values in each notation, as the readers beside this file take them back."""

from collections.abc import Callable
from typing import Any

from callsift._declare.form import Form
from callsift._declare.shape import shape
from callsift._text.json_text import quote

_JSON_WORDS = {True: "true", False: "false", None: "null"}
_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_of(value: object) -> str:
    """Return the JSON type's name."""
    return next(name for kind, name in _TYPES.items() if isinstance(value, kind))


def as_json(value: Any, form: Form) -> str:
    if form.compact:
        comma, colon = (",", ":")
    else:
        comma, colon = (", ", ": ")
    if form.indent:
        return _spread(value, " " * form.indent, "\n")
    return _nested(value, quote, quote, _json_scalar, comma, colon)


def as_python(value: Any, string: Callable[[str], str] = repr) -> str:
    return _nested(value, string, string, repr, ", ", ": ")


def in_quotes(mark: str, text: str) -> str:
    """Write a Python string, escaping no more than it takes."""
    escapes = {"\\": "\\\\", mark: "\\" + mark, "\n": "\\n", "\r": "\\r"}
    return mark + "".join([escapes.get(char, char) for char in text]) + mark


def as_gemma(value: Any, form: Form) -> str:
    """Write `{pct:40,room:<escape>den<escape>}`."""
    string = shape(form.string)
    return _nested(value, lambda text: string.fill(value=text), str, _json_scalar, ",", ":")


def as_raw(value: Any, form: Form) -> str:
    """Write a string as it is, and any other value as the form's `values` say."""
    if isinstance(value, str) and form.values != "json_strings":
        return value
    is_scalar = not isinstance(value, list | dict)
    if form.values == "python" or (form.values == "python_scalars" and is_scalar):
        return as_python(value)
    return as_json(value, form)


def as_argument(form: Form, key: str, value: Any, text: str) -> str:
    """Fill the form's `argument` with a key and the `text` of its value."""
    is_string = _JSON_WORDS[isinstance(value, str)]
    return shape(form.argument).fill(key=key, value=text, type=type_of(value), is_string=is_string)


def _json_scalar(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return _JSON_WORDS[value]
    return repr(value)


def _nested(
    value: Any,
    string: Callable[[str], str],
    key: Callable[[str], str],
    scalar: Callable[[Any], str],
    comma: str,
    colon: str,
) -> str:
    def write(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + comma.join([key(k) + colon + write(v) for k, v in value.items()]) + "}"
        if isinstance(value, list):
            return "[" + comma.join(map(write, value)) + "]"
        if isinstance(value, str):
            return string(value)
        return scalar(value)

    return write(value)


def _spread(value: Any, step: str, line: str) -> str:
    """Write JSON with each member on a line, where `line` begins the line that `value` is on."""
    if not (isinstance(value, list | dict) and value):
        return as_json(value, Form())
    inner = line + step
    if isinstance(value, list):
        return "[" + ",".join(inner + _spread(item, step, inner) for item in value) + line + "]"
    members = (f"{inner}{quote(k)}: {_spread(v, step, inner)}" for k, v in value.items())
    return "{" + ",".join(members) + line + "}"
