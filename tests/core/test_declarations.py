import re

import pytest

import callsift
from callsift import Parser, ReasoningParser, ToolParser, Vocab
from callsift.grammars import JsonParser, TagParser
from callsift.parsers.harmony import HarmonyParser
from callsift.parsers.hermes import HermesParser
from tests.support import calls_of, load


@pytest.mark.parametrize(
    ("base", "attributes", "named"),
    [
        (HermesParser, {"call_start": ""}, "call_start"),
        (HermesParser, {"call_start": None}, "call_start"),
        (HermesParser, {"call_end": 3}, "call_end"),
        (HermesParser, {"call_strat": "<a>"}, "call_strat"),
        (HermesParser, {"name": "two words"}, "name"),
        (HermesParser, {"name": ""}, "name"),
        (HermesParser, {"aliases": "abc"}, "aliases"),
        (HermesParser, {"required_tokens": "<a>"}, "required_tokens"),
        (HermesParser, {"name_pattern": "(?P<name>.*)"}, "name_pattern"),
        (HermesParser, {"name_pattern": re.compile(".*")}, "name_pattern"),
        (TagParser, {"call_start": "<a>", "call_end": "</a>"}, "key_start"),
        (ToolParser, {"call_start": "<a>"}, "read_call"),
        (HarmonyParser, {"body": JsonParser}, "body"),
        (HermesParser, {"other_forms": ("<a>",)}, "other_forms"),
        (ReasoningParser, {"start": "<a>"}, "end"),
        (ReasoningParser, {"start": "<a>", "end": "</a>", "opens": "often"}, "opens"),
    ],
)
def test_a_bad_declaration_names_its_attribute(base, attributes, named):
    with pytest.raises(TypeError, match=rf"^Bad\.{named} "):
        type("Bad", (base,), {"name": "bad", **attributes})


def test_a_subclass_changes_only_what_it_says():
    class Acme(HermesParser):
        name = "acme"
        call_start = call_end = "@@"
        name_pattern = re.compile(r"(?P<name>[a-z]+)", re.IGNORECASE)

    assert Acme.aliases == ()
    assert calls_of(Parser(Acme).parse('@@{"name": "Go"}@@')) == [("Go", {})]


def test_a_missing_required_token_names_the_parser_and_the_token():
    with pytest.raises(ValueError, match=r"'llama3_json' needs the token '<\|python_tag\|>'"):
        callsift.load("llama3", vocab=Vocab({"a": 0}))


def test_a_tag_suffix_is_read_from_the_vocabulary():
    parser = callsift.load("hy_v4", vocab=Vocab({"<tool_calls:x9>": 0}))
    text = "<tool_calls:x9><tool_call:x9>ping</tool_call:x9></tool_calls:x9>"
    assert (calls_of(parser.parse(text)), load("hy_v4").parse(text).content) == (
        [("ping", {})],
        text,
    )
