"""Loading transformers' `response_template` onto the engine.

None of the template's regexes is ever run. `spellings` lists the texts that each stands for,
`calls` and `fields` make forms of those, and the forms give an ordinary declaration.
"""

from collections.abc import Mapping
from typing import Any

from callsift._limits import Limits
from callsift._parser import Parser

__all__ = ["from_response_template"]


def from_response_template(
    template: Mapping[str, Any],
    *,
    vocab: Mapping[str, int] | None = None,
    limits: Limits | None = None,
) -> Parser:
    """Return a parser for the `response_template` of a tokenizer's configuration.

    Raises `ValueError`, naming the field and the key, for what no declaration can say.
    """
    from callsift.registry._response.fields import halves_of

    return Parser(*halves_of(template).named("response_template").classes(), vocab, limits)
