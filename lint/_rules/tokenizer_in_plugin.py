"""A callsift plugin imports, builds or keeps a tokenizer.

A parser needs only `self.vocab`. Loading a tokenizer slows every worker's start and can hang a
forked one, and a tokenizer that is at hand soon gets called.

Bad:
    from transformers import AutoTokenizer

Good:
    required_tokens = ("<acme>",)

Limits: imports under `if TYPE_CHECKING:` are allowed. vLLM's and SGLang's parsers are exempt.
"""

import ast
from collections.abc import Iterator

from callsift.lint import _tokenizers
from callsift.lint._finding import Finding
from callsift.lint._project import Module, last_name, runtime_imports
from callsift.lint._request_path import RequestPath
from callsift.lint._values import Known, Scope

CODE = "TOK002"

_FIX = "a parser needs only self.vocab"
_ALIASING = ("cast", "getattr")


def check(path: RequestPath, files: list[Module]) -> Iterator[Finding]:
    parsers = [scope for scope in path.parsers if path.is_callsift(scope)]
    for module in path.plugin_modules:
        yield from _imports(module, module.tree)
        yield from _attributes(path, path.flow.names.scopes.of_module(module), "builds")
    for scope in parsers:
        yield from _imports(scope.module, scope.node)
        yield from _attributes(path, scope, "keeps")
    methods = {base for scope in parsers for base in path.flow.names.lineage(scope)}
    for function, call in path.calls():
        if Known.TOKENIZER in call.result and path.chain(function)[0].parent in methods:
            if last_name(call.node.func) not in _ALIASING:
                yield path.finding(function, call.node, CODE, "the plugin builds a tokenizer", _FIX)
    for function, write in path.writes():
        if Known.TOKENIZER in write.value and path.chain(function)[0].parent in methods:
            yield path.finding(function, write.node, CODE, "the plugin keeps a tokenizer", _FIX)


def _imports(module: Module, tree: ast.AST) -> Iterator[Finding]:
    for node in runtime_imports(tree):
        origin = "" if isinstance(node, ast.Import) else f"{'.' * node.level}{node.module}."
        for dotted in (origin + alias.name for alias in node.names):
            library, _, rest = dotted.partition(".")
            # transformers has other uses, so only its tokenizers and the whole of it count.
            if library in _tokenizers.LIBRARIES:
                if library != "transformers" or not rest or "tokeniz" in rest.lower():
                    yield module.finding(node, CODE, f"the plugin imports {library}; {_FIX}")


def _attributes(path: RequestPath, scope: Scope, verb: str) -> Iterator[Finding]:
    for sources in scope.bindings.values():
        for source in sources:
            value = source.value if isinstance(source, ast.AnnAssign) else source
            if isinstance(value, ast.Call | ast.Name | ast.Attribute):
                if Known.TOKENIZER in path.evaluate(value, scope):
                    yield scope.module.finding(
                        value, CODE, f"the plugin {verb} a tokenizer; {_FIX}"
                    )
