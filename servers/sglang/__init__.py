"""SGLang's plugin: every parser as `callsift_<name>`."""

from callsift.servers._hosts import PREFIX, check_version, offered_names

__all__ = ["register"]


def register() -> None:
    """Add the names to SGLang's tables. Nothing is loaded until one is chosen."""
    try:
        from sglang.srt.function_call.function_call_parser import FunctionCallParser
        from sglang.srt.parser.reasoning_parser import ReasoningParser

        from callsift.servers.sglang._detectors import ReasoningDetector, ToolDetector
    except ImportError:
        check_version("sglang", "1.0")
        raise
    for name in offered_names("tool"):
        detector = type(PREFIX + name, (ToolDetector,), {"name": name})
        FunctionCallParser.ToolCallParserEnum[PREFIX + name] = detector
    for name in offered_names("reasoning"):
        detector = type(PREFIX + name, (ReasoningDetector,), {"name": name})
        ReasoningParser.DetectorMap[(PREFIX + name).lower()] = detector
