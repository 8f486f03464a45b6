"""From a model to its parser."""

import gc
import json
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import pytest
from transformers import AutoTokenizer

import callsift
from callsift import ModelSnapshot, for_model
from callsift.servers import hosting
from callsift.testing import forbid_tokenizers
from tests.chat_templates import NEW_FORMATS, template
from tests.support import GRANITE, SMOL, run, written

CALL = written("hermes", "dim", {"pct": 40})
THINKING = template("<tool_call>{{ c | tojson }}</tool_call>").replace("plan>", "think>")


def names(parser):
    return tuple(half and half.name for half in (parser.tool_format, parser.reasoning_style))


@pytest.fixture(scope="module")
def granite():
    return AutoTokenizer.from_pretrained(GRANITE)


@pytest.fixture(scope="module")
def smol():
    return AutoTokenizer.from_pretrained(SMOL)


def test_each_way_to_name_a_model(granite, tmp_path):
    granite.save_pretrained(tmp_path)
    ids = granite.encode(CALL)
    for model in (granite, SimpleNamespace(tokenizer=granite), tmp_path, GRANITE):
        parser = for_model(model)
        with forbid_tokenizers():
            (call,) = parser.parse(token_ids=ids).tool_calls
        assert (names(parser)[0], call.name) == ("granite4", "dim")


def test_the_template_that_serves_tools_counts(smol):
    several = {"default": smol.chat_template, "tool_use": THINKING}
    processor = SimpleNamespace(tokenizer=smol, chat_template=several)
    assert names(for_model(processor)) == ("hermes", "qwen3")


def test_either_half_may_be_named_or_left_out(smol):
    snapshot = ModelSnapshot(smol, chat_template=THINKING)
    assert names(for_model(snapshot, "pythonic")) == ("pythonic", "qwen3")
    assert names(for_model(snapshot, reasoning=None)) == ("hermes", None)
    assert names(for_model(snapshot, None)) == (None, "qwen3")


def test_a_format_that_nobody_has_registered_is_derived(smol):
    assert names(for_model(smol, chat_template=NEW_FORMATS["other keys"][0]))[0] == "derived"


def test_where_none_fits_it_says_why(smol):
    with pytest.raises(ValueError, match=r"so name one: .*tool"):
        for_model(smol)
    with pytest.raises(ValueError, match="needs a `response_template`"):
        for_model(smol, "hf")
    with pytest.raises((TypeError, ValueError), match="int"):
        for_model(5)


def test_threads_may_call_it_together_and_it_keeps_no_tokenizer():
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)
    with ThreadPoolExecutor(4) as pool:
        parsers = list(pool.map(for_model, [tokenizer] * 4))
    assert {(names(parser)[0], id(parser.vocab)) for parser in parsers} == {
        ("granite4", id(parsers[0].vocab))
    }
    kept = weakref.ref(tokenizer)
    del tokenizer
    gc.collect()
    assert kept() is None


def test_a_likely_slip_says_what_to_use(granite):
    assert "for_model" in callsift.detect(GRANITE).reason
    with pytest.raises(TypeError, match="for_model"):
        callsift.detect(granite)
    for name, advice in (
        ("callsift_hermes", "did you mean 'hermes'"),
        ("callsift_auto", "for_model"),
    ):
        with pytest.raises(callsift.UnknownParserError, match=advice):
            callsift.load(name)


def test_the_command_takes_a_model(granite, tmp_path):
    (log := tmp_path / "log").write_text(json.dumps({"token_ids": granite.encode(CALL)}))
    printed = run("callsift", "parse", "--model", GRANITE, "--jsonl", log).stdout
    assert json.loads(printed)["tool_calls"][0]["function"]["name"] == "dim"


# What adapters share


def test_a_host_keeps_its_own_parsing_where_none_fits_unless_one_is_named(
    smol, caplog, monkeypatch
):
    assert hosting.served_parser(smol) is None
    assert "leaves this model" in caplog.text
    monkeypatch.setenv("CALLSIFT_PARSER", "hermes")
    assert names(hosting.served_parser(smol)) == ("hermes", None)


@pytest.mark.parametrize(
    ("name", "parameters", "reason"),
    [("host:gone", "", "host:gone is gone"), ("host:moved", "text ids", "no longer takes `ids`")],
)
def test_a_host_whose_interface_has_moved_is_refused(monkeypatch, name, parameters, reason):
    host = ModuleType("host")
    host.__version__, host.moved = "9.0", lambda text, tokens: None
    monkeypatch.setitem(sys.modules, "host", host)
    hosting.require("host", {"host:moved": "text"})
    with pytest.raises(ImportError, match=f"cannot run in host 9.0: .*{reason}"):
        hosting.require("host", {name: parameters})


def test_no_adapter_imports_its_host_before_it_is_used():
    modules = ", ".join(f"callsift.servers.{one}" for one in ("transformers", "mlx_lm", "litellm"))
    printed = run(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)").stdout
    assert {"transformers", "mlx_lm", "litellm"}.isdisjoint(printed.split())
    assert "mlx_lm cannot be imported" in run("callsift", "run", "mlx_lm.server", expect=2).stderr
