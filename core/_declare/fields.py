"""The kinds of attribute that a declaration may have, each with the check on its value.

A check rides on the annotation, so `call_end: Marker = ()` is all that a grammar has to write.
"""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

import regex


def _marker(value: object) -> object:
    if value is None:
        return ()
    if isinstance(value, tuple):
        spellings = value
    else:
        spellings = (value,)
    if not all(isinstance(spelling, str) and spelling for spelling in spellings):
        raise ValueError("must be a non-empty string, or a tuple of them")
    return value


def _strings(value: object) -> object:
    if not isinstance(value, tuple | list | frozenset | set):
        raise ValueError("must be a tuple of non-empty strings")
    return _marker(tuple(value))


def _flag(value: object) -> object:
    if not isinstance(value, bool):
        raise ValueError("must be True or False")
    return value


def pattern_with(*groups: str) -> Callable[[object], object]:
    """Make the check for a compiled pattern that must have these named groups."""

    def check(value: object) -> object:
        if isinstance(value, re.Pattern):  # only `regex` can put a time limit on a match
            names = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")
            flags = sum(getattr(regex, name) for name in names if value.flags & getattr(re, name))
            value = regex.compile(value.pattern, flags)
        if not isinstance(value, regex.Pattern) or not isinstance(value.pattern, str):
            raise ValueError("must be a compiled text pattern, such as regex.compile(...)")
        for group in groups:
            if group not in value.groupindex:
                raise ValueError(f"must have a group (?P<{group}>...)")
        return value

    return check


Marker: TypeAlias = Annotated[str | tuple[str, ...], _marker]
"""A literal marker, or a tuple of its spellings. The empty tuple means that there is none."""
Strings: TypeAlias = Annotated[tuple[str, ...], _strings]
"""Words that are no markup, such as keys or channel names."""
Flag: TypeAlias = Annotated[bool, _flag]


def annotations_of(declaration: type) -> dict[str, Any]:
    """Return every attribute's annotation. A base's wins, so no override can switch a check off."""
    found: dict[str, Any] = {}
    for base in declaration.__mro__:
        found.update(inspect.get_annotations(base))
    return found


def marker_attributes(declaration: type) -> list[str]:
    return [name for name, kind in annotations_of(declaration).items() if kind is Marker]


def listed(marker: str | tuple[str, ...]) -> tuple[str, ...]:
    """Return a marker's spellings, whether it was declared as one string or as a tuple."""
    if not isinstance(marker, str):
        return marker
    return (marker,)


def checked(value: object, annotation: object) -> object:
    """Return the value as it is to be stored, or raise `ValueError`."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1](value)
    if get_origin(annotation) is Literal and value not in get_args(annotation):
        raise ValueError(f"must be one of {get_args(annotation)}")
    return value
