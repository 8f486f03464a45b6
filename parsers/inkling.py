"""Inkling: a token names each message's kind. The prompt ends inside the first header.

<|content_thinking|>Too bright.<|end_message|>
<|message_model|>dim<|content_invoke_tool_json|>{"name":"dim","args":{"pct":40}}<|end_message|>
"""

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import ChannelParser, JsonParser


class _InklingBody(JsonParser):
    form = Form(
        '<|content_invoke_tool_json|>{"name":"$name","args":$arguments}',
        sort_keys=True,
        compact=True,
    )
    argument_keys = ("arguments",)


class InklingParser(ChannelParser):
    name = "inkling"
    aliases = ("inkling2",)

    form = Form(
        "$name$body<|end_message|>",
        between="<|message_model|>",
        reasoning="<|content_thinking|>$reasoning<|end_message|><|message_model|>",
        preamble="<|content_text|>$content<|end_message|><|message_model|>",
        answer="<|content_text|>$content<|end_message|>",
    )
    call_start = _InklingBody.call_start
    header_start = (
        "<|message_model|>",
        "<|message_tool|>",
        "<|content_thinking|>",
        "<|content_text|>",
        "<|content_invoke_tool_json|>",
    )
    message_start = ("<|content_thinking|>", "<|content_text|>")
    message_end = ("<|end_message|>", "<|content_model_end_sampling|>")
    body = _InklingBody

    header_field = regex.compile(
        r"(?P<author><\|message_tool\|>[\w.:/@$-]*)"
        r"|<\|message_model\|>|<\|content_(?P<channel>\w+)\|>|(?P<recipient>[\w.:/@$-]+)\Z"
    )
    reasoning_routes = ("thinking",)


class InklingReasoningParser(ReasoningParser):
    name = "inkling"

    framing = InklingParser
