"""Making a tool format and a reasoning style of a response template's fields."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from callsift._declare.derive import marker
from callsift._declare.fields import listed, marker_attributes
from callsift._declare.form import Form, rewrite
from callsift._declare.reasoning import ReasoningParser
from callsift._declare.shape import shape
from callsift._message import Message, ToolCall
from callsift._parser import Parser
from callsift.registry._blueprint import Blueprint, Halves, build, each_once
from callsift.registry._forms import is_tagged, tool_blueprint
from callsift.registry._holes import CONTENT, REASONING, TAG, form_text
from callsift.registry._response.calls import calls_of
from callsift.registry._response.regions import Refused, Region
from callsift.registry._response.spellings import ANYTHING

_KEYS = ("version", "defaults", "fields", "start_anchor", "start_anchor_pattern")
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


def halves_of(template: Mapping[str, Any]) -> Halves:
    regions = _regions(template)
    content, calls = regions.pop("content", None), regions.pop("tool_calls", None)
    reasoning = next((regions.pop(name) for name in _REASONING_FIELDS if name in regions), None)
    if regions:
        raise ValueError(
            f"the response template's field {min(regions)!r} has no place in a message"
        )
    if not (calls or reasoning):
        raise ValueError("the response template has neither tool calls nor reasoning to parse")
    for region in filter(None, (content, reasoning)):
        if region.content != "text" or region.spec.get("transform", "{content}") != "{content}":
            raise region.refusal("content", "must be text, without a transform")
    answer, shared = _around_content(content, Region("start_anchor", template))
    style = _style(reasoning, answer, shared) if reasoning else None
    others = [one for region in (content, reasoning) if region for one in region.markers("open")]
    return Halves(_tool(calls, answer, shared, others) if calls else None, style)


def _regions(template: Mapping[str, Any]) -> dict[str, Region]:
    if not isinstance(template, Mapping):
        raise TypeError(f"expected a response template as a dict, not {type(template).__name__}")
    if unknown := [key for key in template if key not in _KEYS]:
        raise ValueError(f"the response template has the unknown key {unknown[0]!r}")
    if template.get("version", 1) != 1:
        raise ValueError(f"the response template has the unknown version {template['version']!r}")
    if not isinstance(fields := template.get("fields"), Mapping):
        raise ValueError("the response template needs a dict of 'fields'")
    return {str(name): Region.checked(name, spec) for name, spec in fields.items()}


def _around_content(content: Region | None, template: Region) -> tuple[str, dict[str, Any]]:
    """Return the form of an answer, and the attributes that both halves have."""
    openers, closers = (content.markers(side) if content else [] for side in ("open", "close"))
    anchors = template.anchor("start_anchor", {}) if "start_anchor" in template.spec else []
    shared = {"turn_tokens": each_once(*(tag for one in anchors for tag in TAG.findall(one)[:1]))}
    if not any(openers):  # it is all that no other field takes, so its closer ends the turn
        return "$content", shared | {"stop_tokens": _as_markers(closers)}
    answer = next(filter(None, openers)) + CONTENT + "".join(closers[:1])
    # The anchor may stand between two fields, and then begins another message of the same turn.
    return form_text(answer), shared | {
        "content_wrappers": _as_markers(openers + closers + anchors)
    }


def _style(region: Region, answer: str, shared: dict[str, Any]) -> Blueprint:
    openers, closers = (
        region.markers("open"),
        [one for one in region.markers("close") if one.strip()],
    )
    if not closers:
        raise region.refusal("close", "must be given")
    starts = [one for one in openers if one] or [closers[0].strip().replace("/", "", 1)]
    if starts[0].strip() in ("", closers[0].strip()):
        raise region.refusal("open", "must be given, and differ from the closer")
    return Blueprint.of(
        ReasoningParser,
        Form(reasoning=form_text(starts[0] + REASONING + closers[0]), answer=answer),
        start=_as_markers(starts)[1:],
        end=_as_markers(closers)[1:],
        starts_inside="no" if openers and all(openers) else "always",
        opens="anywhere" if region.spec.get("repeats") else "before_content",
        **shared,
    )


def _tool(region: Region, answer: str, shared: dict[str, Any], others: list[str]) -> Blueprint:
    try:
        calls = calls_of(region)
        written = rewrite(calls.forms[0], lambda text: text.replace(ANYTHING, ""))
        written = replace(
            written, answer=answer, preamble="" if is_tagged(written) else "$content\n"
        )
        stated = calls.attributes | shared
        opener = "".join(listed(build(Blueprint.of(calls.grammar, written)).call_start)[:1])
        if opener and any(one.startswith(opener) for one in others):  # so more of it must tell
            stated["call_start"] = _as_markers([shape(form.call).head for form in calls.forms])
        tool = tool_blueprint(calls.grammar, [written, *calls.forms], **stated)
        patterns = {name: text.replace(ANYTHING, ".*?") for name, text in tool.patterns.items()}
        made = build((tool := tool._replace(patterns=patterns)).plus(name="checked"))
    except Refused:
        raise
    except (TypeError, ValueError) as error:  # from a form or a declaration, which names itself
        reason = f"and the rest make no declaration, whose {str(error).partition('.')[2] or error}"
        raise region.refusal(region.key_of("open"), reason) from None
    if any(
        ANYTHING in one for name in marker_attributes(made) for one in listed(getattr(made, name))
    ):
        raise region.refusal(
            region.key_of("open"), "or another pattern has a wildcard inside a marker"
        )
    _check_round_trip(region, Parser(made), tool.attributes.get("body_key", "room"))
    return tool


def _check_round_trip(region: Region, parser: Parser, key: str) -> None:
    call = ToolCall("", "dim", json.dumps({key: "the den"}))
    try:
        parser.write(Message(None, None, [call], "tool_calls", []))
    except ValueError:
        reason = "and the rest describe a call that no grammar reads"
        raise region.refusal(region.key_of("open"), reason) from None


def _as_markers(texts: list[str]) -> tuple[str, ...]:
    return each_once(*(one for text in texts for one in marker(text)))
