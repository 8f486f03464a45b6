"""The forms of a response template's `tool_calls`.

Its `transform` says where the name and the arguments are. With `"name": "{tool}"`, the name is the
opener's group `tool`. With `"name": "{content.tool}"`, it is that key of the JSON in between.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, TypeAlias

from callsift._declare.form import Form
from callsift.grammars import (
    ElementParser,
    GemmaParser,
    HeaderParser,
    JsonParser,
    PythonCallParser,
    RawBodyParser,
    TagParser,
)
from callsift.grammars._base import ToolParser
from callsift.registry._holes import (
    ARGUMENTS,
    CALLS,
    ID,
    IS_STRING,
    KEY,
    NAME,
    TYPE,
    VALUE,
    form_text,
)
from callsift.registry._response.regions import Region, with_spaces

Path: TypeAlias = tuple[str, ...]
"""A placeholder's parts: `{content.args}` is `("content", "args")`."""

_PLACEHOLDER = re.compile(r"\{(\w+(?:\.\w+)*)\}")
_CONTENT = ("content",)
_OPENED_TAG = re.compile(r"<([\w:|-]+)[ =][^<>]*>\s*\Z")
_OTHER_ID_KEYS = ("id", "tool_call_id", "call_id")
_MOST_FORMS = 48


@dataclass(slots=True)
class CallFormat:
    grammar: type[ToolParser]
    forms: list[Form]
    """The first is written."""
    attributes: dict[str, Any] = field(default_factory=dict)


def calls_of(region: Region) -> CallFormat:
    name, arguments, call_id = _paths(region)
    is_each = region.spec.get("transform_each", False)
    holes = {path[0]: hole for path, hole in ((call_id, ID), (name, NAME)) if len(path) == 1}
    openers, closers = region.openers(holes), region.closers(holes) or [""]
    if not all(openers) or not openers:
        raise region.refusal(region.key_of("open"), "must begin with a literal")
    around = _Around(openers, closers)
    if all(NAME in opener for opener in openers) and not is_each:
        calls = _named_in_the_opener(region, around, arguments)
    elif region.content == "python-call-list" and (name, arguments) == (("name",), ("arguments",)):
        forms = around.forms(
            "section", f"[{CALLS}]", call="$name($arguments)", between=", ", values="python"
        )
        calls = CallFormat(PythonCallParser, forms)
    elif region.content == "json" and not (region.options.keys() - {"allow_non_json"}):
        calls = _objects(region, around, [name, arguments, call_id])
    else:
        raise region.refusal("transform", "must take the name from the opener, or from plain JSON")
    if not all(closers) and any(closers):
        calls.attributes["closer_optional"] = True
    return calls


@dataclass(frozen=True, slots=True)
class _Around:
    openers: list[str]
    closers: list[str]

    def forms(
        self, place: str, body: str, tags: list[str] | None = None, **fields: Any
    ) -> list[Form]:
        """Return forms in which each spelling of each part stands at least once."""
        closers = [closer for closer in self.closers if closer] or [""]
        parts = [
            [one for text in texts for one in with_spaces(text)]
            for texts in (self.openers, closers, tags or [""])
        ]
        rows = (
            [one or each[0] for one, each in zip(row, parts, strict=True)]
            for row in zip_longest(*parts)
        )
        return [
            Form(**{place: form_text(opener + body + closer), "argument": form_text(tag), **fields})
            for opener, closer, tag in rows
        ][:_MOST_FORMS]


def _paths(region: Region) -> tuple[Path, Any, Path]:
    """Return where the name, the arguments and the id are. The arguments may be a dict of paths."""

    def path(value: object) -> Path:
        found = _PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
        return tuple(found[1].split(".")) if found else ()

    transform = region.spec.get("transform", "{content}")
    if whole := path(transform):  # the model writes OpenAI's own shape
        return (*whole, "function", "name"), (*whole, "function", "arguments"), ()
    outer = transform if isinstance(transform, Mapping) else {}
    function = outer.get("function", outer)
    if whole := path(function):
        return (*whole, "name"), (*whole, "arguments"), path(outer.get("id"))
    if not (isinstance(function, Mapping) and path(function.get("name"))):
        raise region.refusal("transform", "must give a function whose name the model writes")
    arguments = function.get("arguments")
    if isinstance(arguments, Mapping):
        found = {key: path(value) for key, value in arguments.items()}
        return path(function["name"]), found, path(outer.get("id"))
    return path(function["name"]), path(arguments), path(outer.get("id"))


def _objects(region: Region, around: _Around, paths: list[Any]) -> CallFormat:
    is_each = region.spec.get("transform_each", False)
    stand_in: dict[str, Any] = {}
    for path, hole in zip(paths, (NAME, ARGUMENTS, ID), strict=True):
        is_inside = isinstance(path, tuple) and (is_each or path[:1] == _CONTENT)
        keys = list(path[not is_each :]) if is_inside else []
        place = stand_in.setdefault(keys[0], {}) if len(keys) == 2 else stand_in
        if len(keys) in (1, 2) and isinstance(place, dict):
            place[keys[-1]] = hole
        elif hole != ID:
            raise region.refusal(
                "transform", "must take the name and the arguments from keys of the JSON"
            )
    body = json.dumps(stand_in, ensure_ascii=False).replace(f'"{ARGUMENTS}"', ARGUMENTS)
    if is_each or not (region.spec.get("repeats") or "transform" in region.spec):
        forms = around.forms("section", f"[{CALLS}]", call=form_text(body), between=", ")
    else:
        forms = around.forms("call", body)
    # transformers ignores the keys that the transform does not name, so no template lists them.
    return CallFormat(JsonParser, forms, {"id_keys": _OTHER_ID_KEYS})


def _named_in_the_opener(region: Region, around: _Around, arguments: Any) -> CallFormat:
    options = region.options
    if (
        isinstance(arguments, dict)
        and [*arguments.values()] == [_CONTENT]
        and region.content == "text"
    ):
        attributes = {
            "body_key": str(*arguments),
            "newline_padding": options.get("strip", True) is True,
        }
        return CallFormat(RawBodyParser, around.forms("call", ARGUMENTS), attributes)
    if arguments != _CONTENT:
        raise region.refusal("transform", "must take the arguments from all of the content")
    if region.content == "xml-inline":
        return _tags(region, around)
    if region.content != "json":
        raise region.refusal(
            "content", f"is {region.content!r}, which no grammar reads arguments in"
        )
    match options.get("string_delims"), options.get("unquoted_keys"):
        case None | [], None | False:
            return CallFormat(HeaderParser, around.forms("call", ARGUMENTS))
        case [[str(opener), str(closer)]], True if opener == closer:
            string = form_text(opener + VALUE + closer)
            return CallFormat(GemmaParser, around.forms("call", ARGUMENTS, string=string))
    raise region.refusal(
        "content_args", "must have unquoted keys and one string delimiter, or neither"
    )


def _tags(region: Region, around: _Around) -> CallFormat:
    options = region.options
    if options.get("merge_duplicates"):
        raise region.refusal(
            "merge_duplicates", "is not supported, as a value that has streamed is final"
        )
    holes = {"key": KEY, "value": VALUE, **_type_hole(region)}
    tags = region.spelled_out("tag_pattern", options.get("tag_pattern"), holes)
    values = (
        "json_strings"
        if _is_strict_json(options.get("value_parser")) and len(holes) == 2
        else "json"
    )
    # Text between the arguments is ignored there, so a template need not mention `</function>`.
    if (opened := _OPENED_TAG.search(with_spaces(around.openers[0])[0])) and opened.start():
        if (closer := f"</{opened[1]}>") not in around.closers[0]:
            around = _Around(around.openers, [f"{closer}\n{one}" for one in around.closers])
    grammar = ElementParser if tags[0].count(KEY) == 2 else TagParser
    return CallFormat(grammar, around.forms("call", ARGUMENTS, tags, values=values))


def _type_hole(region: Region) -> dict[str, str]:
    """Return the group in which the model says whether a value is a string, with its hole."""
    match region.options.get("value_parser_by"):
        case None:
            return {}
        case {"group": str(group), "parsers": {**parsers}}:
            default = region.options.get("value_parser")
            for hole, words in (IS_STRING, ("true", "false")), (TYPE, ("string", "number")):
                if [_is_text(parsers.get(word, default)) for word in words] == [True, False]:
                    return {group: hole}
    raise region.refusal("value_parser_by", "must tell strings by the word 'true' or 'string'")


def _is_text(parser: object) -> bool:
    return not isinstance(parser, Mapping) or parser.get("name", "text") == "text"


def _is_strict_json(parser: object) -> bool:
    match parser:
        case {"name": "json", "args": {"allow_non_json": True}}:
            return False
        case {"name": "json"}:
            return True
    return False
