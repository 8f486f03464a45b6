"""FunctionGemma and Gemma 4.

<start_function_call>call:dim{pct:40,room:<escape>den<escape>}<end_function_call>

<|channel>thought
Too bright.<channel|><|tool_call>call:dim{pct:40,room:<|"|>den<|"|>}<tool_call|>
"""

import regex

from callsift import Form, ReasoningParser
from callsift.grammars import GemmaParser


class FunctionGemmaParser(GemmaParser):
    name = "functiongemma"

    form = Form(
        "<start_function_call>call:$name$arguments<end_function_call>",
        string="<escape>$value<escape>",
        sort_keys="ignore_case",
    )
    call_start = "<start_function_call>"
    call_end = "<end_function_call>"
    string_delimiter = "<escape>"
    stop_tokens = ("<start_function_response>", "<end_of_turn>", "<eos>")
    usual_tokens = ("<start_function_call>", "<end_function_call>", "<escape>")
    result_starts = ("<start_function_response>", "<|tool_response>")
    turn_tokens = ("<start_of_turn>", "<|turn>")
    sibling_formats = (f"{__name__}:Gemma4Parser",)

    name_lead = ("call:", "call: ")
    name_pattern = regex.compile(r"(?:call)?: *(?P<name>[\w.:/@$-]+)\s*")


class Gemma4Parser(FunctionGemmaParser):
    name = "gemma4"

    form = Form(
        "<|tool_call>call:$name$arguments<tool_call|>",
        string='<|"|>$value<|"|>',
        sort_keys="ignore_case",
        turn="$calls$content",
    )
    stop_tokens = ("<|tool_response>", "<turn|>", "<eos>")
    usual_reasoning = "callsift.parsers.gemma:Gemma4ReasoningParser"
    usual_tokens = ("<|tool_call>", "<tool_call|>", "<|channel>", "<channel|>")
    sibling_formats = (FunctionGemmaParser,)


class Gemma4ReasoningParser(ReasoningParser):
    name = "gemma4"

    form = Form(reasoning="<|channel>thought\n$reasoning\n<channel|>")
    start = ("<|channel>thought", "<|channel>")
    reasons_unasked = False
    opens = "anywhere"
    stop_tokens = Gemma4Parser.stop_tokens


class MedGemmaReasoningParser(ReasoningParser):
    name = "medgemma"

    form = Form(reasoning="<unused94>thought\n$reasoning<unused95>")
    stop_tokens = "<end_of_turn>"
