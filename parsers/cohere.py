"""Cohere Command R7B, A and A Plus. Ids are counters, and the answer is wrapped.

<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "dim", "parameters": {}}]<|END_ACTION|>
"""

from callsift import ReasoningParser
from callsift.grammars import JsonParser


class Command3Parser(JsonParser):
    name = "cohere_command3"

    call_start = "<|START_ACTION|>"
    call_end = "<|END_ACTION|>"
    content_wrappers = ("<|START_RESPONSE|>", "<|END_RESPONSE|>")
    stop_tokens = "<|END_OF_TURN_TOKEN|>"

    name_keys = ("tool_name",)
    id_keys = ("tool_call_id",)

    def make_id(self, name: str, index: int, written: str | None) -> str:
        return written if written and written.isdecimal() else str(index)


class Command4Parser(Command3Parser):
    name = "cohere_command4"

    content_wrappers = ("<|START_TEXT|>", "<|END_TEXT|>")


class Command3ReasoningParser(ReasoningParser):
    name = "cohere_command3"

    start = "<|START_THINKING|>"
    end = "<|END_THINKING|>"
    content_wrappers = Command3Parser.content_wrappers
    stop_tokens = Command3Parser.stop_tokens


class Command4ReasoningParser(Command3ReasoningParser):
    name = "cohere_command4"

    starts_inside = "by_default"
    content_wrappers = Command4Parser.content_wrappers
