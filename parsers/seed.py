"""Seed-OSS: Qwen's tags in its own wrapper, with no newlines around values."""

from dataclasses import replace

from callsift import Form, ReasoningParser
from callsift.parsers.qwen import Qwen3CoderParser


class SeedOssParser(Qwen3CoderParser):
    name = "seed_oss"

    form = replace(
        Qwen3CoderParser.form,
        call="<seed:tool_call>\n<function=$name>\n$arguments</function>\n</seed:tool_call>",
        argument="<parameter=$key>$value</parameter>\n",
        values="python",
    )
    stop_tokens = "<seed:eos>"
    usual_reasoning = "callsift.parsers.seed:SeedOssReasoningParser"
    result_starts = ("<seed:bos>tool",)


class SeedOssReasoningParser(ReasoningParser):
    name = "seed_oss"

    form = Form(reasoning="<seed:think>$reasoning</seed:think>\n")
    turn_tokens = ("<seed:bos>",)
    stop_tokens = "<seed:eos>"
