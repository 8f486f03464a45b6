"""A tool's schema as a validator of jsonschema-rs, which never fetches and never backtracks."""

import json
import marshal
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from callsift._tools.schema import KINDS_BY_TYPE, as_list

_MOST_KEPT, _LARGEST_KEPT = 256, 1 << 17  # validators, and bytes of one's schema


def validator_for(name: str, schema: object) -> Any:
    """Return a validator of JSON text, or None, with a warning, if the schema cannot be read."""
    try:
        key = marshal.dumps(schema)  # type: ignore[arg-type]  # five times as fast as JSON
    except ValueError:  # it has an SDK's objects in it
        key = _as_plain_data(schema)
    return (_kept if len(key) <= _LARGEST_KEPT else _compiled)(name, key)


def _as_plain_data(schema: object) -> bytes:
    try:
        text = json.dumps(
            schema, default=lambda one: dict(one) if isinstance(one, Mapping) else one.value
        )
        return marshal.dumps(json.loads(text))
    except (AttributeError, TypeError, ValueError, RecursionError):
        return marshal.dumps(None)


def _compiled(name: str, key: bytes) -> Any:
    with suppress(TypeError, ValueError, RecursionError):
        text = json.dumps(marshal.loads(key))
        if '"nullable": true' not in text and '"any_of"' not in text:
            with suppress(ValueError):
                return _validator(json.loads(text), None)
        standard = json.loads(text, object_hook=_in_standard_words)
        for draft in ("Draft202012", "Draft7", "Draft4"):  # which differ on tuples and on bounds
            with suppress(ValueError):
                return _validator(standard, draft)
    warnings.warn(f"callsift cannot read the schema of {name!r}, so its calls pass", stacklevel=1)
    return None


_kept = lru_cache(maxsize=_MOST_KEPT)(_compiled)


def _validator(schema: Any, draft: str | None) -> Any:
    import jsonschema_rs

    return jsonschema_rs.JsonTextValidator(
        schema,
        draft=getattr(jsonschema_rs, draft) if draft else None,
        validate_formats=False,
        pattern_options=jsonschema_rs.RegexOptions(),
        offline=True,
    )


def _in_standard_words(node: dict[str, Any]) -> dict[str, Any]:
    """Rewrite one object of a schema that is in a dialect, as `"type": "dict"` or `nullable`."""
    if isinstance(node.get("$schema"), str):
        del node["$schema"]
    if isinstance(node.get("required"), bool):
        del node["required"]
    if isinstance(node.get("any_of"), list):
        node["anyOf"] = node.pop("any_of")
    if isinstance(node.get("pattern"), str) and not _is_linear(node["pattern"]):
        del node["pattern"]
    if isinstance(node.get("type"), str | list):
        names = [str(name).lower() for name in as_list(node.pop("type"))]
        if "any" not in names:
            node["type"] = sorted(
                {kind for name in names for kind in KINDS_BY_TYPE.get(name, [name])}
            )
    if node.get("nullable") is True:
        for keyword, null in (("type", "null"), ("enum", None), ("anyOf", {"type": "null"})):
            if isinstance(node.get(keyword), list) and null not in node[keyword]:
                node[keyword].append(null)
    return node


def _is_linear(pattern: str) -> bool:
    """One that looks around or refers back could stall a request, and so is not checked."""
    try:
        _validator({"pattern": pattern}, None)
    except ValueError:
        return False
    return True
