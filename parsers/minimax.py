"""MiniMax M2, with attribute tags, and M3, with nested elements whose every tag has a prefix.

<minimax:tool_call>
<invoke name="dim">
<parameter name="room">den</parameter>
</invoke>
</minimax:tool_call>
"""

from dataclasses import replace

from callsift import Form, ReasoningParser
from callsift.grammars import ElementParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.think import SPACED_THINKING, ThinkParser

_END_OF_TURN = "[e~["
_START_OF_TURN = "]~b]"
_TAG = "]<]minimax[>[<"


class MiniMaxM2Parser(InvokeParser):
    name = "minimax_m2"
    aliases = ("minimax-m2",)

    form = replace(InvokeParser.form, section="\n<minimax:tool_call>\n$calls\n</minimax:tool_call>")
    section_optional = False
    stop_tokens = _END_OF_TURN
    result_starts = (f"{_START_OF_TURN}tool",)


class MiniMaxM3Parser(ElementParser):
    name = "minimax_m3"
    aliases = ("minimax-m3",)

    form = Form(
        f'{_TAG}invoke name="$name">$arguments{_TAG}/invoke>\n',
        section=f"{_TAG}tool_call>\n$calls{_TAG}/tool_call>",
        argument=f"{_TAG}$key>$value{_TAG}/$key>",
    )
    stop_tokens = _END_OF_TURN
    usual_reasoning = "callsift.parsers.minimax:MiniMaxM3ReasoningParser"
    result_starts = MiniMaxM2Parser.result_starts

    sibling_formats = (MiniMaxM2Parser,)
    name_pattern = InvokeParser.name_pattern


class MiniMaxM2ReasoningParser(ThinkParser):
    name = "minimax_m2"
    aliases = ("minimax",)

    form = SPACED_THINKING
    starts_inside = "always"
    turn_tokens = (_START_OF_TURN,)
    stop_tokens = _END_OF_TURN


class MiniMaxM3ReasoningParser(ReasoningParser):
    name = "minimax_m3"
    aliases = ("minimax-m3",)

    form = Form(reasoning="<mm:think>$reasoning</mm:think>")
    turn_tokens = (_START_OF_TURN,)
    stop_tokens = _END_OF_TURN
