"""The hooks that give callsift's detectors what SGLang gives only to some of its own.

SGLang shows a detector neither the prompt nor the finish reason, and it goes by a parser's name to
build some families' prompts and ids. Each hook wraps one method through SGLang's hook registry, and
does nothing unless one of callsift's names is chosen.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from copy import copy
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from sglang.srt.plugins.hook_registry import HookRegistry, HookType

from callsift import Parser
from callsift.servers._hosts.life import Frames, showing_life
from callsift.servers._hosts.models import Model
from callsift.servers._hosts.names import own_name
from callsift.servers._reporting.metrics import count_call
from callsift.servers._reporting.reporter import label_of
from callsift.servers._wires.gate import Pulse
from callsift.servers.sglang._context import Context
from callsift.servers.sglang._grammar import fit_to_prompt, has_answer_format, unwrap_lark
from callsift.servers.sglang._reasoning import ReasoningDetector
from callsift.servers.sglang._server import reasoning_namesake, served_model, tool_namesake
from callsift.servers.sglang._tools import ToolDetector

_CHAT = "sglang.srt.entrypoints.openai.serving_chat.OpenAIServingChat"
_RESPONSES = "sglang.srt.entrypoints.openai.serving_responses.OpenAIServingResponses"
_MESSAGES = "sglang.srt.entrypoints.anthropic.serving.AnthropicServing"
_CALLS = "sglang.srt.function_call.function_call_parser.FunctionCallParser"
_PREFIX_SLOT = "_response_parser_prefix"
_Method = Callable[..., Any]


@cache
def register_hooks(check_release: Callable[[], None]) -> None:
    def start_up(
        original: _Method, serving: Any, manager: Any, *more: Any, **keywords: Any
    ) -> None:
        """SGLang would go on without a reasoning parser that fails, and try a tool parser late."""
        flags = ("tool_call_parser", "reasoning_parser")
        if any(names := [own_name(manager.config_value(flag)) for flag in flags]):
            check_release()
            count_call(label_of(served_model(manager.tokenizer).parser(*names)), 0)
        original(serving, manager, *more, **keywords)

    for target, hook in {f"{_CHAT}.__init__": start_up, **HOOKS}.items():
        HookRegistry.register(target, hook, HookType.AROUND)


def _names(serving: Any) -> tuple[str | None, str | None]:
    return own_name(serving.tool_call_parser), own_name(serving.reasoning_parser)


def _model(serving: Any) -> Model:
    return served_model(serving.tokenizer_manager.tokenizer)


def _parser(serving: Any) -> Parser:
    return _model(serving).parser(*_names(serving))


# Prompts and ids


def _under_its_own_names(original: _Method, serving: Any, *arguments: Any, **keywords: Any) -> Any:
    """Run a method that shapes the prompt as if SGLang's parsers for the family had been chosen."""
    tool, reasoning = _names(serving)
    if tool or reasoning:
        model, serving = _model(serving), copy(serving)
        if tool and (name := tool_namesake(tool, model.parser(tool, None))):
            serving.tool_call_parser = name
        if reasoning and (name := reasoning_namesake(reasoning, model.parser(None, reasoning))):
            serving.reasoning_parser = name
    return original(serving, *arguments, **keywords)


def _encoder(original: _Method, serving: Any) -> Any:
    """DeepSeek V4's prompt encoder is a package of its own. Without it, the template serves."""
    encoder = _under_its_own_names(original, serving)
    is_missing = encoder in ("dsv4", "dsv41") and not find_spec("deepseek_recipe")
    return original(serving) if is_missing else encoder


def _process_messages(
    original: _Method, serving: Any, request: Any, *more: Any, **keywords: Any
) -> Any:
    if request.tool_choice == "none":  # nothing reads calls, and SGLang may know how to bar them
        original = partial(_under_its_own_names, original)
    result = original(serving, request, *more, **keywords)
    if any(_names(serving)):
        result.uses_response_template = True  # so that SGLang calls the next hook's method
        if _needs_special_tokens(_model(serving), _names(serving)[1]):
            request.skip_special_tokens = result.skip_special_tokens = False
    return result


@cache
def _needs_special_tokens(model: Model, reasoning: str | None) -> bool:
    parser = model.parser(None, reasoning)
    markers = "\n".join(marker for each in parser.reasoning_markers for marker in each)
    return any(token in markers for token in model.special_tokens.values())


def _set_context(
    original: _Method, serving: Any, request: Any, generation: Any, **keywords: Any
) -> None:
    if not any(_names(serving)):
        original(serving, request, generation, **keywords)
        return
    parser, constraint = _parser(serving), keywords["tool_call_constraint"]
    prompt = (
        generation.text
        if isinstance(generation.text, str)
        else parser.prompt_from_ids(generation.input_ids or ())
    )
    context = Context(prompt or "")
    context.request_id = generation.rid if isinstance(generation.rid, str) else None
    context.is_answer = has_answer_format(generation, constraint)
    if isinstance(choice := request.tool_choice, dict) and choice.get("type") == "allowed_tools":
        context.allowed_tools = choice
    setattr(request, _PREFIX_SLOT, context)
    if _names(serving)[1] or not serving.reasoning_parser:  # else the reasoning is another parser's
        fit_to_prompt(_model(serving), parser, context, generation, constraint)
    unwrap_lark(generation.sampling_params, constraint)


def _constraint(original: _Method, parser: Any, *arguments: Any, **keywords: Any) -> Any:
    """Only with xgrammar would SGLang ask for the grammar that allows one call."""
    if isinstance(parser.detector, ToolDetector) and keywords.get("parallel_tool_calls") is False:
        keywords["allow_auto_structural_tag"] = True
    return original(parser, *arguments, **keywords)


def _call_id(original: _Method, serving: Any, call: Any, earlier_calls: int) -> Any:
    name = _names(serving)[0]
    if tool := name and _model(serving).parser(name, None).tool_format:
        return tool.make_id(call.name, earlier_calls + call.tool_index, None)
    return original(serving, call, earlier_calls)


# Handing the context on


def _reasoning_parser(original: _Method, parser: Any, *arguments: Any, **keywords: Any) -> None:
    original(parser, *arguments, **keywords)
    if isinstance(parser.detector, ReasoningDetector):
        for given in (*arguments, *keywords.values()):
            if isinstance(context := getattr(given, _PREFIX_SLOT, None), Context):
                parser.detector.begin(context)


def _tool_parser(original: _Method, parser: Any, *arguments: Any, **keywords: Any) -> None:
    original(parser, *arguments, **keywords)
    if isinstance(parser.detector, ToolDetector):
        parser.detector.tool_choice = keywords.get("tool_choice") or "auto"
        if isinstance(context := keywords.get("prefix"), Context):
            parser.detector.context = context


def _stream_content(original: _Method, serving: Any, *arguments: Any, **keywords: Any) -> Any:
    context = _context_of(keywords.get("request"))
    if context is None:
        return original(serving, *arguments, **keywords)
    context.note_outputs([keywords["content"]])
    if keywords["finish_reason_type"] == "abort":  # or SGLang would not ask for the held text
        keywords["finish_reason_type"] = "length"
    return _step_with_pulse(original(serving, *arguments, **keywords), context.pulse, keywords)


async def _step_with_pulse(
    chunks: AsyncIterator[str], pulse: Pulse, step: dict[str, Any]
) -> AsyncIterator[str]:
    """Pass on the chunks of one step. After a silence, one without any has an empty chunk."""
    async for chunk in chunks:
        pulse.beat()
        yield chunk
    if pulse.is_due:
        from sglang.srt.entrypoints.openai.sse_utils import build_sse_content

        pulse.beat()
        reply_id = step["wire"].response_id(step["content"]["meta_info"]["id"])
        yield build_sse_content(reply_id, step["created"], step["request"].model, step["index"])


def _whole_chat(
    original: _Method, serving: Any, request: Any, outputs: Any, *more: Any, **keywords: Any
) -> Any:
    if (context := _context_of(request)) is not None:
        context.note_outputs(outputs)
    return original(serving, request, outputs, *more, **keywords)


def _whole_responses(
    original: _Method, serving: Any, request: Any, *more: Any, **keywords: Any
) -> Any:
    if (context := _context_of(request)) is not None:
        context.finish = keywords.get("finish_reason")
    return original(serving, request, *more, **keywords)


def _stream_responses(
    original: _Method,
    serving: Any,
    request: Any,
    params: Any,
    steps: Any,
    *more: Any,
    **keywords: Any,
) -> Any:
    context = _context_of(request)
    if context is None:
        return original(serving, request, params, steps, *more, **keywords)
    return showing_life(
        original(serving, request, params, _noting(steps, context), *more, **keywords)
    )


async def _noting(steps: AsyncGenerator[Any, None], context: Context) -> AsyncIterator[Any]:
    async with aclosing(steps):
        async for step in steps:
            context.note_outputs([step.last_output])
            yield step


def _stream_messages(original: _Method, serving: Any, *arguments: Any, **keywords: Any) -> Frames:
    frames: Frames = original(serving, *arguments, **keywords)
    if _names(serving.openai_serving_chat)[0]:
        return showing_life(frames, {"type": "ping"})  # its first event waits for the call
    return frames


def _context_of(request: Any) -> Context | None:
    context = request and request.__pydantic_private__[_PREFIX_SLOT]  # `getattr` is slow here
    return context if isinstance(context, Context) else None


HOOKS: dict[str, _Method] = {
    f"{_CHAT}._resolve_chat_encoding_spec": _encoder,
    f"{_CHAT}._apply_request_defaults": _under_its_own_names,
    f"{_CHAT}._get_reasoning_from_request": _under_its_own_names,
    f"{_CHAT}.apply_reasoning_enabled": _under_its_own_names,
    f"{_CHAT}._process_messages": _process_messages,
    f"{_CHAT}._set_response_parser_context": _set_context,
    f"{_CHAT}._process_tool_call_id": _call_id,
    f"{_CHAT}._generate_stream_content": _stream_content,
    f"{_CHAT}._build_chat_response": _whole_chat,
    f"{_RESPONSES}._parse_text_output": _whole_responses,
    f"{_RESPONSES}.responses_stream_generator_non_harmony": _stream_responses,
    f"{_MESSAGES}._generate_anthropic_stream": _stream_messages,
    "sglang.srt.parser.reasoning_parser.ReasoningParser.__init__": _reasoning_parser,
    f"{_CALLS}.__init__": _tool_parser,
    f"{_CALLS}.get_structure_constraint": _constraint,
}
