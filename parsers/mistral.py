"""Mistral, in the forms of tokenizers v3, v11 and v13.

[TOOL_CALLS][{"name": "dim", "arguments": {"pct": 40}, "id": "a1B2c3D4e"}]
[TOOL_CALLS]dim[CALL_ID]a1B2c3D4e[ARGS]{"pct": 40}
[TOOL_CALLS]dim[ARGS]{"pct": 40}
"""

import os

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import HeaderParser

_OBJECT = '{"name": "$name", "arguments": $arguments, "id": "$id"}'
_ID_ALPHABET = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"


class MistralParser(HeaderParser):
    name = "mistral"

    form = Form("[TOOL_CALLS]$name[ARGS]$arguments")
    other_forms = (
        Form("[TOOL_CALLS]$name[CALL_ID]$id[ARGS]$arguments"),
        Form(_OBJECT, section="[TOOL_CALLS][$calls]", between=", "),
        Form(_OBJECT, section="[TOOL_CALLS] [$calls]", between=", "),  # with SentencePiece
    )
    header_tokens = "[CALL_ID]"
    bare_start = ("[{", "[ ", "[\n")  # under a forced tool choice
    accepts_objects = True
    stop_tokens = "</s>"
    usual_reasoning = "callsift.parsers.mistral:MistralReasoningParser"
    usual_tokens = ("[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]")
    result_starts = ("[TOOL_RESULTS]",)

    name_pattern = regex.compile(
        r"(?P<name>[\w.:/@$-]+)\s*(?:\[CALL_ID\]\s*(?P<id>[A-Za-z0-9_-]*)\s*)?(?:\[ARGS\]\s*)?"
    )

    def make_id(self, name: str, index: int, written: str | None) -> str:
        """The model takes back only nine letters and digits."""
        if written and len(written) == 9 and written.isascii() and written.isalnum():
            return written
        return "".join(_ID_ALPHABET[byte % len(_ID_ALPHABET)] for byte in os.urandom(9))


class MistralReasoningParser(ReasoningParser):
    name = "mistral"

    form = Form(reasoning="[THINK]$reasoning[/THINK]")
    start = "<think>"
    end = "</think>"
    paired = True
    turn_tokens = ("[INST]", "[/INST]")
    stop_tokens = "</s>"
