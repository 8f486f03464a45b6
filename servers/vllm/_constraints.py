"""Giving a request its grammar.

Where the output may begin with reasoning, the grammar describes that too, and holds from the first
token. Then it does not matter whether the model reasons, answers at once, or calls from inside its
reasoning. Only a `response_format` after a block that the prompt opens is left to vLLM's own gate.
"""

from contextlib import suppress
from enum import Enum, auto
from functools import cache
from typing import Any

from vllm import envs
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionToolsParam
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.abstract_parser import _xgrammar_supports, structured_outputs_to_format
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel
from vllm.tool_parsers.utils import get_json_schema_from_tools

from callsift import Parser, Request, ToolParser
from callsift.servers._hosts.grammar import (
    GrammarKind,
    answer_needs_frame,
    grammar_text,
    may_reason,
    restricts_calls,
)
from callsift.servers._hosts.models import Model
from callsift.servers._hosts.names import namesake
from callsift.servers.vllm import _backend
from callsift.servers.vllm._forced import named_tool


class Constraint(Enum):
    """What a request's grammar lets the model write."""

    NATIVE = auto()  # its own format
    ANSWER = auto()  # only an answer, however much that may look like a call
    JSON_CALLS = auto()  # vLLM's JSON for a forced choice


def constrain(
    model: Model, parser: Parser, asked: Request, request: Any, level: ToolStrictLevel | None
) -> Constraint:
    """Put the grammar on vLLM's `request`. `level` is the operator's `--tool-strict-level`."""
    is_forced, start = asked.mode == "required", (asked.prompt, asked.thinking)
    given = None if is_forced else request.extract_structured_outputs()
    level = _default_level(parser.tool_format) if level is None else level
    if asked.mode != "none" and envs.VLLM_ENFORCE_STRICT_TOOL_CALLING:
        # As in vLLM, allowing one call makes none possible that `response_format` would rule out.
        is_wanted = level > ToolStrictLevel.AUTO or (asked.is_single and given is None)
        if is_wanted or restricts_calls(asked):
            all_strict = level >= ToolStrictLevel.PARAMETER
            if _set_grammar(model, parser, asked, request, given, all_strict):
                return Constraint.NATIVE
    if is_forced:
        _set_json(asked, request)
        return Constraint.JSON_CALLS
    if given is None or given.structural_tag is not None:
        return Constraint.NATIVE
    # Without `include_reasoning`, vLLM would start the grammar inside the reasoning.
    is_early = not request.include_reasoning and may_reason(parser, *start)
    spacing = (
        _backend.current.has_own_whitespace,
        given.disable_any_whitespace,
        given.whitespace_pattern,
    )
    if (is_early or answer_needs_frame(parser, *start)) and not any(spacing):
        no_calls = Request((), "none", prompt=asked.prompt, thinking=asked.thinking)
        _set_grammar(model, parser, no_calls, request, given, False)
    return Constraint.ANSWER


def _set_grammar(
    model: Model, parser: Parser, asked: Request, request: Any, given: Any, all_strict: bool
) -> bool:
    kind = _backend.current.kind
    if given is not None and not (kind is GrammarKind.TAG and _xgrammar_supports(given)):
        return False
    answer = given and structured_outputs_to_format(given).model_dump()
    reasons = may_reason(parser, asked.prompt, asked.thinking)
    # With a budget, the sampler will force reasoning to end, whatever the grammar says.
    has_budget = getattr(request, "thinking_token_budget", None) is not None
    text = grammar_text(
        kind,
        model,
        parser,
        asked,
        with_reasoning=reasons,
        all_strict=all_strict,
        answer=answer,
        has_budget=has_budget,
    )
    if text is None:
        return False
    field = "structural_tag" if kind is GrammarKind.TAG else "grammar"
    _set(request, StructuredOutputsParams(**{field: text}))
    request._grammar_from_parser = reasons  # noqa: SLF001
    return True


def _set_json(asked: Request, request: Any) -> None:
    allowed = [tool for tool in asked.functions if asked.allows(tool["name"])]
    if named_tool(asked) and allowed:
        schema = allowed[0]["parameters"] or {"type": "object", "properties": {}}
    else:
        tools = [ChatCompletionToolsParam(function=function) for function in allowed]
        schema = get_json_schema_from_tools("required", tools, not asked.is_single)
    _set(request, StructuredOutputsParams(json=schema))


def _set(request: Any, constraint: StructuredOutputsParams) -> None:
    if isinstance(request, ResponsesRequest):
        request._parser_structured_outputs = constraint  # noqa: SLF001
    else:
        request.structured_outputs, request.response_format = constraint, None


@cache
def _default_level(tool: ToolParser | None) -> ToolStrictLevel:
    """Follow vLLM's own parser, which for some families enforces the syntax of every call."""
    if tool and (name := namesake(tool.name, tool, ToolParserManager.list_registered())):
        with suppress(ImportError):  # it needs a package that is not installed
            return ToolParserManager.get_tool_parser(name).default_tool_strict_level
    return ToolStrictLevel.AUTO
