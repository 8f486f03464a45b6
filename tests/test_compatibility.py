"""What users stored with a release still opens."""

import json
import pickle

import callsift
from callsift import Limits, Message
from callsift.cli import main
from tests.support import FIXTURES, calls_of, written


def test_released_pickles_open():
    parser, message, events = pickle.loads((FIXTURES / "objects-v1.pickle").read_bytes())
    assert (parser.limits, parser.vocab["<tool_call>"]) == (Limits(depth=9), 0)
    assert calls_of(parser.parse(written("hermes", "dim", {}))) == [("dim", {})]
    assert {type(event) for event in events} == set(callsift.Event.__args__)
    assert Message.from_events(events) == message
    assert (message.reasoning, calls_of(message)) == ("Hm", [("dim", {"pct": 40})])
    assert {problem.call_id for problem in message.problems} == {None}


def test_so_does_a_vocab_in_its_second_format():
    vocab = pickle.loads((FIXTURES / "vocab-v2.pickle").read_bytes())
    assert callsift.load("hermes", vocab=vocab).parse(token_ids=[1, 2, 3, 0, 1]).content == "Hié"


def test_released_pickles_of_derived_parsers_open():
    """They are from chat and response templates, and each comes with a call in its format."""
    for parser, text in pickle.loads((FIXTURES / "derived-v1.pickle").read_bytes()):
        message = parser.parse(text, tools=["dim"], prompt="")
        assert (calls_of(message), message.problems) == ([("dim", {"room": "den"})], []), text


def test_a_released_capture_replays_with_the_problems_that_it_records(capsys):
    file = FIXTURES / "capture-v1.log"
    assert main(["parse", "--jsonl", str(file)]) == 0
    replayed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    recorded = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    assert [[problem["code"] for problem in one["problems"]] for one in replayed] == [
        one["problems"] for one in recorded
    ]
    assert [(one["id"], one.get("reasoning")) for one in replayed] == [
        ("a1", None),
        ("a2", "Hm."),
        ("a3", None),
    ]
