"""A tokenizer is used on the request path.

Request threads share one tokenizer. An encode that changes its truncation or padding makes other
threads fail or get wrong ids. A decode borrows the same backend, and token by token it garbles
characters that span tokens. Servers build parsers for each request, so `__init__` counts.

Bad:
    end_id = self.model_tokenizer.encode("</think>", add_special_tokens=False)[0]

Good:
    end_id = self.vocab["</think>"]

What to do instead:
    One token: look it up, as above. `--fix` does that in vLLM's parsers. A parser without
        `self.vocab` can ask `tokenizer.convert_tokens_to_ids(token)`.
    A marker of several tokens, such as `<|open|>think<|sep|>`: no look-up gives it, and the ids of
        its plain words depend on the text around them. Find it in the text. If you need ids, look
        up its special tokens, `<|open|>` and `<|sep|>`. In a callsift parser, just declare it.
    Decoding: read the text that the server passes, or compare ids with ones you have looked up.
    A copy or a lease that only this thread uses: that is still a finding. Suppress it, and give
        that as the reason.

Limits: a tokenizer is known by its origin, position, annotation or name, or by the arguments it is
given. Code in other packages is judged by its name, and is not followed.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from callsift.lint import _containers, _tokenizers
from callsift.lint._facts import CallSite
from callsift.lint._finding import Finding
from callsift.lint._flow import library
from callsift.lint._literals import literals
from callsift.lint._look_ups import SPECIAL_TOKEN, has_vocab, look_up_for
from callsift.lint._module import Module
from callsift.lint._request_path import RequestPath
from callsift.lint._syntax import last_name, words_of
from callsift.lint._values import External, Known, Scope, State, TokenizerMethod, known

CODE = "TOK001"
IS_ABOUT_SAFETY = True

# Functions that take a method and never call it.
_INSPECTORS = (
    *("callable", "cast", "getattr", "hasattr", "setattr", "__setattr__", "isinstance", "type"),
    *("id", "print", "repr", "str", "bool", "dict", "SimpleNamespace", "signature", "update"),
    *("getfullargspec", "supports_kw", "debug", "info", "warning", "error"),
    *_containers.STORES,
    *_containers.TAKES,
)
_LONGEST_QUOTED = 60


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    for function, call in path.calls():
        if method := _method_used(call):
            what = f"tokenizer.{method} is called on the request path"
        elif method := _library_function(call):
            what = f"{method} uses a tokenizer on the request path"
        else:
            continue
        fix = look_up_for(path, function, call.node)
        advice = _advice(path, function, method, call.node.args[:1])
        yield replace(path.finding(function, call.node, CODE, what, advice), fix=fix)
    for function, write in path.writes():
        if Known.TOKENIZER in write.target and write.attribute in _tokenizers.SETTINGS:
            what = f"tokenizer.{write.attribute} is set on the request path"
            advice = _advice(path, function, write.attribute, [])
            yield path.finding(function, write.node, CODE, what, advice)


def _method_used(call: CallSite) -> str:
    name = last_name(call.node.func)
    methods = [value.name for value in call.callee if isinstance(value, TokenizerMethod)]
    if name in ("encode", "decode") and _tokenizers.has_codec_arguments(call.node):
        # Text, unless the receiver is a tokenizer and nothing else.
        if not call.node.args or known(call.receiver) != {Known.TOKENIZER}:
            return ""
    is_handed_one = any(known(values) == {Known.TOKENIZER} for values in call.arguments[:1])
    if (Known.TOKENIZER in call.callee and not is_handed_one) or _runs_a_tokenizer(call, name):
        return "__call__"
    if Known.ANY_MEMBER in call.callee:
        return "<any method>"
    if _calls_its_arguments(call, name):
        given = (value for values in call.arguments for value in values)
        methods += [value.name for value in given if isinstance(value, TokenizerMethod)]
    if methods:
        return min(methods)
    return name if _gives_itself_away(call, name) else ""


def _runs_a_tokenizer(call: CallSite, name: str) -> bool:
    """As `map(tokenizer, texts)` does."""
    is_runner = name in (*library.RUNNERS, *library.MAPPERS) and not call.is_followed
    return is_runner and any(Known.TOKENIZER in values for values in call.arguments[:1])


def _calls_its_arguments(call: CallSite, name: str) -> bool:
    """Code that cannot be read is taken to call a method, unless it wraps or inspects it."""
    if call.is_followed or name in _INSPECTORS or isinstance(call.node.func, ast.Call):
        return False
    return not any(library.is_wrapper(dotted.rpartition(".")[2]) for dotted in _names(call))


def _gives_itself_away(call: CallSite, name: str) -> bool:
    """Whether a call on something unknown can only be a tokenizer's."""
    if not isinstance(call.node.func, ast.Attribute) or call.is_followed:
        return False
    if not _tokenizers.is_method(name):
        return False
    if name in _tokenizers.UNMISTAKABLE_METHODS or _tokenizers.has_tokenizer_keyword(call.node):
        return True
    unknown = all(isinstance(value, State | External) for value in call.receiver)
    return unknown and _tokenizers.may_name_one(last_name(call.node.func.value))


def _library_function(call: CallSite) -> str:
    """Return the name of the other package's function that encodes or decodes here, if any."""
    if call.is_followed:
        return ""
    is_given_one = any(Known.TOKENIZER in values for values in call.arguments)
    is_given_one |= any(_tokenizers.names_one(k.arg or "") for k in call.node.keywords)
    for dotted in _names(call):
        if _tokenizers.always_uses_one(dotted) or (
            is_given_one and _tokenizers.uses_its_argument(dotted)
        ):
            return dotted.rpartition(".")[2]
    return ""


def _names(call: CallSite) -> list[str]:
    imported = sorted(value.name for value in call.callee if isinstance(value, External))
    return imported or [last_name(call.node.func)]


def _advice(path: RequestPath, function: Scope, method: str, text: list[ast.expr]) -> str:
    parser = path.parser_of(function)
    has_no_vocab = parser is not None and not has_vocab(path, parser)
    look_up = "tokenizer.convert_tokens_to_ids({})" if has_no_vocab else "self.vocab[{}]"
    any_token, words = look_up.format("token"), words_of(method)
    if words & {"truncation", "padding", "template", "render"}:
        return f"leave this to the server, and look markers up with {any_token}"
    if not words & {"encode", "tokenize", "call"}:
        return f"compare ids with {any_token}, or read the text that the server passes"
    markers = literals(path, text[0], function) if text else set()
    if len(markers) != 1 or len(marker := min(markers)) > _LONGEST_QUOTED:
        return f"look one token up with {any_token}, and find a marker of several in the text"
    if SPECIAL_TOKEN.fullmatch(marker):
        return f"look the id up instead: {look_up.format(repr(marker))}"
    pieces = ", ".join(look_up.format(repr(piece)) for piece in SPECIAL_TOKEN.findall(marker))
    by_pieces = f", or look up its special tokens: {pieces}" if pieces else ""
    return f"{marker!r} may be several tokens, so find it in the text{by_pieces}"
