"""SGLang's plugin: every parser as `callsift_<name>`."""

from callsift.servers._hosts.names import PREFIX, offered_names
from callsift.servers.sglang._self_test import check_sglang

__all__ = ["register"]


def register() -> None:
    """Add the names to SGLang's tables. Nothing is loaded or changed until one is chosen."""
    try:
        from sglang.srt.function_call.function_call_parser import FunctionCallParser
        from sglang.srt.parser.reasoning_parser import ReasoningParser

        from callsift.servers.sglang._hooks import register_hooks
        from callsift.servers.sglang._reasoning import ReasoningDetector
        from callsift.servers.sglang._tools import ToolDetector
    except ImportError:
        check_sglang()
        raise
    checked = {"check_release": staticmethod(check_sglang)}
    for name in offered_names("tool"):
        detector = type(PREFIX + name, (ToolDetector,), {"name": name, **checked})
        FunctionCallParser.ToolCallParserEnum[PREFIX + name] = detector
    for name in offered_names("reasoning"):
        detector = type(PREFIX + name, (ReasoningDetector,), {"name": name, **checked})
        ReasoningParser.DetectorMap[(PREFIX + name).lower()] = detector
    register_hooks(check_sglang)
