"""vLLM's, SGLang's and transformers' parsers, called as their servers call them."""

import json
import os
from functools import cache

from benchmarks.timing import Driver, join
from benchmarks.workloads import TOOLS, Format, Workload, tokenizer

os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
os.environ.setdefault("VLLM_LOGGING_LEVEL", "CRITICAL")


class Unsupported(Exception):
    """The peer has no parser for this format."""


@cache
def vllm_setup(format: Format, thinking: bool, prefix: str = ""):
    from vllm.parser.parser_manager import ParserManager
    from vllm.tokenizers.hf import get_cached_tokenizer

    from callsift.servers.vllm import register

    register()
    reasoning = prefix + format.reasoning if thinking else None
    parser_class = ParserManager.get_parser(prefix + format.name, reasoning, enable_auto_tools=True)
    return parser_class, get_cached_tokenizer(tokenizer(format))


def vllm_request(tools):
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest

    return ChatCompletionRequest(
        model="m", messages=[], tools=tools, tool_choice="auto", stream=True
    )


def vllm(work: Workload, prefix: str = "") -> Driver:
    thinking = bool(work.reasoning)
    parser_class, shared = vllm_setup(work.format, thinking, prefix)
    request, prompt = vllm_request(TOOLS), shared.encode(work.prompt)
    switches = {"thinking": thinking, "enable_thinking": thinking}
    parse = parser_class(shared, request.tools, chat_template_kwargs=switches).parse_delta

    def pieces(delta):
        calls = [
            (c.index, c.function.name, c.function.arguments) for c in delta.tool_calls if c.function
        ]
        return delta.content, delta.reasoning, calls

    return Driver(
        lambda delta: parse(delta[0], delta[1], request, prompt, finished=False),
        [(text, [token]) for text, token in zip(work.texts, work.ids, strict=True)],
        lambda: parse("", [shared.eos_token_id], request, prompt, finished=True),
        lambda deltas: join(pieces(delta) for delta in deltas if delta),
    )


def adapter(work: Workload) -> Driver:
    return vllm(work, "callsift_")


_SGLANG_NAMES = {"llama3_json": "llama3", "deepseek_v32": "deepseekv32"}
_SGLANG_REASONING = {"glm47": "glm45", "deepseek_v3": "deepseek-v3"}


def sglang_calls(format: Format, tools: list):
    from sglang.srt.entrypoints.openai.protocol import Tool
    from sglang.srt.function_call.function_call_parser import FunctionCallParser

    name = _SGLANG_NAMES.get(format.name, format.name)
    if name not in FunctionCallParser.ToolCallParserEnum:
        raise Unsupported
    return FunctionCallParser([Tool(**tool) for tool in tools], name, tokenizer=tokenizer(format))


def sglang(work: Workload) -> Driver:
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    format = work.format
    calls = sglang_calls(format, TOOLS)
    style = _SGLANG_REASONING.get(format.reasoning, format.reasoning)
    thoughts = work.reasoning and ReasoningParser(style, True, True, tool_call_parser_active=True)

    def step(text):
        thought, text = thoughts.parse_stream_chunk(text) if thoughts else ("", text)
        return thought, calls.parse_stream_segments(text or "")

    def end():
        thought, text = thoughts.parse_stream_end() if thoughts else ("", "")
        return thought, calls.parse_stream_segments(text or "", finished=True)

    def pieces(results):
        for thought, segments in results:
            yield "", thought, []
            for text, items in segments:
                yield text, "", [(item.tool_index, item.name, item.parameters) for item in items]

    return Driver(step, work.texts, end, lambda results: join(pieces(results)))


def _named(opener: str, closer: str, **body) -> dict:
    transform = {"function": {"name": "{name}", "arguments": "{content}"}}
    close = "close_pattern" if "\\" in closer else "close"  # a literal is faster
    return {"open_pattern": opener, close: closer, "transform": transform, **body}


def _pairs(pattern: str) -> dict:
    return {"content": "xml-inline", "content_args": {"tag_pattern": pattern}}


def _notation(delimiter: str) -> dict:
    options = {"string_delims": [[delimiter] * 2], "unquoted_keys": True}
    return {"content": "json", "content_args": options}


_NAME = r"(?P<name>\w+)"
# transformers ships no templates for these formats, so they are written here.
_CALL_FIELDS = {
    "hermes": {
        "open": "<tool_call>",
        "close": "</tool_call>",
        "content": "json",
        "transform": {"function": "{content}"},
    },
    "llama3_json": _named(rf'\{{"name": "{_NAME}", "parameters": ', r"\}\Z", content="json"),
    "functiongemma": _named(
        f"<start_function_call>call:{_NAME}", "<end_function_call>", **_notation("<escape>")
    ),
    "gemma4": _named(rf"<\|tool_call>call:{_NAME}", "<tool_call|>", **_notation('<|"|>')),
    "qwen3_coder": _named(
        rf"<tool_call>\s<function={_NAME}>",
        "</tool_call>",
        **_pairs(r"<parameter=(?P<key>\w+)>\s(?P<value>.*?)\s</parameter>"),
    ),
    "glm47": _named(
        f"<tool_call>{_NAME}",
        "</tool_call>",
        **_pairs(r"<arg_key>(?P<key>\w+)</arg_key><arg_value>(?P<value>.*?)</arg_value>"),
    ),
    "deepseek_v32": _named(
        rf'<｜DSML｜function_calls>\s<｜DSML｜invoke name="{_NAME}">',
        "</｜DSML｜function_calls>",
        **_pairs(
            r'<｜DSML｜parameter name="(?P<key>\w+)" string="\w+">'
            r"(?P<value>.*?)</｜DSML｜parameter>"
        ),
    ),
    "kimi_k2": _named(
        rf"<\|tool_calls_section_begin\|><\|tool_call_begin\|>functions\.{_NAME}:\d+<\|tool_call_argument_begin\|>",
        "<|tool_call_end|><|tool_calls_section_end|>",
        content="json",
    ),
}


@cache
def _response_template(format: Format, thinking: bool):
    from transformers.utils.chat_parsing.response_templates import load_response_template

    fields = {"answer": {}, "call": {"repeats": True, **_CALL_FIELDS[format.name]}}
    if thinking:
        fields["thought"] = {"open": format.opener.strip(), "close": format.closer.strip()}
    return load_response_template({"fields": fields, "start_anchor": "assistant\n"})


def transformers(work: Workload) -> Driver:
    from transformers.utils.chat_parsing import ResponseParser

    template = _response_template(work.format, bool(work.reasoning))
    parser = ResponseParser(template, prefix=work.prompt, tools=TOOLS)

    def pieces(results):
        for number, event in enumerate(event for events in results for event in events):
            match event:
                case {"type": "region_chunk", "field": "answer"}:
                    yield event["text"], "", []
                case {"type": "region_chunk", "field": "thought"}:
                    yield "", event["text"], []
                case {"type": "region_close", "field": "call", "value": {"function": call}}:
                    yield "", "", [(number, call["name"], json.dumps(call["arguments"]))]

    return Driver(parser.feed, work.texts, lambda: parser.finalize()[1], lambda r: join(pieces(r)))
