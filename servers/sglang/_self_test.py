"""The check of a release of SGLang that the adapter is not tested with."""

import pkgutil

from callsift.servers._hosts.versions import (
    SAMPLE_OUTPUT,
    SAMPLE_TOOLS,
    check_host,
    check_overrides,
    expect,
)


def check_sglang() -> None:
    check_host("sglang", _self_test)


def _self_test() -> None:
    """Import all of the adapter, compare its methods with SGLang's, and serve one forced call."""
    from sglang.srt.entrypoints.openai.protocol import Tool
    from sglang.srt.function_call.base_format_detector import BaseFormatDetector
    from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector
    from sglang.srt.sampling.sampling_params import (  # noqa: F401
        set_request_reasoning_end_token_ids,
        set_request_reasoning_in_grammar,
        set_request_reasoning_open,
    )

    from callsift.servers.sglang._hooks import HOOKS
    from callsift.servers.sglang._reasoning import ReasoningDetector
    from callsift.servers.sglang._tools import ToolDetector

    for target in HOOKS:
        pkgutil.resolve_name(target)
    check_overrides(ToolDetector, BaseFormatDetector)
    check_overrides(ReasoningDetector, BaseReasoningFormatDetector)
    tools = [Tool(**tool) for tool in SAMPLE_TOOLS]
    first = type("First", (ReasoningDetector,), {"name": "qwen3"})().detect_and_parse(SAMPLE_OUTPUT)
    second = type("Second", (ToolDetector,), {"name": "hermes"})()
    second.get_structural_tag(tools, "required")
    calls = second.detect_and_parse(first.normal_text, tools).calls
    expect("the reply", (first.reasoning_text, [call.name for call in calls]), ("Hm", ["ping"]))
