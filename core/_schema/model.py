"""All that is known of one tool's schema. It is kept, as an agent sends its tools on every turn."""

import json
import marshal
import math
import warnings
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from callsift._schema.branches import SchemaSet
from callsift._schema.dialects import standard
from callsift._schema.schema import Schema

_MOST_KEPT = 256
_LARGEST_KEPT = 1 << 17  # bytes


class SchemaModel:
    """Threads share it."""

    def __init__(self, name: str, plain_schema: object) -> None:
        self._name = name
        self._standard = standard(plain_schema)
        self.for_grammars = SchemaSet.of(self._standard)
        self.for_readers = Schema([self.for_grammars], {})

    @cached_property
    def validator(self) -> Any:
        """A validator of JSON text, or None, with one warning, if the schema cannot be read."""
        from callsift._schema.validator import compile_validator  # jsonschema-rs is slow to import

        validator = compile_validator(self._standard)
        if validator is None:
            message = f"callsift cannot read the schema of {self._name!r}, so its calls pass"
            warnings.warn(message, stacklevel=1)
        return validator


def model_of(name: str, schema: object) -> SchemaModel:
    """Return the model of a schema in any dialect. `name` is for the warning."""
    try:
        data = marshal.dumps(schema)  # type: ignore[arg-type]  # five times as fast as JSON
    except ValueError:  # it has an SDK's objects in it
        data = marshal.dumps(_as_plain_data(schema))
    if len(data) > _LARGEST_KEPT:
        return _model_from(name, data)
    return _kept(name, data)


def _model_from(name: str, data: bytes) -> SchemaModel:
    return SchemaModel(name, marshal.loads(data))


_kept = lru_cache(maxsize=_MOST_KEPT)(_model_from)


def _as_plain_data(schema: object) -> Any:
    try:
        return json.loads(json.dumps(schema, default=_plain_value))
    except (TypeError, ValueError, RecursionError):
        return None


def _plain_value(value: object) -> object:
    """NaN stands for what has no JSON. That spoils a schema only where it is a constraint."""
    if isinstance(value, Mapping):
        return dict(value)
    return getattr(value, "value", math.nan)  # of an enum's member
