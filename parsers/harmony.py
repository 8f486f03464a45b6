"""gpt-oss, and Beam, which takes its framing. The prompt ends inside the first header.

<|channel|>analysis<|message|>Too bright.<|end|>
<|start|>assistant<|channel|>commentary to=functions.dim <|constrain|>json<|message|>{"pct": 40}
"""

from dataclasses import replace

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import ChannelParser, HeaderParser
from callsift.parsers.invoke import InvokeParser

_MESSAGE_END = ("<|end|>", "<|call|>", "<|return|>")
_NEXT_MESSAGE = "<|end|><|start|>assistant"


class StrippedHarmony(HeaderParser):
    """What is left of a call where a server has dropped the special tokens."""

    form = Form("commentary to=functions.$name json$arguments")
    other_forms = (
        Form("commentary to=functions.$name$arguments"),
        Form("analysis to=functions.$name code$arguments"),
    )
    call_start = (
        *(
            f"{role}{channel} to=functions."
            for role in ("", "assistant", "assistant ")
            for channel in ("commentary", "analysis")
        ),
        "analysis",  # with which a reply begins that has reasoning before its call
    )
    opener_is_a_word = True

    name_pattern = regex.compile(r"(?P<name>[\w./@$-]+)(?: +(?:json|code))?\s*")


class _JsonBody(HeaderParser):
    form = Form("$arguments")
    call_end = _MESSAGE_END
    closer_optional = True  # it is also the stop token
    sibling_formats = (StrippedHarmony,)


class _BeamBody(InvokeParser):
    form = Form("$arguments", argument='<rfl:parameter name="$key">\n$value\n</rfl:parameter>\n')
    call_end = _MESSAGE_END
    closer_optional = True


class HarmonyParser(ChannelParser):
    name = "openai"
    aliases = ("gpt-oss",)

    form = Form(
        " to=functions.$name<|channel|>commentary json<|message|>$body",
        between=_NEXT_MESSAGE,
        reasoning="<|channel|>analysis<|message|>$reasoning" + _NEXT_MESSAGE,
        preamble="<|channel|>commentary<|message|>$content" + _NEXT_MESSAGE,
        answer="<|channel|>final<|message|>$content",
    )
    # The template puts the recipient first. The model mostly puts it after the channel.
    other_forms = (
        replace(
            form, call="<|channel|>commentary to=functions.$name <|constrain|>json<|message|>$body"
        ),
    )
    header_start = ("<|start|>", "<|channel|>")
    header_lead = "to="
    message_start = "<|message|>"
    message_end = _MESSAGE_END
    body = _JsonBody

    header_field = regex.compile(
        r"<\|start\|>(?!assistant)(?P<author>[\w.-]+)(?= to=assistant|<\|channel\|>)"
        r"|<\|channel\|> *(?P<channel>analysis|commentary|final)?|to=(?P<recipient>[^\s<{]+)"
        r"|<\|start\|>|<\|constrain\|>|<\|message\|>|assistant|(?:json|code|xml|commentary)\b"
    )
    reasoning_routes = ("analysis",)
    plain_recipients = ("assistant", "user", "all")
    tool_prefix = "functions."


class BeamParser(HarmonyParser):
    name = "beam"

    form = replace(
        HarmonyParser.form, call=" to=$name<|channel|>analysis <|constrain|>xml<|message|>$body"
    )
    body = _BeamBody
    tool_prefix = ()


class HarmonyReasoningParser(ReasoningParser):
    name = "openai_gptoss"
    aliases = ("gpt-oss",)

    framing = HarmonyParser


class BeamReasoningParser(ReasoningParser):
    name = "beam"

    framing = BeamParser
