"""Muse: each message names its recipient. The prompt ends inside the first header.

 to=self<|message|>Too bright.<|eom|><|start|>assistant to=dim<|message|><atem:function_calls>
<atem:invoke name="dim">...
"""

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import ChannelParser
from callsift.parsers.invoke import InvokeParser

_NEXT_MESSAGE = "<|eom|><|start|>assistant"


class MuseBody(InvokeParser):
    form = Form(
        '<atem:invoke name="$name">\n$arguments</atem:invoke>',
        section="<atem:function_calls>\n$calls\n</atem:function_calls>",
        argument='<atem:parameter name="$key">$value</atem:parameter>\n',
    )


class MuseParser(ChannelParser):
    name = "muse"
    aliases = ("muse_glimmer",)

    form = Form(
        " to=$name<|message|>$body",
        between=_NEXT_MESSAGE,
        reasoning=" to=self<|message|>$reasoning" + _NEXT_MESSAGE,
        preamble=" to=commentary<|message|>$content" + _NEXT_MESSAGE,
        answer=" to=user<|message|>$content",
    )
    header_start = ("<|start|>", "to=", "<|message|>")
    message_start = "<|message|>"
    message_end = ("<|eom|>", "<|eot|>")
    body = MuseBody

    header_field = regex.compile(
        r"<\|start\|>(?P<author>tool(?: [\w.-]+)?)"
        r"|to=(?P<recipient>[^\s<]+)|<\|start\|>|<\|message\|>|assistant"
    )
    reasoning_routes = ("self",)
    plain_recipients = ("user", "commentary")
    unheard_recipients = ("developer",)


class MuseSparkParser(MuseParser):
    name = "musespark"

    default_recipient = "self"


class MuseReasoningParser(ReasoningParser):
    name = "muse"
    aliases = ("muse_glimmer",)

    framing = MuseParser


class MuseSparkReasoningParser(ReasoningParser):
    name = "musespark"

    framing = MuseSparkParser
