"""Nothing in a host's base classes goes unnoticed, and a release that differs is found out."""

import ast
import inspect
import pkgutil
import sys
from textwrap import dedent

import pytest

from callsift.servers._hosts import versions
from callsift.servers.sglang import _self_test as sglang_check
from callsift.servers.vllm import _hooks as vllm_check
from tests.hosts import sglang_server, vllm_server  # noqa: F401

_STREAMING_STATE = "state of the host's own streaming code, which the adapter replaces"
_KEPT = "the base class keeps it, and the adapter reads a frozen vocab instead"
_BY_NAME = "a request's grammar comes from the declaration, not from a name in the host's table"
# For each adapter, what it leaves at the host's default, and why it may.
NOT_NEEDED = {
    "vllm._unified:UnifiedParser": {
        "model_tokenizer": _KEPT,
        "reasoning_parser tool_parser": "they return the halves, which the base class builds",
        "reasoning_parser_cls tool_parser_cls tool_strict_level": "`parser_class` sets them",
        "set_history_tool_call_count": "it seeds the count from which Kimi's ids are made",
    },
    "vllm._halves:ToolHalf": {
        "model_tokenizer vocab tools": _KEPT,
        "structural_tag_model get_structural_tag": _BY_NAME,
        "default_tool_strict_level": "it is read from vLLM's own parser for the family",
        "current_tool_id current_tool_name_sent prev_tool_call_arr": _STREAMING_STATE,
        "streamed_args_for_tool get_remaining_unstreamed_args": _STREAMING_STATE,
    },
    "vllm._halves:ReasoningHalf": {
        "model_tokenizer vocab": _KEPT,
        "prepare_structured_tag": "no parser of vLLM's sets it either",
    },
    "sglang._tools:ToolDetector": {
        "current_tool_id current_tool_name_sent tool_call_separator": _STREAMING_STATE,
        "parse_base_json prev_tool_call_arr streamed_args_for_tool": _STREAMING_STATE,
        "get_structural_tag_name": _BY_NAME,
        "parses_required_natively get_required_tool_parser": "a forced call always has a grammar",
        "parses_without_tools": "a client that declares no tool has not asked for calls",
    },
    "sglang._reasoning:ReasoningDetector": {
        "continue_final_message previous_content previous_count": "the prompt shows all of that",
        "stripped_think_start tool_start_at_line_start": _STREAMING_STATE,
        "think_start_token think_end_token": "they are passed to the base class by position",
        "get_think_end_token_ids in_reasoning": "they return what the adapter has set",
        "get_answer_frame": "the request's grammar has the frame around the answer",
        "get_think_end_lookahead_id": "the request's grammar covers a call that ends reasoning",
    },
}


def offered_by(base):
    """The public names of a class, and those that its constructor sets."""
    constructor = ast.parse(dedent(inspect.getsource(base.__init__)))
    names = {*vars(base), *_assigned_in(constructor)}
    return {name for name in names if not name.startswith("_")}


def set_by(adapter):
    """What an adapter overrides, assigns, passes to its base, or copies from the host's own."""
    module = inspect.getmodule(adapter)
    source = ast.parse(inspect.getsource(adapter))
    passed = {
        keyword.arg
        for call in ast.walk(source)
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "super().__init__"
        for keyword in call.keywords
    }
    return {*vars(adapter), *_assigned_in(source), *passed, *getattr(module, "_AS_ITS_OWN", ())}


def _assigned_in(tree):
    stored = (
        n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
    )
    return {node.attr for node in stored if ast.unparse(node.value) == "self"}


@pytest.mark.parametrize("name", NOT_NEEDED)
def test_every_attribute_and_hook_is_set_or_listed_as_not_needed(name):
    adapter = pkgutil.resolve_name(f"callsift.servers.{name}")
    listed = {one for names in NOT_NEEDED[name] for one in names.split()}
    assert offered_by(adapter.__base__) - set_by(adapter) - listed == set()
    assert listed & set_by(adapter) == set()


CHECKS = {"vllm": vllm_check.check_vllm, "sglang": sglang_check.check_sglang}
BASES = {
    "vllm": "vllm.reasoning:ReasoningParser",
    "sglang": "sglang.srt.parser.reasoning_parser:BaseReasoningFormatDetector",
}


@pytest.fixture(params=CHECKS)
def untested(request, monkeypatch):
    """One of the hosts, which claims to be a release from the future."""
    monkeypatch.setattr(versions, "version", lambda package: "9.1.0")
    versions.check_host.cache_clear()
    yield request.param
    versions.check_host.cache_clear()


def test_a_release_that_passes_the_self_test_goes_on_with_a_warning(untested, caplog):
    CHECKS[untested]()
    CHECKS[untested]()
    assert caplog.text.count(f"passed its self-test in {untested} 9.1.0") == 1


def test_one_that_fails_stops_with_the_reason_in_the_first_line(untested, monkeypatch):
    method = {"vllm": "is_reasoning_end", "sglang": "detect_and_parse"}[untested]
    monkeypatch.setattr(pkgutil.resolve_name(BASES[untested]), method, lambda self, novel: None)
    with pytest.raises(RuntimeError) as failure:
        CHECKS[untested]()
    first_line = str(failure.value).splitlines()[0]
    assert first_line.startswith(f"callsift cannot run in {untested} 9.1.0")
    assert first_line.endswith(f"{method} has a new argument, novel")


@pytest.mark.parametrize("untested", ["vllm"], indirect=True)
def test_vllm_does_not_hide_the_reason_behind_its_own_message(untested, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "callsift.servers.vllm._halves", None)
    with pytest.raises(
        RuntimeError, match=r"^callsift cannot run in vllm 9.1.0: ModuleNotFoundError"
    ):
        vllm_server.running(tmp_path, "hermes", "qwen3").__enter__()
