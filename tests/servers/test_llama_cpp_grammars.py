"""Our GBNF in a real llama.cpp server, which `make test-llama` installs."""

import os

import httpx
import pytest

import callsift
from callsift.testing import _sample_tools
from examples.llama_cpp import MODEL, server, weights
from examples.llama_grammar import FLAGS, FORMATS, TOOLS, forced_call
from tests.samples import FORMATS as ALL_FORMATS
from tests.support import calls_of, load
from tests.writing.test_accepted import KEYWORDS, only
from tests.writing.test_round_trips import STYLES
from tests.writing.test_structural_tag import ODD_SCHEMAS

if not (PROGRAM := os.environ.get("LLAMA_SERVER")):
    pytest.skip("set LLAMA_SERVER to llama.cpp's llama-server", allow_module_level=True)


@pytest.fixture(scope="module")
def url():
    with weights() as model, server(PROGRAM, "--model", model, *FLAGS) as started:
        yield started


def complete(url, grammar, size, words="", **more):
    prompt = "<|start_of_role|>" + words  # without that, this model overflows in half precision
    body = {"prompt": prompt, "grammar": grammar, "n_predict": size, "temperature": 0, **more}
    address = url.removesuffix("/v1") + "/completion"
    return httpx.post(address, json=body, timeout=120, trust_env=False).json()


def loads(url, grammar):
    """The server answers even if it cannot read a grammar, so this one must first write a sign."""
    signed = grammar.replace("root ::= ", 'root ::= "~" ', 1)
    return complete(url, signed, 1).get("content", "").startswith("~")


def test_a_grammar_that_does_not_load_is_noticed(url):
    assert (loads(url, 'root ::= "a"\n'), loads(url, "root ::= Token(1)\n")) == (True, False)


@pytest.mark.parametrize("name", ALL_FORMATS)
def test_every_format_loads(url, name):
    parser = load(name, STYLES.get(name))
    for choice, thinking in (("auto", False), ("required", True)):
        assert loads(url, parser.gbnf(_sample_tools.TOOLS, choice, True, True, thinking))


@pytest.mark.parametrize("name", ["hermes", "qwen3_coder"])
def test_so_does_every_kind_of_schema(url, name):
    schemas = [schema for schema, _, _ in KEYWORDS] + ODD_SCHEMAS
    schemas += [{"pattern": "^(a{1,90}b){1,90}$"}, {"type": "array", "maxItems": 50_000}]
    properties = {f"k{number}": schema for number, schema in enumerate(schemas)}
    assert loads(url, load(name).gbnf(only({"properties": properties}), "required"))


@pytest.mark.parametrize("name", FORMATS)
def test_the_model_writes_a_valid_forced_call(url, name):
    message = forced_call(url, name)
    ((called, arguments),) = calls_of(message)
    assert (called, arguments["city"], message.problems) == ("get_weather", "Paris", [])


def test_with_a_vocab_it_writes_the_control_tokens(url):
    parser = callsift.load("granite4", vocab=callsift.Vocab.from_pretrained(MODEL))
    grammar = parser.gbnf(TOOLS, "get_weather", strict=True)
    ids = complete(url, grammar, 60, "user<|end_of_role|>Weather in Paris?", return_tokens=True)[
        "tokens"
    ]
    assert parser.vocab["<tool_call>"] in ids
    assert len(parser.parse(token_ids=ids).tool_calls) == 1
