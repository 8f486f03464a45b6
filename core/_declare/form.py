"""A form: what a model really writes, as text with holes."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from callsift._declare.shape import Shape, shape

# For each field that has holes: those that it must have, and those that it may.
_HOLES = {
    "call": ((), ("name", "arguments", "id", "index", "number", "label", "body")),
    "section": (("calls",), ()),
    "argument": (("key", "value"), ("type", "is_string")),
    "string": (("value",), ()),
    "reasoning": (("reasoning",), ()),
    "answer": (("content",), ()),
    "preamble": (("content",), ()),
    "turn": (("content", "calls"), ()),
}
_PLAIN_TEXTS = ("between", "between_arguments", "prompted", "skipped")
_CHOICES = {
    "values": ("json", "json_strings", "python_scalars", "python"),
    "sort_keys": (False, True, "ignore_case"),
}
AROUND_CONTENT = ("answer", "preamble", "turn")  # the fields that wrap `$content`
LABEL = "default"  # what is written for `$label`


@dataclass(frozen=True, slots=True)
class Form:
    """What a model writes. A hole is `$name` or `${name}`, and `$$` is a dollar sign.

        Form("<call>$name<sep>$arguments</call>", section="<calls>$calls</calls>")

    A declaration writes by filling the holes, and derives the markers that it reads by.
    """

    call: str = ""
    """One call: `$name`, `$arguments`, and perhaps `$id`, `$index` (from 0) or `$number` (from 1).

    `$label` is a field that says nothing, such as a server's name. It is read and dropped.
    In a channel format, `$body` stands for the call as the class in `body` writes it.
    """
    _: KW_ONLY
    section: str = "$calls"
    """What stands around all the calls."""
    between: str = ""
    """What stands between two calls."""

    argument: str = ""
    """One argument in tags: `$key`, `$value`, and perhaps `$type` or `$is_string`."""
    between_arguments: str = ""
    string: str = ""
    """The marks around a string's `$value`. Tag formats use them only if it holds markup."""
    values: Literal["json", "json_strings", "python_scalars", "python"] = "json"
    """`json_strings` has even a string in tags as JSON, where the others have it raw.
    `python_scalars` writes `True` and `None`, but JSON inside lists and objects."""
    sort_keys: bool | Literal["ignore_case"] = False
    compact: bool = False
    """True if JSON has no space after a comma or a colon."""
    indent: int = 0
    """Spaces for each level of JSON that is spread over lines."""

    reasoning: str = ""
    """The block around `$reasoning`."""
    skipped: str = ""
    """What the model writes in that block's place when thinking is off."""
    answer: str = "$content"
    """The content of a reply without calls."""
    preamble: str = ""
    """The content of a reply with calls, where it differs from `answer`."""
    turn: str = "$content$calls"
    """All that follows the reasoning."""
    prompted: str | None = None
    """How much of the beginning the prompt has written. Left out, it is a style's opener if the
    style starts inside its block, and otherwise nothing."""

    def __post_init__(self) -> None:
        for field in (*_HOLES, *_PLAIN_TEXTS):
            text = getattr(self, field)
            if not (isinstance(text, str) or (text is None and field == "prompted")):
                raise TypeError(f"Form.{field} must be a string, not {text!r}")
            if field in _HOLES and (text or field in ("section", "answer", "turn")):
                _check_holes(field, text or "")
        for field, choices in _CHOICES.items():
            if getattr(self, field) not in choices:
                raise ValueError(f"Form.{field} must be one of {choices}")
        if not isinstance(self.indent, int) or self.indent < 0:
            raise ValueError(f"Form.indent must be a number of spaces, not {self.indent!r}")


def rewrite(form: Form, change: Callable[[str], str]) -> Form:
    """Return the form with `change` applied to all its text, but not to its holes."""
    changed: dict[str, Any] = {}
    for field in _HOLES:
        old = shape(getattr(form, field))
        changed[field] = str(Shape(tuple(map(change, old.texts)), old.holes))
    for field in _PLAIN_TEXTS:
        text = getattr(form, field)
        changed[field] = text and change(text)
    return replace(form, **changed)


def _check_holes(field: str, text: str) -> None:
    required, optional = _HOLES[field]
    try:
        holes = shape(text).holes
    except ValueError as error:
        raise ValueError(f"Form.{field} {error}") from None
    unknown = [hole for hole in holes if hole not in required + optional]
    if unknown:
        known = ", ".join(f"${hole}" for hole in required + optional)
        raise ValueError(f"Form.{field} cannot have the hole ${unknown[0]}; it may have {known}")
    missing = [hole for hole in required if hole not in holes]
    if missing:
        raise ValueError(f"Form.{field} must have the hole ${missing[0]}")
