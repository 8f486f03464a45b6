"""The check of a release of vLLM that the adapter is not tested with."""

import pkgutil

from callsift.servers._hosts.versions import (
    SAMPLE_OUTPUT,
    SAMPLE_TOOLS,
    check_overrides,
    expect,
)


def self_test() -> None:
    """Import all of the adapter, compare its methods with vLLM's, and serve one forced call."""
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.parser.abstract_parser import Parser
    from vllm.reasoning import ReasoningParser
    from vllm.tool_parsers import ToolParser

    from callsift.servers.vllm import _auto  # noqa: F401
    from callsift.servers.vllm._halves import ReasoningHalf, ToolHalf
    from callsift.servers.vllm._unified import UnifiedParser

    for adapter, base in (
        (UnifiedParser, Parser),
        (ToolHalf, ToolParser),
        (ReasoningHalf, ReasoningParser),
    ):
        check_overrides(adapter, base)

    class Sample(UnifiedParser):
        tool_name, reasoning_name = "hermes", "qwen3"

    messages = [{"role": "user", "content": "Hi"}]
    request = ChatCompletionRequest(messages=messages, tools=SAMPLE_TOOLS, tool_choice="required")
    request = Sample(None).adjust_request(request)
    if (tag := request.structured_outputs.structural_tag) is not None:
        pkgutil.resolve_name("xgrammar:Grammar").from_structural_tag(tag)
        expect("the start of the grammar", request.resolve_reasoning_ended(None, []), True)
    reasoning, _, calls = Sample(None).parse(SAMPLE_OUTPUT, request, True)
    expect("the reply", (reasoning, [call.name for call in calls]), ("Hm", ["ping"]))
    delta = Sample(None).parse_delta(SAMPLE_OUTPUT, [], request, finished=True)
    expect("the streamed call", delta and delta.tool_calls[0].function.name, "ping")
