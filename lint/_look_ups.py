"""Turning the encoding of one special token into a look-up, where both give the same.

tokenizer.encode("</think>", add_special_tokens=False)[0]   ->  self.vocab["</think>"]
tokenizer.encode(END, add_special_tokens=False)             ->  [self.vocab[END]]
"""

import ast
import re

from callsift.lint._finding import Edit
from callsift.lint._literals import attribute_sources, literals
from callsift.lint._request_path import RequestPath
from callsift.lint._syntax import assignments, last_name, positional_names, words_of
from callsift.lint._values import Scope

# `</think>`, `<|im_end|>`, `<｜tool▁sep｜>`, `<mm:think>`, `[TOOL_CALLS]`
SPECIAL_TOKEN = re.compile(r"<[|｜/]{0,2}[\w▁-]+(?::[\w▁-]+)?[|｜]?>|\[/?[A-Z][A-Z_]+\]")

_WITH_VOCAB = ("ToolParser", "ReasoningParser", "ParserEngine", "ToolAdapter", "ReasoningAdapter")
_SEVERAL = {"seq", "seqs", "sequence", "sequences", "subsequence", "pieces"}


def has_vocab(path: RequestPath, parser: Scope) -> bool:
    """Whether `self.vocab` is the tokenizer's vocabulary in this class."""
    if path.parsers.get(parser) != "vllm":
        return path.is_callsift(parser)
    lineage = path.names.lineage(parser)
    definers = [base for base in lineage if any(attribute_sources(base, "vocab", path))]
    if any(base.name not in _WITH_VOCAB for base in definers):
        return False
    outside = path.names.outside_bases(parser)
    return bool(definers) or any(b.startswith("vllm.") and b.endswith(_WITH_VOCAB) for b in outside)


def look_up_for(path: RequestPath, method: Scope, call: ast.Call) -> Edit | None:
    """Return the edit for a call of `encode`, unless it could change what the parser does."""
    node, parser, module = method.node, method.parent, method.module
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or not parser:
        return None
    if not _is_plain_encode(call) or path.parsers.get(parser) != "vllm":
        return None
    if not positional_names(node) or method.decorators & {"staticmethod", "classmethod"}:
        return None
    if not (has_vocab(path, parser) and _is_on_own_tokenizer(node, call)):
        return None
    markers = literals(path, call.args[0], method)
    if not markers or not all(map(SPECIAL_TOKEN.fullmatch, markers)):
        return None
    marker = ast.get_source_segment(module.source, call.args[0])
    text, replaced = f"{positional_names(node)[0]}.vocab[{marker}]", _with_index(node, call)
    if replaced is call:
        if _expects_several(node, call):
            return None
        text = f"[{text}]"
    old = ast.get_source_segment(module.source, replaced) or ""
    if "#" in old or not _is_source_of(old, replaced):  # no comment may be lost
        return None
    last_line, last_offset = replaced.end_lineno or 0, replaced.end_col_offset or 0
    start = replaced.lineno, module.column(replaced.lineno, replaced.col_offset)
    return Edit(start, (last_line, module.column(last_line, last_offset)), text)


def _is_plain_encode(call: ast.Call) -> bool:
    """Without `add_special_tokens=False`, many tokenizers put a token in front."""
    match call:
        case ast.Call(
            func=ast.Attribute(attr="encode"),
            args=[_],
            keywords=[ast.keyword(arg="add_special_tokens", value=ast.Constant(value=False))],
        ):
            return True
    return False


def _is_on_own_tokenizer(method: ast.FunctionDef | ast.AsyncFunctionDef, call: ast.Call) -> bool:
    """Whether it is the tokenizer that `vocab` comes from, and the base class has it already."""
    assert isinstance(call.func, ast.Attribute)
    instance, *others = positional_names(method)
    receiver = ast.unparse(call.func.value)
    if receiver == f"{instance}.model_tokenizer":
        return True
    if method.name != "__init__" or others[:1] != [receiver]:
        return False
    if any(ast.unparse(target) == receiver for target, _ in assignments(method)):
        return False
    before = (ast.unparse(one) for one in method.body if (one.end_lineno or 0) < call.lineno)
    passes_it_on = re.compile(rf"super\(.*?\)\.__init__\((?:tokenizer=)?{receiver}[,)]")
    return any(map(passes_it_on.match, before))


def _with_index(method: ast.AST, call: ast.Call) -> ast.expr:
    """Return the call with the `[0]` or `[-1]` that follows it, if one does."""
    for node in ast.walk(method):
        if isinstance(node, ast.Subscript) and node.value is call:
            return node if ast.unparse(node.slice) in ("0", "-1") else call
    return call


def _expects_several(method: ast.AST, call: ast.Call) -> bool:
    """Whether the code slices the ids, or keeps them under a name such as `end_id_sequence`."""
    sliced = (node.value for node in ast.walk(method) if isinstance(node, ast.Subscript))
    targets = (target for target, value in assignments(method) if call in ast.walk(value))
    return call in sliced or any(words_of(last_name(target)) & _SEVERAL for target in targets)


def _is_source_of(text: str, node: ast.expr) -> bool:
    """Python 3.11 gives wrong places for some expressions in f-strings."""
    try:
        return ast.dump(ast.parse(f"({text})", mode="eval").body) == ast.dump(node)
    except SyntaxError:
        return False
