"""Calls that a back end swallows. The streams here have the shapes that `tests/ollama` meets."""

import json
import lzma
import os
import re

import httpx
import pytest

from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.settings import ProxySettings
from tests.servers.test_capture import KINDS
from tests.serving import proxy
from tests.support import load, tool, written
from tests.swallowing import Told, ask
from tests.upstream import DIE, ENVELOPE, chunk, completion_of, frames_of
from tests.wires import CHAT, MESSAGES, OLLAMA, RESPONSES, WIRES

TOOLS = [tool("dim", pct="integer", room="string")]
DIM = ("dim", {"pct": 40})
CALL = written("hermes", *DIM)
SLIP = CALL.replace("40", "40,")
UNCLOSED = "<tool_call>\n<function=dim>\n<parameter=pct>\n40\n</function>\n"
XML_ERROR = "XML syntax error on line 5: element <parameter> closed by </function>"
OWN = {"id": "own", "function": {"name": "dim", "arguments": {"pct": 40}}}
SWALLOWED = ["swallowed_call"]

each_way = pytest.mark.parametrize(
    ("wire", "stream"),
    [(wire, stream) for wire in (CHAT, OLLAMA) for stream in (True, False)],
    ids=["chat-streamed", "chat-whole", "ollama-streamed", "ollama-whole"],
)


@pytest.fixture(scope="module")
def reading(upstream):
    with proxy(upstream.url, "--all-paths", "--read-logprobs") as (url, _):
        yield url


@pytest.fixture(scope="module")
def plain(upstream, log):
    with log.open("w") as file, proxy(upstream.url, "--all-paths", log=file) as (url, _):
        yield url


def hidden(text):
    """The steps of a reply. Each is a token, and the message that the back end sends with it."""
    return [(token, {}) for token in re.findall("(?s).{1,5}", text)]


def shown(text, key="content"):
    return [(token, {key: token}) for token, _ in hidden(text)]


def script(upstream, wire, steps, reason="stop", error=None, unlisted=1, after=()):
    """As Ollama does, give an error on its own wire, and in chat just end."""
    count = len(steps) + unlisted
    if wire is OLLAMA:
        pieces = [line(message, logprobs_of(token)) for token, message in steps]
        last = {"done": True, "done_reason": reason, "eval_count": count}
        frames = wire.frames([*pieces, {"error": error} if error else line({}, None) | last])
    else:
        pieces = [chat_chunk(message, logprobs_of(token)) for token, message in steps]
        usage = ENVELOPE | {"choices": [], "usage": {"completion_tokens": count}}
        frames = wire.frames([*pieces, chunk({}, reason), usage])
        if error:
            frames = frames_of([*pieces, chunk({"content": ""})])
    upstream.send(*frames, *after, headers={"content-type": wire.label})


def logprobs_of(token):
    if token is None:
        return None
    raw = token if isinstance(token, bytes) else token.encode()
    return [{"token": raw.decode(errors="replace"), "logprob": -0.1, "bytes": list(raw)}]


def line(message, logprobs):
    piece = {"model": "m", "message": {"role": "assistant", "content": ""} | message, "done": False}
    return piece | {"logprobs": logprobs} if logprobs else piece


def chat_chunk(message, logprobs):
    delta = {"role": "assistant", "content": ""} | message
    if "thinking" in delta:
        delta["reasoning"] = delta.pop("thinking")
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": 0, "type": "function"} | delta["tool_calls"][0]]
    piece = chunk(delta)
    if logprobs:
        piece["choices"][0]["logprobs"] = {"content": logprobs}
    return piece


THOUGHT = [*hidden("<think>"), *shown("Too bright.", "thinking"), *hidden("\n</think>\n\n")]
HARMONY = "<|end|><|start|>assistant<|channel|>commentary to=functions.dim<|message|>"
OWN_CALL = [*hidden(CALL[:-12]), (CALL[-12:-10], {"tool_calls": [OWN]}), *hidden(CALL[-10:])]
IN_A_ROOM = written("hermes", "dim", {"room": "HOLE"}).split("HOLE")

RECOVERED = {
    "alone": (hidden(SLIP), Told("", "", [DIM])),
    "after prose": ([*shown("On it."), *hidden(f"\n{SLIP}")], Told("", "On it.", [DIM])),
    "in a token with prose": (
        [("Hi", {"content": "Hi"}), (".<to", {"content": "."}), *hidden(SLIP[3:])],
        Told("", "Hi.", [DIM]),
    ),
    "before prose": (hidden(f"{SLIP}\nDone."), Told("", "Done.", [DIM])),
    "after reasoning": ([*THOUGHT, *hidden(SLIP)], Told("Too bright.", "", [DIM])),
    "after both": (
        [*THOUGHT, *shown("On it.\n"), *hidden(SLIP)],
        Told("Too bright.", "On it.", [DIM]),
    ),
    "in Harmony": (
        [*shown("Hm.", "thinking"), *hidden(HARMONY + '{"pct": 40,}')],
        Told("Hm.", "", [DIM]),
    ),
    "after a split character in the prose": (
        [("Caf\ufffd", {}), ("\ufffd.\n", {"content": "Café.\n"}), *hidden(SLIP)],
        Told("", "Café.", [DIM]),
    ),
    "with a split character whose bytes are kept": (
        [*hidden(IN_A_ROOM[0]), (b"\xc3", {}), (b"\xa9", {}), *hidden(IN_A_ROOM[1])],
        Told("", "", [("dim", {"room": "é"})]),
    ),
    "after one that the back end gave": (
        [*OWN_CALL, *hidden(SLIP.replace("40", "5"))],
        Told("", "", [DIM, ("dim", {"pct": 5})]),
    ),
}


@each_way
@pytest.mark.parametrize("name", RECOVERED)
def test_a_swallowed_call_is_recovered(upstream, reading, wire, stream, name):
    steps, expected = RECOVERED[name]
    script(upstream, wire, steps)
    told, codes, raw = ask(reading, wire, TOOLS, stream)
    assert (told, "swallowed_call" in codes, "logprob" in raw) == (expected, False, False)
    assert wire is OLLAMA or '"finish_reason": "tool_calls"' in raw


NOTHING_TO_RECOVER = {
    "prose": (shown("It is dark."), Told("", "It is dark.", [])),
    "the back end's call": (OWN_CALL, Told("", "", [DIM])),
    "one that it types otherwise": (
        [*hidden(CALL.replace("40", '"forty"')), ("", {"tool_calls": [OWN]})],
        Told("", "", [DIM]),
    ),
    "a leak": (shown(SLIP), Told("", "", [DIM])),
    "a draft": (
        [*shown(f"Maybe {CALL} No.", "thinking"), *shown("It is dark.")],
        Told(f"Maybe {CALL} No.", "It is dark.", []),
    ),
    "the end of a turn": ([*shown("Hi."), ("<|im_end|>", {})], Told("", "Hi.", [])),
    "a stop string": ([*shown("Hi."), *hidden("\nUser:")], Told("", "Hi.", [])),
    "an example": (
        [*shown("So:\n```\n"), *hidden(f"{SLIP}\n```\nSee?")],
        Told("", f"So:\n```\n{SLIP}\n```\nSee?", []),
    ),
    "a mention": (
        [*shown("Use the "), *hidden("<tool_call> tag for that.")],
        Told("", "Use the <tool_call> tag for that.", []),
    ),
}


@each_way
@pytest.mark.parametrize("name", NOTHING_TO_RECOVER)
def test_a_look_alike_gives_no_further_call(upstream, reading, wire, stream, name):
    steps, expected = NOTHING_TO_RECOVER[name]
    script(upstream, wire, steps)
    told, codes, _ = ask(reading, wire, TOOLS, stream)
    assert (told, "swallowed_call" in codes) == (expected, False)


LONG = hidden(written("hermes", "dim", {"room": "the den, and not the hall"}))
IN_DOUBT = {
    "a lost byte": ([*hidden(IN_A_ROOM[0] + "\ufffd\ufffd" + IN_A_ROOM[1])], 1),
    "a lost token": ([*LONG[:11], *LONG[12:]], 2),
    "a piece without its token": ([*THOUGHT, *LONG[:11], (None, {}), *LONG[12:]], 1),
    "other tokens than the text": ([("Hi", {"content": "Bye"}), *hidden(SLIP)], 1),
    "a format that is not known": (
        hidden("@@CALL dim WITH pct SET TO 40, AND THEN STOP, AS THAT IS ALL@@"),
        1,
    ),
    "no logprobs": ([(None, {})], 30),
}


@each_way
@pytest.mark.parametrize("name", IN_DOUBT)
def test_tokens_in_doubt_give_a_problem_and_no_call(upstream, reading, wire, stream, name):
    steps, unlisted = IN_DOUBT[name]
    script(upstream, wire, steps, unlisted=unlisted)
    told, codes, _ = ask(reading, wire, TOOLS, stream)
    assert (told.calls, codes, "dim" in told.content) == ([], SWALLOWED, False)


@each_way
def test_a_call_that_the_token_limit_cuts_is_none(upstream, reading, wire, stream):
    script(upstream, wire, hidden(CALL[: CALL.index("0")]), "length", unlisted=0)
    told, codes, raw = ask(reading, wire, TOOLS, stream)
    assert (told.calls, codes, '"length"' in raw) == ([], ["truncated_call"], True)


@each_way
@pytest.mark.parametrize("text", [UNCLOSED, UNCLOSED + "</tool", SLIP[:-3]])
def test_a_failure_of_the_parser_becomes_the_call(upstream, reading, wire, stream, text):
    script(upstream, wire, [*shown("On it.\n"), *hidden(text)], error=XML_ERROR)
    assert ask(reading, wire, TOOLS, stream)[0] == Told("", "On it.", [DIM])


@each_way
@pytest.mark.parametrize(
    ("sent", "text"),
    [
        ("", UNCLOSED[: UNCLOSED.index("0")]),
        ("", "<tool_call>dim<arg_key>pct</arg_key><arg_value>40</arg_value>"),
        ("For example:\n```\n", UNCLOSED),
        ("For example:\n```\n", SLIP[:-3]),
        ('It says "', SLIP[:-3]),
        ("<think>Maybe\n", SLIP[:-3]),
        ("It is", ""),
    ],
    ids=["value", "arguments", "fence", "JSON in a fence", "quote", "reasoning", "prose"],
)
def test_unless_more_tokens_could_have_changed_it(upstream, reading, wire, stream, sent, text):
    script(upstream, wire, [*shown(sent), *hidden(text)], error=XML_ERROR)
    told = ask(reading, wire, TOOLS, stream)[0]
    assert (told.calls, told.has_failed) == ([], True)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "error",
    [
        "model runner has unexpectedly stopped",
        "an error was encountered while running the model: unexpected EOF",
        "context canceled",
    ],
)
def test_any_other_error_stays(upstream, reading, stream, error):
    script(upstream, OLLAMA, hidden(SLIP), error=error)
    told, _, raw = ask(reading, OLLAMA, TOOLS, stream)
    assert (told.calls, told.has_failed, error in raw) == ([], True, True)


@each_way
def test_so_does_a_broken_connection(upstream, reading, wire, stream):
    script(upstream, wire, hidden(SLIP))
    upstream.send(*upstream.respond(b"")[2][:-3], DIE, headers={"content-type": wire.label})
    told = ask(reading, wire, TOOLS, stream)[0]
    assert (told.calls, told.has_failed) == ([], True)


@each_way
def test_a_client_gets_the_logprobs_and_the_usage_that_it_asks_for(upstream, reading, wire, stream):
    script(upstream, wire, steps := hidden(SLIP))
    raw = ask(reading, wire, TOOLS, stream)[2]
    assert ("completion_tokens" in raw) == (wire is CHAT and not stream)
    more = {"logprobs": True, "stream_options": {"include_usage": True}}
    told, _, raw = ask(reading, wire, TOOLS, stream, **more)
    assert (told.calls, raw.count('"logprob":')) == ([DIM], len(steps))
    assert ("completion_tokens" in raw) == (wire is CHAT)


@pytest.mark.parametrize(
    ("wire", "more"),
    [(CHAT, {"tools": []}), (CHAT, {"tool_choice": "none"}), (CHAT, {"n": 2}), (MESSAGES, {})],
)
def test_a_request_that_logprobs_cannot_help_goes_as_it_came(upstream, reading, wire, more):
    upstream.send(json.dumps(wire.whole([("text", "Hi")])).encode(), headers={})
    sent = json.dumps(wire.body(TOOLS) | more).encode()
    httpx.post(reading.removesuffix("/v1") + wire.path, content=sent).raise_for_status()
    assert upstream.requests[-1][1] == sent


def test_a_back_end_that_refuses_logprobs_is_asked_without(upstream, reading):
    whole = json.dumps(completion_of(CALL)).encode()
    upstream.respond = lambda body: (400, {}, []) if b"logprobs" in body else (200, {}, [whole])
    assert ask(reading, CHAT, TOOLS, False)[0] == Told("", "", [DIM])


def test_so_may_one_answer_whole(upstream, reading):
    tokens = [logprobs_of(token)[0] for token, _ in hidden(f"On it.\n{SLIP}")]
    whole = completion_of("On it.", logprobs={"content": tokens})
    upstream.send(json.dumps(whole).encode(), headers={"content-type": "application/json"})
    assert ask(reading, CHAT, TOOLS, False)[0] == Told("", "On it.", [DIM])


def test_a_stream_is_joined_to_the_whole_reply_that_was_asked_for(upstream, reading):
    blocks = [("text", "On it."), ("call", "dim", '{"pct": 40}'), ("call", "dim", '{"pct": 5}')]
    upstream.send(*CHAT.frames(CHAT.stream(blocks)))
    joined = httpx.post(f"{reading}/chat/completions", json=CHAT.body(TOOLS)).json()
    for call in joined["choices"][0]["message"]["tool_calls"]:
        del call["index"]
    assert joined == CHAT.whole(blocks)


# Without the flag


def with_usage(piece, count):
    """Return a piece of any wire that states another count of tokens, if it states one."""
    pattern = r'("(?:completion_tokens|output_tokens|eval_count)": )\d+'
    return json.loads(re.sub(pattern, rf"\g<1>{count}", json.dumps(piece)))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("wire", [CHAT, OLLAMA, RESPONSES, MESSAGES])
@pytest.mark.parametrize(
    ("text", "count", "tools", "looks_swallowed"),
    [
        ("", 25, TOOLS, True),
        ("I will dim the lights in the den.", 34, TOOLS, True),
        ("I will dim the lights in the den.", 10, TOOLS, False),
        ("3.14159265358979323846264338327950", 35, TOOLS, False),
        ("ብርሃኑን አደበዝዛለሁ", 38, TOOLS, False),
        ("", 2, TOOLS, False),
        ("", 25, [], False),
    ],
)
def test_a_reply_that_looks_swallowed_gives_a_problem_and_one_line(
    upstream, plain, log, wire, stream, text, count, tools, looks_swallowed
):
    blocks, before = [("text", text)], len(log.read_text())
    if wire is OLLAMA:
        pieces = [line({"content": text}, None) | {"done": True, "done_reason": "stop"}]
        pieces[0]["eval_count"] = 0
    else:
        pieces = wire.stream(blocks) if stream else [wire.whole(blocks)]
    pieces = [with_usage(piece, count) for piece in pieces]
    frames = wire.frames(pieces) if stream else [json.dumps(pieces[0]).encode()]
    upstream.send(*frames, headers={})
    body = wire.body(tools, stream=stream, stream_options={"include_usage": True})
    raw = httpx.post(plain.removesuffix("/v1") + wire.path, json=body).text
    lines = log.read_text()[before:].splitlines()
    assert raw.count("swallowed_call") == len(lines) == looks_swallowed
    advice = "--read-logprobs may recover it" if wire in (CHAT, OLLAMA) else "has no logprobs"
    assert all(advice in one for one in lines)


@each_way
def test_so_does_a_failure_of_the_parser(upstream, plain, log, wire, stream):
    before, error = len(log.read_text()), json.dumps({"error": XML_ERROR}).encode()
    if stream:
        script(upstream, wire, [(None, {"content": "On it."})], error=XML_ERROR)
    else:
        upstream.send(error, status=500, headers={})
    told, _, raw = ask(plain, wire, TOOLS, stream)
    assert (told.has_failed, log.read_text()[before:].count("--read-logprobs")) == (True, 1)
    assert "swallowed_call" in raw if stream else raw == error.decode()


def test_no_real_providers_healthy_reply_looks_swallowed():
    path = os.environ.get("CALLSIFT_REPLIES")
    if not path:
        pytest.skip("CALLSIFT_REPLIES names no file of recorded replies")
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["healthy"] and row["request"]]
    settings, suspected = ProxySettings(load("any")), []
    for row in rows:
        kind = KINDS[{"chat": CHAT, **WIRES}[row["wire"]]]
        repairer = ReportingRepairer(settings, kind, row["request"])
        if isinstance(row["reply"], dict):
            repairer.completion(row["reply"])
        else:
            for piece in row["reply"]:
                repairer.feed_all(piece)
            repairer.finish_all()
        if "swallowed_call" in [problem.code for problem in repairer.problems]:
            suspected.append(row["path"])
    assert (suspected, len(rows) > 0) == ([], True)
