"""A tokenizer is used on the request path.

Request threads share one tokenizer. An encode that changes its truncation or padding makes other
threads fail or get wrong ids. A decode borrows the same backend, and token by token it garbles
characters that span tokens. Servers build parsers for each request, so `__init__` counts.

Bad:
    end_id = self.model_tokenizer.encode("</think>")[0]

Good:
    end_id = self.vocab["</think>"]

Limits: a tokenizer is known by its name, its annotation, its origin or the arguments it is given.
Code in other packages is not followed.
"""

import ast
from collections.abc import Iterator

from callsift.lint import _tokenizers
from callsift.lint._finding import Finding
from callsift.lint._flow import CallSite
from callsift.lint._project import Module, last_name
from callsift.lint._request_path import RequestPath
from callsift.lint._values import External, Function, Known, State, TokenizerMethod

CODE = "TOK001"

_CALLS_ITS_ARGUMENT = (
    "map",
    "filter",
    "starmap",
    "sorted",
    "submit",
    "to_thread",
    "run_in_executor",
)


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    for function, call in path.calls():
        if method := _method_used(call):
            what = f"tokenizer.{method} is called on the request path"
            yield path.finding(function, call.node, CODE, what, _advice(method, call.node))
    for function, write in path.writes():
        if (
            Known.TOKENIZER in write.target
            and (name := last_name(write.node)) in _tokenizers.SETTINGS
        ):
            what = f"tokenizer.{name} is set on the request path"
            yield path.finding(function, write.node, CODE, what, _advice(name, None))


def _method_used(call: CallSite) -> str:
    name = last_name(call.node.func)
    methods = [value.name for value in call.callee if isinstance(value, TokenizerMethod)]
    if name in ("encode", "decode") and _tokenizers.has_codec_arguments(call.node):
        # Text, unless the receiver is a tokenizer and nothing else.
        receivers = {value for value in call.receiver if not isinstance(value, State)}
        if not call.node.args or receivers != {Known.TOKENIZER}:
            return ""
    if Known.TOKENIZER in call.callee:
        return "__call__"
    if name in _CALLS_ITS_ARGUMENT:
        methods += [
            v.name for given in call.arguments for v in given if isinstance(v, TokenizerMethod)
        ]
    if methods:
        return min(methods)
    return name if _gives_itself_away(call, name) else ""


def _gives_itself_away(call: CallSite, name: str) -> bool:
    """Whether a call on something unknown can only be a tokenizer's."""
    if not isinstance(call.node.func, ast.Attribute) or name not in _tokenizers.METHODS:
        return False
    if any(isinstance(value, Function) for value in call.callee):
        return False
    if name in _tokenizers.UNMISTAKABLE_METHODS or _tokenizers.has_tokenizer_keyword(call.node):
        return True
    unknown = all(isinstance(value, State | External) for value in call.receiver)
    return unknown and _tokenizers.may_name_one(last_name(call.node.func.value))


def _advice(method: str, call: ast.Call | None) -> str:
    if "decode" in method or method == "convert_tokens_to_string":
        return "compare ids with self.vocab[token], or read the text that the server passes"
    if "trunc" in method or "padding" in method or method == "apply_chat_template":
        return "leave this to the server, and look markers up with self.vocab[token]"
    match call and call.args:
        case [ast.Constant(value=str(token)), *_] if len(token) < 60:
            return f"look the id up instead: self.vocab[{token!r}]"
    return "look the id up instead: self.vocab[token]"
