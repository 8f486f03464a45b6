"""What was written against a release, or stored with one, keeps working."""

import pickle

import callsift
from callsift import Limits, Message, Parser
from callsift.parsers.glm import Glm47Parser
from callsift.parsers.llama import Llama3JsonParser
from tests.interface import facts, released
from tests.support import FIXTURES, calls_of, tool, written


def test_nothing_has_left_the_released_interface():
    assert released() - set(facts()) == set()


def test_released_pickles_open():
    parser, message, events = pickle.loads((FIXTURES / "objects-v1.pickle").read_bytes())
    assert (parser.limits, parser.vocab["<tool_call>"]) == (Limits(depth=9), 0)
    assert calls_of(parser.parse(written("hermes", "dim", {}))) == [("dim", {})]
    assert {type(event) for event in events} == set(callsift.Event.__args__)
    assert Message.from_events(events) == message
    assert (message.reasoning, calls_of(message)) == ("Hm", [("dim", {"pct": 40})])


def test_a_plugins_own_attribute_may_resemble_a_later_one():
    class Older(Glm47Parser):
        key_close = "</arg_key>"

    assert Parser(Older).parse("<tool_call>ping</tool_call>").tool_calls


def test_a_plugins_example_fence_still_counts():
    class Older(Llama3JsonParser):
        example_fence = "%%"

    text = f"%% {written('llama3_json', 'ping', {})} %%"
    assert Parser(Older).parse(text, tools=[tool("ping")]).content == text
