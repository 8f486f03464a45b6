"""Apriel's reasoning, which the prompt opens with a sentence."""

from callsift import Form, ReasoningParser


class AprielReasoningParser(ReasoningParser):
    name = "apriel"

    form = Form(reasoning="Here are my reasoning steps:\n$reasoning\n[BEGIN FINAL RESPONSE]\n")
    starts_inside = "by_default"
    stop_tokens = "<|end|>"
