"""Whether a request needs a decoding grammar in a host, and which."""

from collections.abc import Mapping
from typing import Any

from callsift import Parser, Request
from callsift.servers._reporting.settings import warn_once

# The `response_format` of a request whose answer the host holds to a format, of whatever kind.
ANY_ANSWER = {"type": "json_object"}


def restricts_calls(request: Request) -> bool:
    """Whether the request itself asks for a grammar, whatever the host's settings."""
    if request.mode != "auto":
        return request.mode == "required"
    return request.allowed is not None or any(tool["strict"] for tool in request.functions)


def may_reason(parser: Parser, prompt: str | None, thinking: bool | None) -> bool:
    """Whether the output may begin with reasoning. `thinking` is the request's switch."""
    stream = parser.stream(prompt=prompt, thinking=thinking)
    if stream.in_reasoning or stream.reasoning_ended:
        return stream.in_reasoning
    style = parser.reasoning_style  # none here means a channel format, whose header is free
    if style is None or style.starts_inside == "always":
        return True
    return style.reasons_unasked if thinking is None else thinking


def answer_needs_frame(parser: Parser, prompt: str | None, thinking: bool | None) -> bool:
    """Whether a `response_format` needs a grammar for what stands around the answer.

    A host can only start the format's own grammar at once, or after a closer that is one token.
    """
    style = parser.reasoning_style
    if any(half and half.content_wrappers for half in (parser.tool_format, style)):
        return True
    is_open = style and parser.stream(prompt=prompt).in_reasoning
    has_gate = is_open and all(end in parser.vocab for end in parser.reasoning_markers[1])
    return may_reason(parser, prompt, thinking) and not has_gate


def structural_tag(
    parser: Parser,
    request: Request,
    *,
    with_reasoning: bool,
    all_strict: bool = False,
    answer: Mapping[str, Any] | None = None,
    has_budget: bool = False,
) -> dict[str, Any] | None:
    """Return the tag, or None with a warning if the parser cannot give one.

    A forced call must fit its schema unless the tool says that it is not strict.
    """
    try:
        return parser.structural_tag(
            request=request,
            strict=all_strict or ("by_default" if request.mode == "required" else None),
            thinking=with_reasoning,
            answer=answer,
            always=True,
            has_budget=has_budget,
        )
    except ValueError as error:
        warn_once(f"callsift has no grammar for a request, and leaves it to the host: {error}")
        return None
