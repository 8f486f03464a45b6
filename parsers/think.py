"""Reasoning between `<think>` and `</think>`, which most families share."""

from callsift import Form, ReasoningParser

SPACED_THINKING = Form(reasoning="<think>\n$reasoning\n</think>\n\n")
PROMPTED_THINKING = Form(reasoning="<think>$reasoning</think>", prompted="<think>")
"""For a family that does not think by default, and whose prompt opens the block when it does."""


class ThinkParser(ReasoningParser):
    """The model or its prompt opens the block."""

    form = Form(reasoning="<think>$reasoning</think>")


class OpenThinkParser(ThinkParser):
    """The family's prompts open the block, unless thinking is switched off."""

    starts_inside = "by_default"


class Qwen4ReasoningParser(OpenThinkParser):
    name = "qwen4"

    form = SPACED_THINKING
    opens = "once"
    reads_calls = False


class NemotronReasoningParser(OpenThinkParser):
    name = "nemotron_v3"
    aliases = ("nemotron_3", "granite_thinking_parser")

    form = Form(reasoning="<think>\n$reasoning\n</think>\n")
