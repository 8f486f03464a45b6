"""Stencils read short plain calls. `tests/fuzz/short_calls.py` shows that no result changes."""

from random import Random

import pytest
import regex

from callsift import CallEnd, CallStart, Content, Form, Limits, Message, Parser
from callsift._output.call import Call
from callsift._short.stencil import Stencil
from callsift.grammars import HeaderParser
from callsift.grammars._gemma_items import PlainItems
from callsift.parsers.hermes import HermesParser
from tests.fuzz.short_calls import check_same, pair
from tests.support import (
    ONE_OF_EACH,
    built_in,
    calls_of,
    codes_of,
    load,
    random_chunks,
    streamed,
    tool,
    written,
)
from tests.writing.test_shapes import Named

TOOLS = [tool("dim", room="string", pct="integer", steps={"type": "array"})]
ARGUMENTS = {"pct": 40, "room": "den"}
DIM = {"function": {"name": "dim", "arguments": ARGUMENTS}}
CALL = '<tool_call>\n{"name": "dim", "arguments": {"pct": 40}}\n</tool_call>'
# Beam's calls have no closer that a gatherer could wait for, and Functionary's begin in the prompt.
STENCILED = [one.name for one in built_in("tool") if one.name not in ("beam", "functionary_v32")]


@pytest.fixture
def read_by_engine(monkeypatch):
    """The names of the calls that the engine's own readers begin."""
    names, begin = [], Call.begin

    def noting(call, name, written_id=None):
        names.append(name)
        begin(call, name, written_id)

    monkeypatch.setattr(Call, "begin", noting)
    return names


@pytest.mark.parametrize("name", STENCILED)
def test_the_engine_sleeps_through_a_plain_call(name, read_by_engine):
    parser = load(name)
    text = parser.write({"tool_calls": [DIM]})
    read_by_engine.clear()
    request = {"tools": TOOLS, "thinking": False}
    for message in (
        parser.parse(text, **request),
        streamed(parser, text, whole_calls="short", **request),
    ):
        assert calls_of(message) == [("dim", ARGUMENTS)]
    assert "dim" not in read_by_engine


@pytest.mark.parametrize(
    ("names", "before"),
    [
        (("hermes", "qwen3"), {"reasoning": "Too bright."}),
        (("qwen3_coder", "qwen3"), {"reasoning": "Too bright.", "content": "On it."}),
        (("kimi_k2",), {"content": "On it."}),
        (("openai",), {"reasoning": "Too bright."}),
    ],
)
def test_and_through_calls_after_text(names, before, read_by_engine):
    parser = load(*names)
    text = parser.write({**before, "tool_calls": [DIM, DIM]})
    read_by_engine.clear()
    message = streamed(parser, text, whole_calls="short", tools=TOOLS)
    assert (message.reasoning, message.content) == (before.get("reasoning"), before.get("content"))
    assert (len(message.tool_calls), read_by_engine) == (2, [])


def first_event_at(parser, text, kind):
    stream = parser.stream(tools=TOOLS, whole_calls="short")
    return next(at for at, char in enumerate(text) if kind in map(type, stream.feed(char)))


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("value", ["x" * 400, '\n"' * 200, [1] * 200])
def test_a_long_call_begins_to_stream_no_later(name, value):
    parser, twin = pair(name)
    call = {"name": "dim", "arguments": {"room" if isinstance(value, str) else "steps": value}}
    text = parser.write({"tool_calls": [{"function": call}]})
    assert first_event_at(parser, text, CallStart) == first_event_at(twin, text, CallStart)


@pytest.mark.parametrize("name", ["hermes", "kimi_k2"])
def test_a_call_goes_out_at_its_closer(name):
    parser, twin = pair(name)
    text = parser.write({"tool_calls": [DIM, DIM]})
    assert first_event_at(parser, text, CallEnd) == first_event_at(twin, text, CallEnd)


@pytest.mark.parametrize("name", ["mistral", "cohere_command3"])
def test_one_without_a_closer_goes_out_as_the_next_begins(name):
    parser, twin = pair(name)
    text = parser.write({"tool_calls": [DIM, DIM]})
    by_engine, gathered = (first_event_at(one, text, CallEnd) for one in (twin, parser))
    assert by_engine <= gathered < text.rindex("dim")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hermes", "<b>Bold</b> words"),
        ("llama3_json", '{"name": "Fern", "age": 3}'),
        ("llama3_json", '{"name": "dim", "description": "Dims a room"}'),
        ("pythonic", "[dim lights](page.md) help"),
        ("openai", "<|channel|>final<|message|>Done."),
        ("muse", " to=user<|message|>Done."),
    ],
)
def test_text_that_begins_like_a_call_is_not_delayed(name, text):
    parser, twin = pair(name)
    assert first_event_at(parser, text, Content) <= first_event_at(twin, text, Content) + 3


def test_calls_that_went_out_are_not_sent_again():
    chunks = [CALL, "\n", CALL, "</tool_call>", " Done."]
    message = streamed(load("hermes"), chunks, whole_calls="short")
    assert (len(message.tool_calls), message.content) == (2, " Done.")
    assert codes_of(message) == ["stray_marker"]


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.sweep(2)
def test_hundreds_of_calls(name):
    parser, twin = pair(name)
    text = parser.write({"tool_calls": [DIM] * 200})
    chunks = [text[at : at + 7] for at in range(0, len(text), 7)]
    check_same(parser, twin, chunks, finish="stop", consult_at=-1, whole_calls="short", tools=TOOLS)


def test_tight_limits_still_hold():
    message = Parser(HermesParser, limits=Limits(call_size=40)).parse(CALL)
    assert (message.tool_calls, codes_of(message)[0]) == ([], "limit_exceeded")


def test_a_name_that_spells_a_marker_is_that_marker():
    parser, _ = pair("named", "qwen3")
    assert calls_of(parser.parse("<dim></dim>", tools=["dim"])) == [("dim", {})]
    assert parser.parse("<think></think>", tools=["think"]).tool_calls == []


def test_look_alikes_are_left_to_the_engine():
    pieces = ["<", "tool_call>", '\n{"name": "dim", "arguments": {}}\n', "</tool_call>"]
    vocab = {piece: number for number, piece in enumerate([*pieces, "<tool_call>"])}
    stream = Parser(HermesParser, vocab=vocab).stream(whole_calls="short")
    events = [event for piece in pieces for event in stream.feed(piece, [vocab[piece]])]
    assert Message.from_events(events + stream.finish()).tool_calls == []


@pytest.mark.parametrize("name", ["functiongemma", "gemma4"])
def test_gemmas_plain_items_read_as_by_the_reader(name, monkeypatch):
    items = (1, -2.5, None, True, "a", "a,b", "},", "<", "x" * 99, [], [1, ["a"]], {}, {"a": 1})
    items += ({"a": "1", "b": {"c": [2, 3]}}, {"a b": 1})
    schemas = (
        {},
        {"type": "string"},
        {"type": "integer"},
        {"properties": {"a": {"type": "number"}}},
    )
    runs = []
    for seed in range(600):
        random = Random(seed)
        text = written(name, "dim", {"steps": random.choices(items, k=5)})
        at, noise = random.randrange(len(text)), random.choice(("", "", "", " ", ",", "]", "}"))
        text = text[:at] + noise + text[at:][: random.choice((None, None, None, 9))]
        limits = random.choice((None, None, Limits(depth=3), Limits(call_size=90)))
        tools = [tool("dim", steps={"type": "array", "items": random.choice(schemas)})]
        runs.append((load(name, limits=limits), list(random_chunks(text, random)), tools))

    def results():
        messages = [streamed(parser, chunks, tools=tools) for parser, chunks, tools in runs]
        return [([c.arguments for c in m.tool_calls], m.content, m.problems) for m in messages]

    quick = results()
    monkeypatch.setattr(PlainItems, "read", lambda items, call: iter(()))
    assert quick == results()


def test_a_plugins_own_name_pattern_still_counts():
    class Lowercase(HeaderParser):
        name = "lowercase"
        form = Form("<call>$name $arguments</call>")
        name_pattern = regex.compile(r"(?!rm)(?P<name>[\w-]+) ")

    assert calls_of(Parser(Lowercase).parse("<call>dim {}</call>")) == [("dim", {})]
    assert Parser(Lowercase).parse("<call>rm {}</call>").tool_calls == []


def test_a_form_that_the_attributes_overrule_is_not_trusted():
    class Overruled(HermesParser):
        name = "overruled"
        name_keys = ("tool",)

    assert Parser(Overruled).parse(CALL).tool_calls == []


@pytest.mark.parametrize(
    "mistake",
    [{"name": "other"}, {"arguments": '{"other": 1}'}, {"written_id": "other"}],
    ids=str,
)
def test_a_stencil_that_disagrees_with_the_engine_is_not_used(mistake, monkeypatch):
    class Unproved(HeaderParser):
        name = "unproved"
        form = Form("<call>$name $id $arguments</call>")

    def misread(*given):
        call = read(*given)
        return call and call._replace(**mistake)

    read = Stencil.read
    monkeypatch.setattr(Stencil, "read", misread)
    (call,) = Parser(Unproved).parse('<call>dim abcDEF123 {"pct": 40}</call>').tool_calls
    assert (call.name, call.id, call.arguments) == ("dim", "abcDEF123", '{"pct": 40}')


def test_a_failing_make_id_is_reported_as_ever():
    class Failing(HermesParser):
        name = "failing"

        def make_id(self, name, index, written):
            raise KeyError(name)

    stream = Parser(Failing).stream(whole_calls="short")
    for message in (
        Parser(Failing).parse(CALL),
        Message.from_events(stream.feed(CALL) + stream.finish()),
    ):
        assert (message.tool_calls, codes_of(message)[0]) == ([], "plugin_error")


@pytest.mark.parametrize("declaration", [Named, type(load("minimax_m3").tool_format)])
def test_a_closer_with_another_name_is_not_plain(declaration, read_by_engine):
    parser, twin = Parser(declaration), Parser(declaration)
    twin._reader.stencils = None
    text = parser.write({"tool_calls": [DIM]})
    names = [name for name in ("dim", "pct") if text.count(name) == 2]
    for name in names:
        wrong = "ping".join(text.rsplit(name, 1))
        read_by_engine.clear()
        message = parser.parse(wrong, tools=TOOLS)
        assert read_by_engine
        assert calls_of(message) == calls_of(twin.parse(wrong, tools=TOOLS))
    assert names


@pytest.mark.parametrize("accident", [RecursionError, MemoryError])
def test_a_proof_that_was_interrupted_is_made_again(accident, read_by_engine):
    class Flaky(HermesParser):
        name = "flaky"

        def make_id(self, name, index, written):
            if is_failing and name != "dim":  # so only for the proof's samples
                raise accident
            return "id"

    is_failing = True
    assert calls_of(Parser(Flaky).parse(CALL)) == [("dim", {"pct": 40})]
    is_failing = False
    read_by_engine.clear()
    assert Parser(Flaky).parse(CALL).tool_calls
    assert "dim" not in read_by_engine
