"""MiniMax M2, with attribute tags, and M3, with nested elements whose every tag has a prefix.

<minimax:tool_call>
<invoke name="dim">
<parameter name="room">den</parameter>
</invoke>
</minimax:tool_call>
"""

from callsift import ReasoningParser
from callsift.grammars import ElementParser
from callsift.parsers.invoke import InvokeParser
from callsift.parsers.think import ThinkParser

_END_OF_TURN = "[e~["
_START_OF_TURN = "]~b]"
_TAG = "]<]minimax[>[<"


class MiniMaxM2Parser(InvokeParser):
    name = "minimax_m2"
    aliases = ("minimax-m2",)

    section_start = "<minimax:tool_call>"
    section_end = "</minimax:tool_call>"
    section_optional = False
    stop_tokens = _END_OF_TURN


class MiniMaxM3Parser(ElementParser):
    name = "minimax_m3"
    aliases = ("minimax-m3",)

    section_start = _TAG + "tool_call>"
    section_end = _TAG + "/tool_call>"
    call_start = _TAG + "invoke "
    call_end = _TAG + "/invoke>"
    element_start = _TAG
    element_close = _TAG + "/"
    stop_tokens = _END_OF_TURN

    sibling_formats = (MiniMaxM2Parser,)
    name_pattern = InvokeParser.name_pattern


class MiniMaxM2ReasoningParser(ThinkParser):
    name = "minimax_m2"
    aliases = ("minimax",)

    starts_inside = "always"
    turn_tokens = (_START_OF_TURN,)
    stop_tokens = _END_OF_TURN


class MiniMaxM3ReasoningParser(ReasoningParser):
    name = "minimax_m3"
    aliases = ("minimax-m3",)

    start = "<mm:think>"
    end = "</mm:think>"
    turn_tokens = (_START_OF_TURN,)
    stop_tokens = _END_OF_TURN
