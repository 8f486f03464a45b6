"""Seed-OSS: Qwen's tags in its own wrapper, with no newlines around values."""

from callsift import ReasoningParser
from callsift.parsers.qwen import Qwen3CoderParser


class SeedOssParser(Qwen3CoderParser):
    name = "seed_oss"

    section_start = "<seed:tool_call>"
    section_end = "</seed:tool_call>"
    newline_padding = False
    stop_tokens = "<seed:eos>"


class SeedOssReasoningParser(ReasoningParser):
    name = "seed_oss"

    start = "<seed:think>"
    end = "</seed:think>"
    turn_tokens = ("<seed:bos>",)
    stop_tokens = "<seed:eos>"
