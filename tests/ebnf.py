"""A tag or GBNF as one recursive pattern, which tells what it accepts without xgrammar.

`tests/hosts/test_accepted.py` holds xgrammar itself to the same answers.
"""

import regex

_LITERAL = r'"(?:[^"\\]|\\.)*"'
_PART = regex.compile(
    rf"(?P<free>TagDispatch\(.*\))|(?P<literal>{_LITERAL})|(?P<as_is>\[(?:[^]\\]|\\.)*\]|\{{[\d,]*\}})"
    r"|(?P<rule>\w+)|(?P<group>\()| "
)


class Recognizer:
    def __init__(self, grammar):
        text = grammar if isinstance(grammar, str) else grammar["format"]["grammar"]
        rules = (line.split(" ::= ", 1) for line in text.split("\n")[:-1])
        defined = "".join(_definition(head, body) for head, body in rules)
        self._pattern = regex.compile(
            f"(?(DEFINE){defined})(?&root)", regex.DOTALL, cache_pattern=False
        )

    def accepts(self, text):
        return self._pattern.fullmatch(text) is not None


def _definition(head, body):
    name, _, most = head.removesuffix("]").partition("[max_chars=")
    pattern = _PART.sub(_translated, body)
    if most:  # all that lies past the bound must still be there afterwards
        pattern = rf"(?=.{{0,{most}}}+(?<past_{name}>.*))(?:{pattern})(?=.*(?P=past_{name})\Z)"
    return f"(?<{name}>{pattern})"


def _translated(part):
    match part.lastgroup:
        case "free":
            excluded = "|".join(map(_literal, regex.findall(_LITERAL, part[0])))
            return f"(?:(?:(?!{excluded}).)*)"
        case "literal":
            return _literal(part[0])
        case "rule":
            return f"(?&{part[0]})"
        case "group":
            return "(?:"
    return part["as_is"] or ""


def _literal(quoted):
    """Both notations have the same escapes."""
    return (
        "(?:" + regex.sub(r"(\\.)|(\W)", lambda c: c[1] or regex.escape(c[2]), quoted[1:-1]) + ")"
    )
