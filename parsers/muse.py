"""Muse: each message names its recipient. The prompt ends inside the first header.

 to=self<|message|>Too bright.<|eom|><|start|>assistant to=dim<|message|><atem:function_calls>
<atem:invoke name="dim">...
"""

import regex

from callsift import ReasoningParser
from callsift.grammars import ChannelParser
from callsift.parsers.invoke import InvokeParser


class _MuseBody(InvokeParser):
    section_start = "<atem:function_calls>"
    section_end = "</atem:function_calls>"
    call_start = "<atem:invoke "
    call_end = "</atem:invoke>"
    key_start = "<atem:parameter "
    value_end = "</atem:parameter>"


class MuseParser(ChannelParser):
    name = "muse"
    aliases = ("muse_glimmer",)

    header_start = ("<|start|>", "to=", "<|message|>")
    message_start = "<|message|>"
    message_end = ("<|eom|>", "<|eot|>")
    body = _MuseBody

    header_field = regex.compile(r"to=(?P<recipient>[^\s<]+)|<\|start\|>|<\|message\|>|assistant")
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
