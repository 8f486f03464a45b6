"""The verdict of a trace, against the format's decoding grammar, on outputs with one mutation.

Each disagreement must have one of the reasons here, which docs/training.md lists.
"""

import re
from contextlib import suppress
from random import Random

import pytest

from callsift.testing._round_trips import markers_of, reasons
from callsift.testing._walks import Walker
from tests.mutations import TOOLS, mutated, sample_message
from tests.samples import FORMATS
from tests.support import load
from tests.writing.test_round_trips import STYLES

_SPACE_IN_A_LITERAL = re.compile(r"\s*([][{}(),:;=])\s*")
_MAY_BE_TEXT = {"text_after_calls", "marker_in_text", "call_in_reasoning", "unclosed_reasoning"}
_BROKEN = {"malformed_call", "truncated_call"}
_UNMARKED = {"llama3_json", "llama4_json", "phi4_mini_json", "pythonic", "xlam"}
_UNMARKED |= {"cohere_command_r", "functionary_v32"}


def is_respaced(text, original):
    return len({_SPACE_IN_A_LITERAL.sub(r"\1", one).strip() for one in (text, original)}) == 1


def why_the_grammar_refuses(parser, text, original, trace):
    values = [v for one in trace.attempts for v in one.arguments.values() if isinstance(v, str)]
    if any(marker in value for value in values for marker in markers_of(parser)):
        return "a value may hold the format's tags"
    has_remains = any(bracket in (trace.message.content or "") for bracket in "{(")
    if prompted := parser.tool_format.form.prompted:
        lacks_wrapper = not trace.spans or trace.spans[0].kind == "content"
        if lacks_wrapper or text == prompted + original:
            return "wrappers are no part of a call, nor is the prompt's opener if it comes again"
    if all(text[slice(*one.chars)] in original for one in trace.attempts) and not has_remains:
        return "wrappers, stop tokens and blank text are no part of a call"
    with suppress(ValueError):
        if is_respaced(text, original) or is_respaced(text, parser.write(trace.message)):
            return "JSON's whitespace is free"
    return None


def why_the_grammar_accepts(parser, text, original, trace):
    codes = {deviation.code for deviation in trace.deviations}
    if codes <= _MAY_BE_TEXT | {"repeated_reasoning"}:
        return "the grammar leaves text and reasoning free"
    if "other_format" in codes or (codes & _BROKEN and parser.tool_format.name in _UNMARKED):
        return "the grammar takes what lacks an opener for text"
    if re.sub(r"[\s;]", "", text) == re.sub(r"[\s;]", "", original):
        return "the grammar allows what relatives write between markers"
    if text.lower() == original.lower():
        return "the grammar allows both JSON's and Python's words"
    if codes == {"wrong_notation"} and "<![CDATA[" in parser.write(trace.message):
        return "the grammar allows a raw string that the template would wrap"
    return None


@pytest.mark.parametrize("name", FORMATS)
def test_each_disagreement_has_its_reason(name):
    parser, random, agreed = load(name, STYLES.get(name)), Random(0), set()
    for thinking in {False, reasons(parser)}:
        tag = parser.structural_tag(TOOLS, "auto", True, True, thinking)
        grammar = Walker(tag, (), is_harsh=False)
        for _ in range(150):
            original = parser.write(sample_message(random, thinking))
            text = mutated(original, random, markers_of(parser))
            trace = parser.trace(text, tools=TOOLS, thinking=thinking)
            if trace.is_exact == grammar.accepts(text):
                agreed.add(trace.is_exact)
            else:
                why = why_the_grammar_refuses if trace.is_exact else why_the_grammar_accepts
                assert why(parser, text, original, trace), (text, trace.deviations)
    assert agreed == {False, True}
