"""Hunyuan-A13B, and Hy3 and Hy4, whose tags carry a suffix that differs between vocabularies.

<tool_calls>[{"name": "dim", "arguments": {"pct": 40}}]</tool_calls>

<tool_calls><tool_call>dim<tool_sep><arg_key>pct</arg_key><arg_value>40</arg_value></tool_call>...
"""

from collections.abc import Mapping
from functools import cached_property

import regex

from callsift.grammars import JsonParser
from callsift.parsers.glm import Glm47Parser
from callsift.parsers.think import ThinkParser

_SUFFIXED = regex.compile(r"<(?:think|tool_calls)(:[A-Za-z0-9_]+)>")


class _SuffixedTags:
    """Accepts each tag plain, with the released suffix, and with the vocabulary's."""

    vocab: Mapping[str, int]

    def spellings(self, marker: str) -> tuple[str, ...]:
        if marker.endswith("｜>"):
            return tuple(f"{marker[:-2]}{suffix}｜>" for suffix in self._suffixes)
        if marker.endswith(">"):
            return tuple(f"{marker[:-1]}{suffix}>" for suffix in self._suffixes)
        return (marker,)

    @cached_property
    def _suffixes(self) -> set[str]:
        tags = (token for token in self.vocab if token.startswith("<t"))
        return {
            "",
            ":opensource",
            *(found[1] for tag in tags if (found := _SUFFIXED.fullmatch(tag))),
        }


class HunyuanA13BParser(JsonParser):
    name = "hunyuan_a13b"

    call_start = "<tool_calls>"
    call_end = "</tool_calls>"
    stop_tokens = "<|eos|>"


class Hy4Parser(_SuffixedTags, Glm47Parser):
    name = "hy_v4"

    section_start = "<tool_calls>"
    section_end = "</tool_calls>"
    stop_tokens = "<｜hy_eos｜>"

    key_pattern = regex.compile(r"\s*+(?P<key>[^\n]*\S)\s*+</arg_key(?::[A-Za-z0-9_]+)?>\s*")


class Hy3Parser(Hy4Parser):
    name = "hy_v3"
    aliases = ("hunyuan",)

    name_end = "<tool_sep>"


class HunyuanA13BReasoningParser(ThinkParser):
    name = "hunyuan_a13b"

    content_wrappers = ("<answer>", "</answer>")
    reads_calls = False


class Hy3ReasoningParser(_SuffixedTags, ThinkParser):
    name = "hy_v3"
    aliases = ("hunyuan",)


class Hy4ReasoningParser(Hy3ReasoningParser):
    name = "hy_v4"

    starts_inside = "by_default"
