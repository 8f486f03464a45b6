"""Cohere's Command. In R7B, A and A Plus, ids are counters, and the answer is wrapped.

<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "dim", "parameters": {}}]<|END_ACTION|>
"""

from dataclasses import replace

from callsift import Form, ReasoningParser
from callsift.grammars import JsonParser


class Command3Parser(JsonParser):
    name = "cohere_command3"

    form = Form(
        '    {"tool_call_id": "$index", "tool_name": "$name", "parameters": $arguments}',
        section="<|START_ACTION|>[\n$calls\n]<|END_ACTION|>",
        between=",\n",
        answer="<|START_RESPONSE|>$content<|END_RESPONSE|>",
    )
    stop_tokens = "<|END_OF_TURN_TOKEN|>"
    usual_reasoning = "callsift.parsers.cohere:Command3ReasoningParser"
    result_starts = ("<|START_TOOL_RESULT|>",)
    inline_tags = ("<co>", "<co: ", "</co>", "</co: ")  # citations: <co>Paris</co: 0:[1]>

    def make_id(self, name: str, index: int, written: str | None) -> str:
        return written if written and written.isdecimal() else str(index)


class Command4Parser(Command3Parser):
    name = "cohere_command4"

    form = replace(Command3Parser.form, answer="<|START_TEXT|>$content<|END_TEXT|>")


class CommandRParser(JsonParser):
    """Command R and R+, whose opener is a word and a fence."""

    name = "cohere_command_r"
    aliases = ("command_r_plus",)

    form = Form(
        '{\n        "tool_name": "$name",\n        "parameters": $arguments\n    }',
        section="Action:\n```json\n[\n    $calls\n]```",
        between=",\n    ",
        indent=4,
        preamble="$content\n",
    )
    call_start = "Action: ```json"
    opener_is_a_word = True
    stop_tokens = Command3Parser.stop_tokens


class Command3ReasoningParser(ReasoningParser):
    name = "cohere_command3"

    form = Form(
        reasoning="<|START_THINKING|>$reasoning<|END_THINKING|>", answer=Command3Parser.form.answer
    )
    stop_tokens = Command3Parser.stop_tokens
    inline_tags = Command3Parser.inline_tags


class Command4ReasoningParser(Command3ReasoningParser):
    name = "cohere_command4"

    form = replace(Command3ReasoningParser.form, answer=Command4Parser.form.answer)
    starts_inside = "by_default"
