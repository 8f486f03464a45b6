"""A callsift plugin imports, builds or keeps a tokenizer.

A parser needs only `self.vocab`. Loading a tokenizer slows every worker's start and can hang a
forked one, and a tokenizer that is at hand soon gets called.

Bad:
    from transformers import AutoTokenizer

Good:
    required_tokens = ("<acme>",)

Limits: code under `if TYPE_CHECKING:` or `if __name__ == "__main__":` is allowed, as loading never
runs it. vLLM's and SGLang's parsers are exempt.
"""

import ast
from collections.abc import Iterator

from callsift.lint import _tokenizers
from callsift.lint._containers import TAKES
from callsift.lint._finding import Finding
from callsift.lint._module import Module
from callsift.lint._request_path import RequestPath
from callsift.lint._syntax import last_name
from callsift.lint._values import Known, Scope, TokenizerMethod, Values

CODE = "TOK002"
IS_ABOUT_SAFETY = True

_FIX = "a parser needs only self.vocab"
_ALIASING = ("cast", "getattr", "type", *TAKES)


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    parsers = [scope for scope in path.parsers if path.is_callsift(scope)]
    for module in path.plugin_modules:
        yield from _imports(module, module.tree)
        yield from _attributes(path, path.names.scopes.of_module(module), "builds")
    for scope in parsers:
        yield from _imports(scope.module, scope.node)
        yield from _attributes(path, scope, "keeps")
    for function, call in path.calls():
        if Known.TOKENIZER in call.result and path.is_callsift(path.parser_of(function)):
            if last_name(call.node.func) not in _ALIASING:
                yield path.finding(function, call.node, CODE, "the plugin builds a tokenizer", _FIX)
    for function, write in path.writes():
        if Known.TOKENIZER in write.value and path.is_callsift(path.parser_of(function)):
            yield path.finding(function, write.node, CODE, "the plugin keeps a tokenizer", _FIX)


def _imports(module: Module, tree: ast.AST) -> Iterator[Finding]:
    for node in module.runtime_imports(tree):
        origin = "" if isinstance(node, ast.Import) else f"{'.' * node.level}{node.module}."
        for dotted in (origin + alias.name for alias in node.names):
            if _is_for_tokenizers(dotted):
                library = dotted.partition(".")[0]
                yield module.finding(node, CODE, f"the plugin imports {library}; {_FIX}")


def _is_for_tokenizers(dotted: str) -> bool:
    """transformers and Harmony have other uses, so only their tokenizers count."""
    library, _, rest = dotted.partition(".")
    if library in ("transformers", "openai_harmony") and rest:
        return "tokeniz" in rest.lower() or _tokenizers.makes_one(dotted)
    return library in _tokenizers.LIBRARIES


def _attributes(path: RequestPath, scope: Scope, verb: str) -> Iterator[Finding]:
    for sources in scope.bindings.values():
        for source in sources:
            value = source.value if isinstance(source, ast.AnnAssign) else source
            if isinstance(value, ast.Call | ast.Name | ast.Attribute):
                if not scope.module.is_for_scripts(value) and _is_one(path.evaluate(value, scope)):
                    yield scope.module.finding(
                        value, CODE, f"the plugin {verb} a tokenizer; {_FIX}"
                    )


def _is_one(values: Values) -> bool:
    return any(value is Known.TOKENIZER or isinstance(value, TokenizerMethod) for value in values)
