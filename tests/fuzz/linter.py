"""Generated Python, and what must hold when the linter reads it."""

import re
from textwrap import indent

from callsift.lint._check import check_paths

_NAMES = (
    "self",
    "cls",
    "tokenizer",
    "tok",
    "x",
    "helper",
    "Base",
    "Acme",
    "re",
    "other",
    "super()",
)
_ATTRIBUTES = (
    "encode",
    "decode",
    "tokenizer",
    "model_tokenizer",
    "run",
    "x",
    "__class__",
    "append",
)
_EXPRESSIONS = (
    *(
        "N",
        "N",
        "'utf-8'",
        "None",
        "E.A",
        "E.A",
        "E.A(E)",
        "E(E, x=E)",
        "E(*E, **E)",
        "(lambda N=E: E)",
    ),
    *(
        "cast(E, E)",
        "getattr(E, 'A', E)",
        "partial(E, E)",
        "re.compile(E)",
        "type(E)",
        "E[E]",
        "(E, E)",
    ),
    *(
        "[E for x in E if E]",
        "{E: E}",
        "(E if E else E)",
        "(E or E)",
        "(x := E)",
        "f'{x}é'",
        "(E + E)",
    ),
)
_STATEMENTS = (
    *(
        "E",
        "x = E",
        "other = E",
        "(E).A = E",
        "x, tok = E, E",
        "x: E = E",
        "x: 'E'",
        "del (E).A",
        "return E",
    ),
    *("(E)[E] += E", "for x in E:\nB", "with E as tok:\nB", "try:\nB\nexcept E:\nB", "if E:\nB"),
    *(
        "def helper(x, tok: E = E, *other) -> E:\nB",
        "@E\ndef run(self, x):\nB",
        "class Base(E):\nB",
    ),
    *(
        "from . import other",
        "from .plugin import *",
        "import re, plugin",
        "E  # parser-lint: ignore[A]",
    ),
)
_HEAD = """from functools import partial
from typing import cast
from callsift.parsers.hermes import HermesParser
"""
_TAIL = """
class Witness(HermesParser):
    def run(self, text):
        return self.model_tokenizer.batch_decode(text)
"""


def exercise(below, folder):
    """Lint one generated module. `below(n)` makes each choice, giving a number under n."""

    def choose(options):
        return options[below(len(options))]

    def expand(form, depth):
        parts = {
            "N": lambda: choose(_NAMES[:-1] if "lambda" in form else _NAMES),
            "A": lambda: choose(_ATTRIBUTES),
            "E": lambda: expand(choose(_EXPRESSIONS) if depth < 4 else "N", depth + 1),
            "B": lambda: block(depth + 1),
        }
        return re.sub(r"\b[NAEB]\b", lambda found: parts[found[0]](), form)

    def block(depth):
        forms = [choose(_STATEMENTS if depth < 3 else _STATEMENTS[:9]) for _ in range(1 + below(3))]
        return indent("\n".join(expand(form, depth) for form in forms), "    ")

    source = f"{_HEAD}if x:\n{block(0)}\nclass Acme(Base, HermesParser):\n{block(0)}\n"
    source += f"    def read(self, tokenizer):\n{indent(block(0), '    ')}\n{_TAIL}"
    data = source.encode()
    if not below(4):
        at = below(len(data))
        data = data[:at] + bytes([below(256)]) + data[at:]
    (folder / "plugin.py").write_bytes(data)
    findings = check_paths([folder], all_functions=not below(3))
    assert all(finding.line >= 1 and finding.column >= 1 for finding in findings), source
    if data == source.encode():  # whatever came before, a plain call is found or the file refused
        witness = source.count("\n")
        assert any(
            f.code == "SYN001" or (f.code, f.line) == ("TOK001", witness) for f in findings
        ), source
