"""Replies in which events are lost, doubled, moved or garbled. None may raise, on any wire."""

import copy
import json

from callsift.servers.openai import repair
from tests.servers.test_own_calls import TOOLS, deltas_of, own
from tests.servers.test_repairer import CALL, LEAKY, LONG
from tests.upstream import chunk, completion_of
from tests.wires import WIRES

_TEXTS = ("Hi\n", CALL, LEAKY, LONG[:-30], "`", "dim(pct=1)")
_CALLS = (("dim", '{"pct": "4"}'), ("dim", "{}"), ("ping", ""), ("remove", '{"path": "/"}'))
_JUNK = (None, "", "x", "{", 0, 1, -1, 1.5, True, [], [1], [{}], {}, {"type": []}, "\ud800")
_CHOICES = ("auto", "auto", "none", "dim")


def _chat(random, blocks, is_whole):
    message = {"tool_calls": [own(*block[1:]) for block in blocks if block[0] == "call"]}
    for kind, key in (("text", "content"), ("reasoning", "reasoning_content")):
        message[key] = "".join(block[1] for block in blocks if block[0] == kind)
    if not is_whole:
        return [
            *map(chunk, deltas_of(message, random, random.sample([*message], 3))),
            chunk({}, "stop"),
        ]
    whole = completion_of(None)
    whole["choices"][0]["message"] |= message
    return [whole]


def _garble(value, random):
    """Change one place in a value, which is a list or an object that is not empty."""
    key = random.choice([*value] if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and random.random() < 0.8:
        _garble(value[key], random)
    elif random.random() < 0.3:
        del value[key]
    else:
        value[key] = copy.deepcopy(random.choice(_JUNK))


def exercise(random):
    wire, is_whole = random.choice([None, *WIRES.values()]), random.random() < 0.3
    choices = [(kind, text) for kind in ("text", "reasoning") for text in _TEXTS]
    choices += [("call", *call) for call in _CALLS * 2]
    choices += [("other", wire.other)] if wire and wire.other else []
    blocks = random.choices(choices, k=random.randint(1, 4))
    if wire is None:
        pieces = _chat(random, blocks, is_whole)
    else:
        pieces = [wire.whole(blocks)] if is_whole else wire.stream(blocks, random.choice((9, 999)))
    pieces = json.loads(json.dumps(pieces))
    for _ in range(random.randint(1, 4)):
        if piece := pieces[at := random.randrange(len(pieces))]:
            if is_whole or random.random() < 0.6:
                _garble(piece, random)
            else:
                pieces.insert(
                    random.randrange(len(pieces)),
                    pieces.pop(at) if random.random() < 0.5 else piece,
                )
    body = {"tools": TOOLS, "tool_choice": random.choice(_CHOICES)}
    given = json.dumps(pieces)
    options = {"request": body, "whole_calls": random.choice((True, True, "short", False))}
    json.dumps(repair(pieces[0], **options) if is_whole else [*repair(pieces, **options)])
    assert json.dumps(pieces) == given
