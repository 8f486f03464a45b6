"""One field of a response template: its opener, its closer and what lies between."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from callsift.registry._holes import VALUE, first_hole
from callsift.registry._response.spellings import ANYTHING, SPACE, START, spellings_of

_KEYS: dict[str, Any] = {
    **dict.fromkeys(("open", "close"), (str, list)),
    **dict.fromkeys(("open_pattern", "close_pattern", "content", "join"), str),
    **dict.fromkeys(("repeats", "optional", "transform_each"), bool),
    "content_args": Mapping,
    "transform": object,
}
_MOST_LITERALS, _LONGEST_LITERAL = 16, 200
_BETWEEN_TAGS = re.compile(f"(?<=[>\\]]){SPACE}+(?=[<\\[{VALUE}])|(?<={VALUE}){SPACE}+")


class Refused(ValueError):
    """Names the field and the key that cannot be used."""


@dataclass(frozen=True, slots=True)
class Region:
    name: str
    spec: Mapping[str, Any]

    @classmethod
    def checked(cls, name: str, spec: object) -> "Region":
        if not isinstance(spec, Mapping):
            raise ValueError(f"the response template's field {name!r} must be a dict")
        region = cls(name, {key: value for key, value in spec.items() if value is not None})
        for key, value in region.spec.items():
            if not isinstance(value, _KEYS.get(key, ())):
                raise region.refusal(
                    key, "has the wrong type" if key in _KEYS else "is no key of a field"
                )
        return region

    @property
    def content(self) -> str:
        return str(self.spec.get("content", "text"))

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.spec.get("content_args", {}))

    def openers(self, holes: Mapping[str, str] | None = None) -> list[str]:
        """An empty one is the start of the turn."""
        texts = [text.lstrip(SPACE) for text in self.anchor("open", holes or {})]
        for text in (one.lstrip(START + SPACE) for one in texts if one.strip(SPACE) != START):
            if not text[: first_hole(text)].partition(ANYTHING)[0].strip():
                raise self.refusal(self.key_of("open"), "must begin with a literal")
        return [text.lstrip(START + SPACE) for text in texts]

    def closers(self, holes: Mapping[str, str] | None = None) -> list[str]:
        """An empty one is the end of the turn."""
        return [text.rstrip(SPACE) for text in self.anchor("close", holes or {})]

    def markers(self, side: str) -> list[str]:
        """Return each spelling of an opener or a closer that is all literal."""
        texts = self.openers() if side == "open" else self.closers()
        if any(ANYTHING in text for text in texts):
            raise self.refusal(self.key_of(side), "must be a literal, or a choice of literals")
        return list(dict.fromkeys(one for text in texts for one in with_spaces(text.strip(SPACE))))

    def anchor(self, key: str, holes: Mapping[str, str]) -> list[str]:
        pattern, given = f"{key}_pattern", self.spec.get(key, [])
        if pattern in self.spec:
            if key in self.spec:
                raise self.refusal(pattern, f"cannot be given beside {key!r}")
            return self.spelled_out(pattern, self.spec[pattern], holes)
        texts = [given] if isinstance(given, str) else given
        if not (isinstance(texts, list) and len(texts) <= _MOST_LITERALS) or not all(
            isinstance(text, str) and 0 < len(text) <= _LONGEST_LITERAL for text in texts
        ):
            raise self.refusal(key, "must be a short text, or a short list of them")
        return list(texts)

    def spelled_out(self, key: str, pattern: object, holes: Mapping[str, str]) -> list[str]:
        if not isinstance(pattern, str):
            raise self.refusal(key, "must be a regex")
        try:
            return spellings_of(pattern, holes)
        except ValueError as error:
            raise self.refusal(key, str(error)) from None

    def key_of(self, side: str) -> str:
        return side if side in self.spec else f"{side}_pattern"

    def refusal(self, key: str, reason: str) -> Refused:
        return Refused(f"the response template's {self.name!r} cannot be used: {key!r} {reason}")


def with_spaces(text: str) -> list[str]:
    """Fill optional whitespace in: first as it is mostly written, with a newline between tags."""
    usual = _BETWEEN_TAGS.sub("\n", text).replace(SPACE, "")
    return list(
        dict.fromkeys([usual, *(re.sub(f"{SPACE}+", one, text) for one in ("", " ", "\n"))])
    )
