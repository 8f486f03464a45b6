"""Whether a request needs a decoding grammar in a host, and which."""

import json
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from callsift import Parser, Request
from callsift.servers._hosts.lark import as_lark
from callsift.servers._hosts.models import Model
from callsift.servers._reporting.settings import warn_once

# The `response_format` of a request whose answer the host holds to a format, of whatever kind.
ANY_ANSWER = {"type": "json_object"}


class GrammarKind(Enum):
    """What a host's grammar back end takes."""

    TAG = auto()  # xgrammar's structural tag, as JSON text
    LARK = auto()  # for llguidance


def grammar_kind_of(backend: str) -> GrammarKind | None:
    if backend.startswith(("auto", "xgrammar")):
        return GrammarKind.TAG
    return GrammarKind.LARK if "guidance" in backend else None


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


def grammar_text(
    kind: GrammarKind | None,
    model: Model,
    parser: Parser,
    request: Request,
    *,
    with_reasoning: bool,
    all_strict: bool = False,
    answer: Mapping[str, Any] | None = None,
    has_budget: bool = False,
) -> str | None:
    """Return the grammar, or None: with a warning, if it is the parser that cannot give one.

    A forced call must fit its schema unless the tool says that it is not strict. An answer's format
    is left to llguidance, which enforces more of a schema than our GBNF does.
    """
    if kind is None or (kind is GrammarKind.LARK and answer is not None):
        return None
    options: dict[str, Any] = {
        "request": request,
        "strict": all_strict or ("by_default" if request.mode == "required" else None),
        "thinking": with_reasoning,
        "answer": answer,
        "always": True,
        "has_budget": has_budget,
    }
    try:
        if kind is GrammarKind.TAG:
            return json.dumps(tag) if (tag := parser.structural_tag(**options)) else None
        return _lark(gbnf, model, parser) if (gbnf := parser.gbnf(**options)) else None
    except ValueError as error:
        warn_once(f"callsift has no grammar for a request, and leaves it to the host: {error}")
        return None


@lru_cache(maxsize=32)
def _lark(gbnf: str, model: Model, parser: Parser) -> str:
    from llguidance import LLMatcher

    def plain_text_of(token_id: int) -> str | None:
        """llguidance also takes any added `<...>` for a special token."""
        text = parser.spell([token_id])
        return None if token_id in model.special_tokens or text[0] + text[-1] == "<>" else text

    lark = as_lark(gbnf, plain_text_of)
    if LLMatcher.validate_grammar(LLMatcher.grammar_from_lark(lark)):
        raise ValueError("llguidance refuses it")  # its reason would quote the request
    return lark
