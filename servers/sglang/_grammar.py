"""Fitting a request's grammar to its prompt, once SGLang has rendered that.

Where the output may begin with reasoning, the grammar describes that too, and holds from the first
token. Only a `response_format` after a block that the prompt opens is left to SGLang's own gate.
"""

import json
from dataclasses import replace
from typing import Any

from sglang.srt.sampling import sampling_params as sampling

from callsift import Parser, Request
from callsift.servers._hosts.grammar import GrammarKind, answer_needs_frame, grammar_text
from callsift.servers._hosts.models import Model
from callsift.servers.sglang._server import grammar_kind, setting
from callsift.servers.sglang._tools import ToolTag

# For each of SGLang's constraints on an answer, the type and the field of xgrammar's format.
_ANSWERS = {
    "json_schema": ("json_schema", "json_schema"),
    "regex": ("regex", "pattern"),
    "ebnf": ("grammar", "grammar"),
}
# A structural tag would not honour these.
_SPACING = ("constrained_json_disable_any_whitespace", "constrained_json_max_whitespace_cnt")


def has_answer_format(generation: Any, constraint: Any) -> bool:
    is_forced_json = constraint and constraint[0] == "json_schema"
    return not is_forced_json and any(map(generation.sampling_params.get, _ANSWERS))


def fit_to_prompt(
    model: Model, parser: Parser, prompt: str, generation: Any, constraint: Any
) -> None:
    """Correct what `generation` says of reasoning. `constraint` is the tool parser's, if any."""
    params, stream = generation.sampling_params, parser.stream(prompt=prompt)
    if stream.in_reasoning or stream.reasoning_ended:
        generation.require_reasoning = stream.in_reasoning
    sampling.set_request_reasoning_open(params, stream.in_reasoning)
    if stream.in_reasoning:
        _choose_closer(parser, prompt, params)
    if has_answer_format(generation, constraint):
        thinking = generation.require_reasoning or None
        _frame_answer(model, parser, Request((), "none", prompt=prompt, thinking=thinking), params)
    elif tag := _tag_in_force(params, constraint):
        # A model may reason though SGLang does not expect it to, and the grammar must not stop it.
        request = replace(tag.request, prompt=prompt)
        _set(params, grammar_text(grammar_kind(), model, parser, request, with_reasoning=True))


def unwrap_lark(params: dict[str, Any], constraint: Any) -> None:
    """Take llguidance's grammar out of the tag in which the detector has sent it."""
    if grammar_kind() is GrammarKind.LARK and (tag := _tag_in_force(params, constraint)):
        params.update(structural_tag=None, ebnf=tag.format.grammar)


def _frame_answer(model: Model, parser: Parser, request: Request, params: dict[str, Any]) -> None:
    needs_frame = answer_needs_frame(parser, request.prompt, request.thinking)
    if not needs_frame or any(map(setting, _SPACING)):
        return
    key = next(filter(params.get, _ANSWERS))
    kind, field = _ANSWERS[key]
    answer = {"type": kind, field: json.loads(params[key]) if key == "json_schema" else params[key]}
    if text := grammar_text(
        grammar_kind(), model, parser, request, with_reasoning=True, answer=answer
    ):
        params[key] = None
        _set(params, text)


def _tag_in_force(params: dict[str, Any], constraint: Any) -> ToolTag | None:
    """The request may have brought a structural tag of its own."""
    if not isinstance(tag := constraint and constraint[1], ToolTag):
        return None
    given = json.loads(params.get("structural_tag") or "{}")
    return tag if given == tag.model_dump(by_alias=True) else None


def _set(params: dict[str, Any], text: str | None) -> None:
    if text is not None:
        params["structural_tag"] = None
        params["structural_tag" if grammar_kind() is GrammarKind.TAG else "ebnf"] = text
        sampling.set_request_reasoning_in_grammar(params, True)


def _choose_closer(parser: Parser, prompt: str, params: dict[str, Any]) -> None:
    """Where each opener has its own closer, tell the scheduler which one to wait for."""
    if parser.reasoning_style and parser.reasoning_style.paired:
        _, closer = max(
            zip(*parser.reasoning_markers, strict=True), key=lambda pair: prompt.rfind(pair[0])
        )
        if closer in parser.vocab:
            sampling.set_request_reasoning_end_token_ids(params, [parser.vocab[closer]])
