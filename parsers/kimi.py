"""Kimi K2, whose header is the call's id, and Kimi K3, whose whole turn is elements.

<|tool_calls_section_begin|><|tool_call_begin|>functions.dim:0<|tool_call_argument_begin|>{...

<|open|>tools<|sep|><|open|>call tool="dim" index="1"<|sep|>
<|open|>argument key="pct" type="number"<|sep|>40<|close|>argument<|sep|><|close|>call<|sep|>...
"""

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import HeaderParser, TagParser
from callsift.parsers.think import ThinkParser

_INDEX = r'(?:index="[0-9]*"\s*)?'


class KimiK2Parser(HeaderParser):
    name = "kimi_k2"

    form = Form(
        "<|tool_call_begin|>functions.$name:$index"
        "<|tool_call_argument_begin|>$arguments<|tool_call_end|>",
        section="<|tool_calls_section_begin|>$calls<|tool_calls_section_end|>",
    )
    section_start = "<|tool_call_section_begin|>"
    section_end = "<|tool_call_section_end|>"
    stop_tokens = "<|im_end|>"
    result_starts = ("<|im_system|>tool",)

    name_pattern = regex.compile(
        r"(?:(?P<id>[0-9]+)|(?:functions\.)?(?P<name>[\w.:/@$-]+?)(?::(?P<id>[0-9]+))?)"
        r"\s*<\|tool_call_argument_begin\|>\s*"
    )

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """The model expects its own header back."""
        return f"functions.{name}:{written or index}"


class KimiK2ReasoningParser(ThinkParser):
    name = "kimi_k2"

    stop_tokens = "<|im_end|>"


class KimiReasoningParser(ReasoningParser):
    name = "kimi"

    form = Form(reasoning="◁think▷$reasoning◁/think▷")


class KimiK3ReasoningParser(ReasoningParser):
    name = "kimi_k3"

    form = Form(
        reasoning="<|open|>think<|sep|>$reasoning<|close|>think<|sep|><|open|>response<|sep|>",
        turn="$content<|close|>response<|sep|>$calls<|close|>message<|sep|>",
    )
    end = ("<|close|>think<|sep|>", "<|open|>response<|sep|>")
    starts_inside = "by_default"
    answer_end = "<|close|>response<|sep|>"
    content_wrappers = (
        "<|open|>response<|sep|>",
        "<|close|>response<|sep|>",
        "<|close|>message<|sep|>",
    )
    stop_tokens = ("<|end_of_msg|>", "<|close|>message<|sep|>")


class KimiK3Parser(TagParser):
    name = "kimi_k3"

    form = Form(
        '<|open|>call tool="$name" index="$number"<|sep|>$arguments<|close|>call<|sep|>',
        section="<|open|>tools<|sep|>$calls<|close|>tools<|sep|>",
        argument='<|open|>argument key="$key" type="$type"<|sep|>$value<|close|>argument<|sep|>',
    )
    reasoning = KimiK3ReasoningParser
    call_start = "<|open|>call "
    key_start = "<|open|>argument "
    result_starts = ('<|open|>message role="tool"',)
    filler = ('<|open|>json type="object"<|sep|>', "<|close|>json<|sep|>")

    name_pattern = regex.compile(rf'{_INDEX}tool="(?P<name>[^"]+)"\s*{_INDEX}')
    key_pattern = regex.compile(
        r'(?:\s*(?:key="(?P<key>[^"]*)"|type="(?:(?P<text>string)|(?P<json>[a-z]+))"))+\s*(?(key)|(?!))'
    )

    def unescape(self, attribute: str) -> str:
        return attribute.replace("&quot;", '"').replace("&amp;", "&")

    def escape(self, text: str) -> str:
        return text.replace("&", "&amp;").replace('"', "&quot;")
