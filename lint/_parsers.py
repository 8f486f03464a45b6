"""Which classes are parsers: by a base, by the settings, or by their own methods."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from callsift.lint._names import Names
from callsift.lint._syntax import last_name, names_in, words_of
from callsift.lint._values import Scope

Family: TypeAlias = Literal["callsift", "vllm", "other"]
"""vLLM gives a parser its tokenizer as the first argument, and most of them a `vocab`."""

_BY_PRIORITY: tuple[Family, ...] = ("callsift", "vllm", "other")
_VLLM_BASES = ("ToolParser", "ReasoningParser")
_SGLANG_BASES = ("BaseFormatDetector", "BaseReasoningFormatDetector")
_HOST_SUFFIXES = ("Parser", "Detector", "ParserEngine", "ToolAdapter", "ReasoningAdapter")
_NOT_PARSERS = ("ArgumentParser", "DataParser", "ConfigParser")
_REGISTRIES = {"ToolParserManager", "ReasoningParserManager"}

# Methods that the hosts call. One is enough to show what a class is for.
HOOKS = (
    *("extract_tool_calls", "extract_tool_calls_streaming", "parse_delta", "is_reasoning_end"),
    *("extract_reasoning", "extract_reasoning_streaming", "extract_reasoning_content"),
    *("extract_reasoning_content_streaming", "detect_and_parse", "parse_streaming_increment"),
    *("stream_chunk", "parse_complete", "feed_tool_block", "get_reasoning_open_tag"),  # lmdeploy's
)
PARSING_FUNCTIONS = ("parse_tool_call",)  # in mlx-lm, a parser is a module that has this
FEEDS = re.compile(
    r"feed(?:_\w+)?|push(?:_(?:token|chunk|delta|text|ids)\w*)?"
    r"|(?:parse|process|consume|on|add)_(?:stream|chunk|delta|token|increment)\w*"
)
_ENDINGS = {"finish", "finalize", "flush"}
_REPLY = re.compile(r"tool_?call|function_?call|reasoning|think", re.IGNORECASE).search
_DRIVES = {"parse", "extract", "detect"}


@dataclass(frozen=True)
class Declared:
    """The parsers that the settings name, each by its own name or by a dotted one."""

    bases: Sequence[str] = ()
    classes: Sequence[str] = ()

    @property
    def words(self) -> set[str]:
        return {name.rpartition(".")[2] for name in (*self.bases, *self.classes)}


def is_named_as_parser(name: str) -> bool:
    return name.endswith(_HOST_SUFFIXES) and not name.endswith(_NOT_PARSERS)


def family_of(names: Names, scope: Scope, declared: Declared) -> Family | None:
    lineage, outside = names.lineage(scope), list(names.outside_bases(scope))
    families = {family_of_base(dotted, declared) for dotted in outside}
    for ancestor in lineage:
        assert isinstance(ancestor.node, ast.ClassDef)
        package = ancestor.module.name.partition(".")[0]
        if package == "vllm" and ancestor.name in (*_VLLM_BASES, "Parser"):
            families.add("vllm")
        if any(names_in(one) & _REGISTRIES for one in ancestor.node.decorator_list):
            families.add("other" if _is_in_lmdeploy(package, outside) else "vllm")
        if package == "sglang" and ancestor.name in (*_SGLANG_BASES, "ReasoningParser"):
            families.add("other")
        if _is_listed(_dotted(ancestor), declared.bases):
            families.add("other")
    if _is_listed(_dotted(scope), declared.classes) or _reads_a_stream(lineage):
        families.add("other")
    return next((family for family in _BY_PRIORITY if family in families), None)


def _is_in_lmdeploy(package: str, bases: list[str]) -> bool:
    """Its registries have the names of vLLM's, but it gives a parser no tokenizer."""
    return package == "lmdeploy" or any(base.startswith("lmdeploy.") for base in bases)


def family_of_base(dotted: str, declared: Declared) -> Family | None:
    """Tell whose parser a class of another package is."""
    package, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if package == "callsift":
        return "callsift" if name.endswith(("Parser", "Fallback")) else None
    if package in ("sglang", "lmdeploy"):
        return "other" if is_named_as_parser(name) else None
    if name in _VLLM_BASES or (package == "vllm" and is_named_as_parser(name)):
        return "vllm"
    return "other" if name in _SGLANG_BASES or _is_listed(dotted, declared.bases) else None


def drives(function: Scope, parser: Scope) -> bool:
    """Whether a function beside a parser runs it over a whole output, as `parse_text` might."""
    node = function.node
    if (
        not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        or function.parent is not parser.parent
    ):
        return False
    words = words_of(node.name)
    if not words & _DRIVES or "test" in words or function.module.is_for_scripts(node):
        return False
    called = {last_name(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
    return parser.name in called and not called.isdisjoint(parser.bindings)


def _reads_a_stream(lineage: list[Scope]) -> bool:
    """Whether a class has a host's hook, or is fed in pieces and has more to show for it."""
    methods = {
        name
        for ancestor in lineage
        for name, sources in ancestor.bindings.items()
        if any(isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef) for one in sources)
    }
    if not methods.isdisjoint(HOOKS):
        return True
    if not any(map(FEEDS.fullmatch, methods)):
        return False
    if any(is_named_as_parser(ancestor.name) for ancestor in lineage):
        return True
    texts = (one.module.text_of(one.node) for one in lineage if isinstance(one.node, ast.stmt))
    return bool(methods & _ENDINGS) and any(map(_REPLY, texts))


def _dotted(scope: Scope) -> str:
    return f"{scope.module.name}.{scope.name}"


def _is_listed(dotted: str, listed: Iterable[str]) -> bool:
    """`acme.Base` also names `acme.parsers.base.Base`, as packages export their classes again."""
    *path, name = dotted.split(".")
    for *wanted_path, wanted in (one.split(".") for one in listed):
        rest = iter(path)
        if wanted == name and all(part in rest for part in wanted_path):
            return True
    return False
