"""Decoding grammars, in xgrammar itself."""

import json
import random
import re

import pytest
import xgrammar
from transformers import AutoTokenizer

import callsift
from callsift import Form, Parser
from callsift.grammars import TagParser
from callsift.parsers.hermes import HermesParser
from callsift.registry._sandbox import TemplateError
from callsift.registry._templates import SampleReply
from callsift.testing import _sample_tools, check_grammar
from callsift.testing._walks import Walker
from tests.chat_templates import NEW_FORMATS
from tests.conversations import ORACLES, Oracle, tools_for
from tests.response_templates import TEMPLATES
from tests.samples import FORMATS
from tests.support import SMOL, calls_of, load, templates_folder, tool, written
from tests.writing.test_accepted import NOTATIONS, TOOLS, only
from tests.writing.test_round_trips import STYLES, message
from tests.writing.test_shapes import Command, Named, Prompted, React, Word
from tests.writing.test_structural_tag import ODD_SCHEMAS, with_schema
from tests.writing.test_templates import generated


def walker(parser, tools, *options, **named):
    parser = load(parser) if isinstance(parser, str) else parser
    return Walker(parser.structural_tag(tools, *options, **named), (), is_harsh=False)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_sound_and_complete(name):
    check_grammar(load(name, STYLES.get(name)), walks=40, seed=1)


@pytest.mark.parametrize(
    "declaration",
    [
        type("Acme", (HermesParser,), {"call_start": "<acme>", "call_end": "</acme>"}),
        type(
            "Tags",
            (TagParser,),
            {"form": Form("<f=$name>$arguments</f>", argument="<p=$key>$value</p>")},
        ),
        *(Prompted, Word, Named, React, Command),
    ],
    ids=lambda declaration: declaration.__name__,
)
def test_so_is_a_plugin_on_a_built_in_grammar(declaration):
    tools = [
        {"name": "search", "parameters": only({"type": "string"})[0]["parameters"]},
        tool("dim", room="string", pct={"type": "integer", "maximum": 9}),
        tool("ping"),
    ]
    calls = [("search", {"v": "a < b"}), ("dim", {"pct": 4, "room": "den"}), ("ping", {})]
    check_grammar(Parser(declaration), tools, calls, walks=90)


CLOSED_DIM = tool("dim", room="string", pct="integer")


@pytest.mark.parametrize("shape", NEW_FORMATS)
def test_a_derived_parser_is_sound_and_complete(shape):
    parser = callsift.derive(NEW_FORMATS[shape][0]).parser
    # No grammar can make the closer of a key that the schema leaves open repeat it.
    closed = [CLOSED_DIM], [("dim", {"room": "a < b"})]
    check_grammar(parser, *(closed if shape.startswith("elements") else ()), walks=20, seed=1)


@pytest.mark.parametrize("family", TEMPLATES, ids=lambda family: family[0])
def test_a_response_template_is_sound_and_complete(family):
    check_grammar(callsift.from_response_template(TEMPLATES[family]), walks=20, seed=1)


def test_the_kit_fails_a_grammar_that_is_unsound_or_incomplete():
    class Loose(HermesParser):
        def read_call(self, source, call):
            yield from super().read_call(source, call)

        def arguments_pattern(self, schema):
            return r'\{"pct": "?[0-9]"?\}'

    with pytest.raises(AssertionError, match="unsound"):
        check_grammar(Parser(Loose), TOOLS[:1], [("dim", {"pct": 4})], walks=30)
    with pytest.raises(AssertionError, match="refuses what is written"):
        check_grammar(Parser(Loose), TOOLS[:1], [("dim", {"pct": 40})], walks=3)


# These print values otherwise than their models write them.
NOT_AS_GENERATED = ("functiongemma.litert", "functiongemma.vllm")


@pytest.mark.parametrize("template", sorted(set(ORACLES) - set(NOT_AS_GENERATED)))
def test_what_the_official_templates_print_is_accepted(template):
    oracle = Oracle(templates_folder(), template)
    grammar = walker(oracle.parser, _sample_tools.TOOLS, "required", strict=True)
    turns = [[call] for call in _sample_tools.CALLS] + [list(dict(_sample_tools.CALLS).items())]
    rendered = 0
    for calls in turns:
        try:
            probe = oracle.probes.render(
                SampleReply(calls=calls), oracle.dialect, tools_for([("unused", {})])
            )
        except TemplateError:
            assert len(calls) > 1  # some refuse a second call
            continue
        text = generated(oracle.parser, probe)
        rendered += bool(probe.reply.calls)
        assert grammar.accepts(text), text
    assert rendered >= len(_sample_tools.CALLS)


@pytest.mark.parametrize("odd", ODD_SCHEMAS, ids=repr)
@pytest.mark.parametrize("name", NOTATIONS)
def test_an_odd_schema_still_compiles(name, odd):
    grammar = walker(name, with_schema({"properties": {"a": odd}}), "required")
    assert grammar.accepts(written(name, "f", {}))


@pytest.mark.parametrize("name", FORMATS)
def test_no_opener_that_the_parser_takes_gets_past_auto(name):
    parser = load(name)
    grammar, body = walker(parser, TOOLS, "auto", strict=True), parser._layout.body
    invalid = parser.write(message(("dim", {"pct": "many"})))
    for declared in (body.section_start, body.call_start):
        spellings = body.spell_all(declared)
        for spelling in spellings:
            text = (
                invalid.replace(spellings[0], spelling)
                if spellings[0] in invalid
                else spelling + invalid
            )
            for output in (text, "So " + text):
                assert not (
                    grammar.accepts(output) and parser.parse(output, tools=TOOLS).tool_calls
                )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("llama3_json", '{"name": "Fern", "age": 3}'),
        ("pythonic", "Use [int(x) for x in dims], [dimmer] or [<b>a</b>](b) [1"),
        ("phi4_mini_json", "Import functools[0]."),
        ("hermes", '<table>{"name": "x", "arguments": {}}</table>'),
    ],
)
def test_an_answer_that_only_resembles_a_call_is_not_forced_to_be_one(name, text):
    assert walker(name, TOOLS, "auto", strict=True).accepts(text)


@pytest.mark.parametrize("name", NOTATIONS[:2])
def test_names_and_schema_text_stay_literals(name):
    nasty = 'x" | [^a]* | "\\ {0} $name @ \n'
    key, tool_name = ("a{0}$b", "c$d@e") if name != "hermes" else (nasty, nasty.strip())
    schema = {"properties": {key: {"const": nasty}}, "required": [key]}
    grammar = walker(name, [{"name": tool_name, "parameters": schema}], "required", strict=True)
    for seed in range(5):
        assert calls_of(load(name).parse(grammar.walk(random.Random(seed)))) == [
            (tool_name, {key: nasty})
        ]


def test_a_tool_that_is_not_strict_takes_any_keys_and_its_own_odd_ones():
    grammar = walker("qwen3_coder", [tool("f", **{"filter[name]": "integer"})], "required")
    assert grammar.accepts(written("qwen3_coder", "f", {"other key": [1], "filter[name]": "[x] y"}))


@pytest.mark.parametrize("names", [("hermes", "qwen3"), ("kimi_k2", "kimi_k2")], ids=str)
def test_reasoning_is_covered_as_far_as_the_prompt_and_a_budget_leave_room(names):
    parser, call = load(*names), written(names[0], "ping", {})
    turns = {
        "block": f"<think>Hm</think>{call}",
        "rest": f"Hm</think>{call}",
        "unclosed": f"Hm\n{call}",
        "direct": call,
    }
    for options, accepted in [
        ({"prompt": "<think>"}, "block rest unclosed direct"),
        ({"prompt": "<think>", "has_budget": True}, "block rest"),
        ({"prompt": "<think></think>"}, "direct"),
    ]:
        grammar = walker(parser, TOOLS, "required", thinking=True, **options)
        assert [key for key, text in turns.items() if grammar.accepts(text)] == accepted.split()


@pytest.mark.parametrize("quote", ["> ", ">", "Hm\n> ", "Hm\n- > ", "Hm\n\n    "])
def test_a_forced_turn_cannot_end_on_a_call_that_its_reasoning_quotes(quote):
    parser, call = load("hermes", "qwen3"), written("hermes", "ping", {})
    grammar = walker(parser, TOOLS, "required", thinking=True, prompt="<think>")
    assert not parser.parse(quote + call, tools=TOOLS, prompt="<think>").tool_calls
    assert not grammar.accepts(quote + call)
    assert not grammar.accepts(f"{quote}{call}</think>")
    for turn in [f"{quote}{call}</think>{call}", f"{quote}Hm\nSo: {call}"]:
        assert grammar.accepts(turn)
        assert len(parser.parse(turn, tools=TOOLS, prompt="<think>").tool_calls) == 1


@pytest.mark.parametrize("name", ["deepseek_v32", "deepseek_v4", "deepseek_v41"])
@pytest.mark.parametrize("bar", ["｜", "｜｜", "|", "||", "‖"])
def test_a_namespace_is_barred_in_each_spelling_without_listing_its_tags(name, bar):
    parser = load(name)
    grammar = walker(parser, TOOLS, "auto", strict=True)
    undeclared = written(name, "erase", {}).replace("｜DSML｜", f"{bar}DSML{bar}")
    assert parser.parse(undeclared).tool_calls
    assert not grammar.accepts(undeclared)
    assert grammar.accepts(f"In DSML, a {bar}DSML{bar} or <{bar}DSM or <DSML> is no tag.")
    rules = parser.structural_tag(TOOLS, strict=True)["format"]["grammar"]
    assert "DSML‖" not in rules and "<‖DSML" in rules


@pytest.mark.parametrize("name", FORMATS)
def test_an_answer_of_a_given_format_stands_beside_calls(name):
    parser, yes = load(name), {"type": "const_string", "value": "Yes."}
    replies = [message(content="Yes."), message(content="No."), message(("ping", {}))]
    for choice, accepted in [("auto", [1, 0, 1]), ("none", [1, 0, 0]), ("required", [0, 0, 1])]:
        grammar = walker(parser, TOOLS, choice, answer=yes)
        assert [grammar.accepts(parser.write(reply)) for reply in replies] == accepted, choice


def test_with_a_vocab_a_marker_must_be_its_token():
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    spelled = tokenizer.encode(text := "On it.\n" + written("hermes", "dim", {"pct": 4}))
    tokenizer.add_tokens(["<tool_call>", "</tool_call>"])
    parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(tokenizer))
    tag = json.dumps(parser.structural_tag(TOOLS, strict=True))
    xgrammar.Grammar.from_structural_tag(tag)  # as vLLM validates it, without a tokenizer
    compiled = xgrammar.GrammarCompiler(
        xgrammar.TokenizerInfo.from_huggingface(tokenizer)
    ).compile_structural_tag(tag)

    def is_generated(ids):
        matcher, mask = (
            xgrammar.GrammarMatcher(compiled),
            xgrammar.allocate_token_bitmask(1, len(tokenizer)),
        )
        for token in (*ids, tokenizer.eos_token_id):
            matcher.fill_next_token_bitmask(mask)
            if not (int(mask[0, token // 32]) >> token % 32 & 1 and matcher.accept_token(token)):
                return False
        return True

    assert (is_generated(tokenizer.encode(text)), is_generated(spelled)) == (True, False)


class HidingModel:
    """Its tags are control tokens that xgrammar sees as `disguise`. Some words are tokens too."""

    WORDS = ("Hm", " so", "On", " it", ".\n", "\n\n", "Wait", "Done", "den")

    def __init__(self, plain, disguise=b"\xff%d"):
        tags = sorted(set(re.findall(r"<[^<> =]+>", " ".join(plain.markers))))
        self.ids = {one: 256 + number for number, one in enumerate((*tags, *self.WORDS))}
        controls = {tag: self.ids[tag] for tag in tags}
        self.parser = Parser(*plain._arguments[:2], callsift.Vocab(controls))
        pieces = [bytes([byte]) for byte in range(256)] + [disguise % n for n in controls.values()]
        pieces += [word.encode() for word in self.WORDS]
        self.stop = len(pieces)
        self.info = xgrammar.TokenizerInfo([*pieces, b"(stop)"], stop_token_ids=[self.stop])

    def writes(self, texts, tag):
        compiled = xgrammar.GrammarCompiler(self.info).compile_structural_tag(json.dumps(tag))
        return [
            all(map(xgrammar.GrammarMatcher(compiled).accept_token, self._encode(text)))
            for text in texts
        ]

    def _encode(self, text):
        for part in re.split(f"({'|'.join(map(re.escape, self.ids))})", text):
            yield from [self.ids[part]] if part in self.ids else part.encode()
        yield self.stop


@pytest.mark.parametrize(
    ("name", "disguise"),
    [
        *((name, b"\xff%d") for name in ("hermes", "kimi_k2", "gemma4", "qwen3_coder", "openai")),
        *(("ergo", disguise) for disguise in (b"\xff%d", b"(token %d)")),
    ],
)
@pytest.mark.parametrize("thinking", [False, True])
def test_a_control_token_whose_text_is_hidden_gets_no_call_past_the_grammar(
    name, disguise, thinking
):
    plain = load(name, name if name in ("ergo", "kimi_k2") else STYLES.get(name))
    model = HidingModel(plain, disguise)
    texts = [
        plain.write(message(call, content="On it.", reasoning="Hm" if thinking else None))
        for call in [("dim", {"pct": 4}), ("dim", {"level": 4}), ("erase", {})]
    ]
    tag = model.parser.structural_tag(TOOLS, strict=True, thinking=thinking)
    assert model.writes(texts, tag) == [True, False, False]


@pytest.mark.parametrize("name", FORMATS)
def test_hiding_control_tokens_bars_no_word_that_is_one_token(name):
    plain = load(name, name if name in ("ergo", "hy_v4") else STYLES.get(name, "qwen3"))
    model, tools = HidingModel(plain), [tool("dim", room="string")]
    message = {"tool_calls": [{"function": {"name": "dim", "arguments": {"room": "den.\n\nden"}}}]}
    call, (opener, closer) = plain.write(message), plain.reasoning_markers
    closing = f"{closer[0]}\n\n" if closer else ""
    block = f"Hm so so.\nHm so{closing}" if closer else ""
    answers = [call, f"On it.\n{call}", f"{call}\nDone it.", "On it.\n\nDone", "\n\nOn it so so."]
    heads = ["", block, f"Hm so\n{call}Wait so{block}", f"Hm\n{call}{closing}"]
    heads += [f"\n\n{one}{block}" for one in opener[:1]]
    texts = [head + answer for head in heads for answer in answers]
    reasoned = message | {"reasoning": "Hm so so." if closer else None}
    texts += [plain.write(reasoned, prompt=prompt) for prompt in (None, "Hi", *opener[:1])]
    for choice in ("auto", "required"):
        for options in ({}, {"thinking": True}, {"thinking": True, "prompt": "Hi"}):
            shown, hidden = (
                parser.structural_tag(tools, choice, strict=True, **options)
                for parser in (plain, model.parser)
            )
            allowed = list(filter(Walker(shown, (), is_harsh=False).accepts, texts))
            assert any("den." in text for text in allowed), (choice, options)
            assert all(model.writes(allowed, hidden)), (choice, options)
