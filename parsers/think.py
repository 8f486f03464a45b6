"""Reasoning between `<think>` and `</think>`, which most families share."""

from callsift import ReasoningParser


class ThinkParser(ReasoningParser):
    """The model or its prompt opens the block."""

    start = "<think>"
    end = "</think>"


class OpenThinkParser(ThinkParser):
    """The family's prompts open the block, unless thinking is switched off."""

    starts_inside = "by_default"


class Qwen4ReasoningParser(OpenThinkParser):
    name = "qwen4"

    opens = "once"
    reads_calls = False


class NemotronReasoningParser(OpenThinkParser):
    name = "nemotron_v3"
    aliases = ("nemotron_3", "granite_thinking_parser")
