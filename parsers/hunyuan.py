"""Hunyuan-A13B, and Hy3 and Hy4, whose tags carry a suffix that differs between vocabularies.

<tool_calls>[{"name": "dim", "arguments": {"pct": 40}}]</tool_calls>

<tool_calls><tool_call>dim<tool_sep><arg_key>pct</arg_key><arg_value>40</arg_value></tool_call>...
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import regex

from callsift import Form
from callsift.grammars import JsonParser
from callsift.parsers.glm import Glm47Parser
from callsift.parsers.think import PROMPTED_THINKING, ThinkParser

_SUFFIXED = regex.compile(r"<(?:think|tool_calls)(:[A-Za-z0-9_]+)?>")


class _SuffixedTags:
    """Writes each tag with the vocabulary's suffix. Also accepts the released one, and none."""

    vocab: Mapping[str, int]

    def spellings(self, marker: str) -> tuple[str, ...]:
        if marker.endswith("｜>"):
            return tuple(f"{marker[:-2]}{suffix}｜>" for suffix in self._suffixes)
        if marker.endswith(">"):
            return tuple(f"{marker[:-1]}{suffix}>" for suffix in self._suffixes)
        return (marker,)

    @cached_property
    def _suffixes(self) -> tuple[str, ...]:
        tags = sorted(token for token in self.vocab if token.startswith("<t"))
        own = [found[1] or "" for tag in tags if (found := _SUFFIXED.fullmatch(tag))]
        return tuple(dict.fromkeys([*own, ":opensource", ""]))


class HunyuanA13BParser(JsonParser):
    name = "hunyuan_a13b"

    form = Form(
        '{"name": "$name", "arguments": $arguments}',
        section="<tool_calls>[$calls]</tool_calls>",
        between=", ",
    )
    stop_tokens = "<|eos|>"


class Hy4Parser(_SuffixedTags, Glm47Parser):
    name = "hy_v4"

    form = Form(
        "<tool_call>$name\n$arguments</tool_call>",
        section="<tool_calls>\n$calls\n</tool_calls>",
        between="\n",
        argument="<arg_key>$key</arg_key>\n<arg_value>$value</arg_value>\n",
    )
    stop_tokens = "<｜hy_eos｜>"
    usual_reasoning = "callsift.parsers.hunyuan:Hy3ReasoningParser"
    result_starts = ("<tool_responses>",)

    key_pattern = regex.compile(r"\s*+(?P<key>[^\n]*\S)\s*+</arg_key(?::[A-Za-z0-9_]+)?>\s*")


class Hy3Parser(Hy4Parser):
    name = "hy_v3"
    aliases = ("hunyuan",)

    form = replace(Hy4Parser.form, call="<tool_call>$name<tool_sep>\n$arguments</tool_call>")


class HunyuanA13BReasoningParser(ThinkParser):
    name = "hunyuan_a13b"

    form = Form(
        reasoning="<think>\n$reasoning\n</think>\n", turn="<answer>\n$content$calls\n</answer>"
    )
    content_wrappers = ("<answer>", "</answer>")
    reads_calls = False


class Hy3ReasoningParser(_SuffixedTags, ThinkParser):
    name = "hy_v3"
    aliases = ("hunyuan",)

    form = PROMPTED_THINKING


class Hy4ReasoningParser(Hy3ReasoningParser):
    name = "hy_v4"

    starts_inside = "by_default"
