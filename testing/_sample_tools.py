"""Tools with the schemas that real ones have, each with arguments that fit."""

from typing import Any

_TEXT, _WHOLE, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


def _closed(required: str = "", **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required.split(),
        "additionalProperties": False,
    }


_NODE = _closed("label", label=_TEXT, children={"type": "array", "items": {"$ref": "#/$defs/node"}})
_SHAPES = [
    _closed(
        "kind radius", kind={"const": "circle"}, radius={"type": "number", "exclusiveMinimum": 0}
    ),
    _closed("kind", kind={"const": "dot"}),
]
_SAMPLES: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {
    "ping": (_closed(), [{}]),
    "dim": (
        _closed(
            "room level",
            room={"enum": ["den", "007", "salle à manger"]},
            level={**_WHOLE, "minimum": -5, "maximum": 120},
            fade={"type": "number", "minimum": 0.25, "maximum": 1.5},
            soft=_FLAG,
        ),
        [{"room": "007", "level": -5}, {"soft": True, "fade": 1.25, "level": 120, "room": "den"}],
    ),
    "fs.save-file": (
        _closed(
            "path text",
            path={**_TEXT, "pattern": r"^[\w/-]+\.(py|md)$"},
            text={**_TEXT, "minLength": 1},
            note={"type": ["string", "null"], "maxLength": 12},
        ),
        [
            {"path": "src/a.py", "text": "\nif a < b:\n\tprint(\"{x}\", '\\n')\n", "note": None},
            {"path": "b.md", "text": "<p>é漢🙂</p>", "note": 'say "hi"'},
        ],
    ),
    "search": (
        _closed(
            "terms",
            terms={
                "anyOf": [_TEXT, {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": 3}]
            },
            within={"type": "array", "items": {"enum": ["web", "news"]}, "uniqueItems": True},
            filters={"type": "object", "additionalProperties": _WHOLE},
        ),
        [
            {"terms": "lamps"},
            {"terms": ["a", "b"], "within": ["news", "web"], "filters": {"x-y": 2}},
        ],
    ),
    "draw": (
        _closed(
            "tree",
            tree={"$ref": "#/$defs/node"},
            shape={"oneOf": _SHAPES},
            extra={"type": "object"},
        )
        | {"$defs": {"node": _NODE}},
        [
            {"tree": {"label": "a", "children": [{"label": "b"}]}, "shape": {"kind": "dot"}},
            {
                "tree": {"label": ""},
                "shape": {"radius": 1e-07, "kind": "circle"},
                "extra": {"my key": [1, {"a": None}]},
            },
        ],
    ),
}

TOOLS = [{"name": name, "parameters": schema} for name, (schema, _) in _SAMPLES.items()]
CALLS = [(name, arguments) for name, (_, each) in _SAMPLES.items() for arguments in each]
