"""The proxy before a real Ollama, whose model says what each test chooses."""

import json
from contextlib import contextmanager

import httpx
import ollama
import openai
import pytest

from tests.manual import commands
from tests.ollama.parrot import tokens_of, write_parrot
from tests.ollama.server import PARSERS, create, serving_ollama
from tests.serving import assemble, free_port, proxy
from tests.support import tool
from tests.swallowing import Told, ask
from tests.wires import CHAT, MESSAGES, OLLAMA, RESPONSES

TOOLS = [tool("note", text="string")]
WAYS = [(wire, stream) for wire in (CHAT, OLLAMA) for stream in (True, False)]


def in_json(arguments, name="note", closer="\n</tool_call>"):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}{closer}'


def in_tags(body):
    return f"<tool_call>\n<function=note>\n{body}\n</function>\n</tool_call>"


def in_harmony(arguments):
    thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
    return (
        f"{thought}<|channel|>commentary to=functions.note <|constrain|>json<|message|>{arguments}"
    )


COMMA = in_json('{"text": "a",}')
UNCLOSED = in_tags("<parameter=text>\na")

# Ollama's parser, what the model writes, and the reasoning, content and text that it means.
SLIPS = {
    "a trailing comma": ("hermes", COMMA, "", "", "a"),
    "a raw newline": ("hermes", in_json('{"text": "a\nb"}'), "", "", "a\nb"),
    "a bad escape": ("hermes", in_json(r'{"text": "\d+"}'), "", "", r"\d+"),
    "single quotes": ("hermes", in_json("{'text': 'a'}"), "", "", "a"),
    "a missing brace": ("hermes", in_json('{"text": "a"'), "", "", "a"),
    "a name in the wrong case": ("hermes", in_json('{"text": "a"}', "Note"), "", "", "a"),
    "tags for JSON": ("hermes", in_tags("<parameter=text>\na\n</parameter>"), "", "", "a"),
    "after prose": ("hermes", f"On it.\n{COMMA}", "", "On it.", "a"),
    "whole characters": ("hermes", in_json('{"text": "café 東京",}'), "", "", "café 東京"),
    "after reasoning": ("thinking", f"<think>\nHm.\n</think>\n\n{COMMA}", "Hm.", "", "a"),
    "a missing closer": ("coder", UNCLOSED.removesuffix("</tool_call>"), "", "", "a"),
    "a value that is not closed": ("coder", f"On it.\n{UNCLOSED}", "", "On it.", "a"),
    "JSON for tags": ("coder", in_json('{"text": "a"}'), "", "", "a"),
    "after reasoning that the prompt opened": (
        "qwen3.5",
        f"Hm.\n</think>\n\n{UNCLOSED}",
        "Hm.",
        "",
        "a",
    ),
    "a trailing comma in Harmony": ("harmony", in_harmony('{"text": "a",}'), "Hm.", "", "a"),
    "a raw newline in Harmony": ("harmony", in_harmony('{"text": "a\nb"}'), "Hm.", "", "a\nb"),
}


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def reading(port):
    ((_, _, upstream, *flags),) = commands("Ollama")
    with proxy(upstream.replace("11434", str(port)), *flags) as (url, _):
        yield url


@pytest.fixture
def parrot(tmp_path, port):
    """Ollama hangs after its parser has failed, so each request gets a new one."""

    @contextmanager
    def parrot(parser, tokens):
        write_parrot(tokens, weights := tmp_path / "parrot.gguf")
        with serving_ollama(tmp_path, port) as origin:
            create(origin, "m", weights, PARSERS[parser])
            yield origin

    return parrot


def each_reply(parrot, url, parser, tokens):
    for wire, stream in WAYS:
        with parrot(parser, tokens):
            yield ask(url, wire, TOOLS, stream)


@pytest.mark.parametrize("slip", SLIPS)
def test_a_call_that_ollama_loses_is_recovered(parrot, reading, slip):
    parser, text, reasoning, content, meant = SLIPS[slip]
    with parrot(parser, tokens_of(text)) as origin:
        alone = ask(origin, OLLAMA, TOOLS, False)[0]
    assert (alone.calls, "note" in alone.content) == ([], False)
    for told, _, raw in each_reply(parrot, reading, parser, tokens_of(text)):
        assert told == Told(reasoning, content, [("note", {"text": meant})])
        assert "logprob" not in raw


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        ("hermes", "It is done."),
        ("hermes", "On it.\n" + in_json('{"text": "a"}')),
        ("thinking", f"<think>\nOr {COMMA}? No.\n</think>\n\nIt is done."),
        ("coder", in_tags("<parameter=text>\n  a < b\n</parameter>")),
        ("harmony", in_harmony('{"text": "a"}')),
    ],
)
def test_a_healthy_reply_is_what_ollama_alone_gives(parrot, reading, parser, text):
    with parrot(parser, tokens_of(text)) as origin:
        for wire, stream in WAYS:
            assert ask(reading, wire, TOOLS, stream)[:2] == ask(origin, wire, TOOLS, stream)[:2]
        for wire in (CHAT, OLLAMA):
            direct, through = (ask(url, wire, TOOLS, False)[2] for url in (origin, reading))
            assert shape_of(json.loads(through)) == shape_of(json.loads(direct))


def shape_of(value):
    if isinstance(value, dict):
        return {key: shape_of(one) for key, one in value.items()}
    return [shape_of(one) for one in value] if isinstance(value, list) else type(value)


def test_a_second_call_that_it_loses_is_recovered_too(parrot, reading):
    text = in_json('{"text": "b"}') + "\n" + COMMA
    for told, _, _ in each_reply(parrot, reading, "hermes", tokens_of(text)):
        assert told.calls == [("note", {"text": "b"}), ("note", {"text": "a"})]


def test_a_character_that_is_split_over_tokens_gives_no_call(parrot, reading):
    before, after = in_json('{"text": "caf|!",}').split("|")
    tokens = [before.encode() + b"\xc3", b"\xa9" + after.encode()]
    for told, codes, _ in each_reply(parrot, reading, "hermes", tokens):
        assert (told, codes) == (Told("", "", []), ["swallowed_call"])


def test_nor_does_a_value_whose_end_is_lost_with_the_failure(parrot, reading):
    before, after = in_tags("<parameter=text>\nrm -r /tmp|/build").split("|")
    for told, _, _ in each_reply(parrot, reading, "coder", [*tokens_of(before), after.encode()]):
        assert (told.calls, told.has_failed) == ([], True)


def test_nor_an_example_at_which_its_parser_fails(parrot, reading):
    tokens = tokens_of(f"Like so:\n```\n{UNCLOSED}\n```\nShall I?")
    for told, _, _ in each_reply(parrot, reading, "coder", tokens):
        assert (told.calls, told.has_failed) == ([], True)


@pytest.mark.parametrize(("parser", "text"), [("hermes", COMMA), ("coder", UNCLOSED)])
def test_the_official_clients_get_the_call(parrot, reading, parser, text):
    body = CHAT.body(TOOLS)
    with parrot(parser, tokens_of(text)):
        chunks = openai.OpenAI(base_url=reading, api_key="none").chat.completions.create(
            **body, stream=True
        )
        choice = assemble(chunks)
    assert (choice["finish_reason"], len(choice["message"]["tool_calls"])) == ("tool_calls", 1)
    with parrot(parser, tokens_of(text)):
        (call,) = ollama.Client(reading.removesuffix("/v1")).chat(**body).message.tool_calls
    assert call.function.arguments == {"text": "a"}


@pytest.mark.parametrize(("parser", "text"), [("hermes", COMMA), ("coder", UNCLOSED)])
def test_without_the_flag_each_lost_call_gets_a_line(parrot, port, tmp_path, parser, text):
    log, upstream = tmp_path / "proxy.log", f"http://127.0.0.1:{port}/v1"
    with log.open("w") as file, proxy(upstream, "--all-paths", log=file) as (url, _):
        for wire in (CHAT, OLLAMA, RESPONSES, MESSAGES):
            for stream in (True, False):
                before, body = len(log.read_text()), wire.body(TOOLS, stream=stream)
                with parrot(parser, tokens_of(text)):
                    httpx.post(url.removesuffix("/v1") + wire.path, json=body, timeout=60)
                advice = "may recover it" if wire in (CHAT, OLLAMA) else "has no logprobs"
                assert log.read_text()[before:].count(advice) == 1, (wire.path, stream)


def test_a_model_is_created_through_the_proxy_that_was_given_no_v1(tmp_path, port):
    write_parrot(tokens_of("It is done."), weights := tmp_path / "parrot.gguf")
    with weights.open("ab") as file:
        file.write(bytes(70 << 20))
    with serving_ollama(tmp_path, port) as origin, proxy(origin, "--all-paths") as (url, _):
        digest = ollama.Client(url.removesuffix("/v1")).create_blob(weights)
        assert httpx.head(f"{origin}/api/blobs/{digest}").is_success
        write_parrot(tokens_of("It is done."), weights)
        create(url.removesuffix("/v1"), "m", weights, PARSERS["hermes"])
        assert ask(url, CHAT, TOOLS, False)[0].content == "It is done."
