"""Forms that are made up from all the fields, each read back with nothing else stated."""

from random import Random

import pytest

from callsift import Form, Parser, ReasoningParser
from callsift.grammars import (
    ElementParser,
    GemmaParser,
    HeaderParser,
    JsonParser,
    PythonCallParser,
    TagParser,
)
from callsift.testing import check_round_trips
from tests.support import calls_of, tool

TAG_STYLES = (("<{}>", "</{}>"), ("<|{}|>", "<|{}_end|>"), ("[{}]", "[/{}]"))


class FormMaker:
    def __init__(self, random):
        self.pick, self._style = random.choice, random.choice(TAG_STYLES)

    def pair(self, word):
        return [one.format(word.upper() if one[0] == "[" else word) for one in self._style]

    def around(self, word, inside, *, may_stay_open=False):
        (start, end), gap = self.pair(word), self.pick(["", "\n"])
        if may_stay_open and self.pick([True, False]):
            return start + gap + inside
        return start + gap + inside + gap + end

    def header(self):
        """The name, perhaps with a field before it."""
        field = self.pick(["", "$id", "$index", "$number", "$label"])
        before = field and field + self.pair("named")[0]
        return f"{before}$name{self.pair('given')[0]}"

    def call(self):
        """Return a grammar, and the fields for its calls."""
        return self.pick(
            [self._json, self._header, self._tags, self._elements, self._python, self._gemma]
        )()

    def _json(self):
        more = self.pick(["", '"id": "$id", ', '"n": "$index", ', '"server": "$label", '])
        body = "{" + more + '"tool": "$name", "with": $arguments}'
        spacing = self.pick([{}, {"compact": True}, {"indent": 2}])
        if self.pick([True, False]):
            return JsonParser, {"call": self.around("call", body), **spacing}
        listed, between = self.pick([("[$calls]", ", "), ("$calls", "\n"), ("$calls", ";")])
        section = self.around("calls", listed, may_stay_open=True)
        return JsonParser, {"call": body, "section": section, "between": between, **spacing}

    def _header(self):
        return HeaderParser, {"call": self.around("call", self.header() + "$arguments")}

    def _tags(self):
        typed = self.pick(["", ' type="$type"', ' string="$is_string"'])
        gap = self.pick(["", "\n"])
        return TagParser, {
            "call": self.around("call", self.header() + "$arguments"),
            "argument": f'<arg key="$key"{typed}>{gap}$value{gap}</arg>',
            "between_arguments": self.pick(["", "\n"]),
            "string": self.pick(["", "<![CDATA[$value]]>"]) if not gap else "",
            "values": self.pick(["json", "json_strings", "python_scalars", "python"]),
        }

    def _elements(self):
        call = '<use name="$name">$arguments</use>'
        return ElementParser, {"call": call, "argument": "<$key>$value</$key>"}

    def _python(self):
        section = self.around("calls", "[$calls]", may_stay_open=True)
        fields = {"section": section, "between": ", ", "values": "python"}
        return PythonCallParser, {"call": "$name($arguments)", **fields}

    def _gemma(self):
        call = self.around("call", "call:$name$arguments")
        return GemmaParser, {"call": call, "string": "<|q|>$value<|q|>"}

    def tool_format(self):
        grammar, fields = self.call()
        if "section" not in fields:
            in_section = self.around("calls", "$calls", may_stay_open=True)
            fields |= {"section": self.pick(["$calls", in_section])}
            fields |= {"between": self.pick(["", "\n"])}
        form = Form(
            **fields,
            sort_keys=self.pick([False, True, "ignore_case"]),
            answer=self.pick(["$content", self.around("answer", "$content")]),
            preamble=self.pick(["", "$content\n", self.around("note", "$content")]),
            turn=self.pick(["$content$calls", "$content$calls" + self.pair("over")[0]]),
        )
        return type("MadeUp", (grammar,), {"name": "made_up", "form": form})

    def style(self):
        block = self.around("plan", "$reasoning")
        form = Form(
            reasoning=block,
            skipped=self.pick(["", block.replace("$reasoning", "")]),
            prompted=self.pick([None, self.pair("plan")[0]]),
        )
        return self.pick([None, type("Plans", (ReasoningParser,), {"name": "plans", "form": form})])


@pytest.mark.parametrize("seed", range(300))
@pytest.mark.sweep(16)
def test_a_made_up_form_reads_back(seed):
    maker = FormMaker(Random(seed))
    declaration = maker.tool_format()
    print(declaration.__base__.__name__, declaration.form)
    check_round_trips(Parser(declaration, maker.style()), count=6, seed=seed)


def test_a_section_needs_no_closer():
    class Open(HeaderParser):
        form = Form("<call>$name$arguments</call>", section="<calls>$calls")

    message = Parser(Open).parse("<calls><call>a{}</call><call>b{}</call>\nDone.")
    assert (message.content, message.problems) == ("\nDone.", [])
    assert calls_of(message) == [("a", {}), ("b", {})]
    (problem,) = Parser(Open).parse("<call>a{}</call>").problems
    assert problem.message == "the section's opener is missing"


@pytest.mark.parametrize("label", ["home", "tool-python", "My Server"])
def test_a_label_is_dropped_whatever_it_says(label):
    class Labelled(HeaderParser):
        form = Form("<call><at>$label</at>$name$arguments</call>")

    trace = Parser(Labelled).trace(f"<call><at>{label}</at>ping{{}}</call>", tools=[tool("ping")])
    assert (calls_of(trace.message), trace.is_exact) == ([("ping", {})], " " not in label)
