"""Our GBNF as the Lark grammar that llguidance, the hosts' `guidance` back end, reads exactly.

llguidance cuts text into the longest lexemes that it can, and never goes back. So between free
text and an opener there can be no cut: the text would swallow `<tool_call`, and then refuse `>`.
Here the whole turn is one lexeme, which is a regular expression. That takes two changes:

- A rule that refers to itself is copied for each level of nesting, up to a limit.
- A special token is matched by the bytes that llguidance keeps for it, which begin with 0xFF.
"""

import re
from collections.abc import Container

from callsift import Parser

_HEAD = '%llguidance {"allow_invalid_utf8": true}\nstart: '
_PART = re.compile(
    r'"(?:[^"\\]|\\.)*"|<\[(?P<token>\d+)\]>|(?P<set>\[(?:[^]\\]|\\.)*\])|(?P<rule>r\d+(?:x\d+)?)'
)
_NOTHING = r"/[^\s\S]/"
_DEEPEST, _SHALLOWEST = 16, 3
_ROOM_FOR_COPIES = 500_000  # characters


def as_lark(gbnf: str, parser: Parser, special_ids: Container[int]) -> str:
    root, *lines = (line.split(" ::= ", 1) for line in gbnf.split("\n")[:-1])
    bodies = dict(lines)
    places = {name: place for place, name in enumerate(bodies)}
    recursive: set[str] = set()  # or leading to such a rule. Only those use a later one.
    for name, body in bodies.items():
        used = filter(None, (part["rule"] for part in _PART.finditer(body)))
        if any(places[one] >= places[name] or one in recursive for one in used):
            recursive.add(name)
    size = sum(len(bodies[name]) for name in recursive)
    deepest = min(max(_ROOM_FOR_COPIES // (size or 1), _SHALLOWEST), _DEEPEST)
    copies: list[tuple[str, int]] = []
    names: dict[tuple[str, int], str] = {}

    def name_of(rule: str, depth: int) -> str:
        if (copy := (rule, depth if rule in recursive else 0)) not in names:
            names[copy] = f"{rule.upper()}D{copy[1]}"
            copies.append(copy)
        return names[copy]

    def translated(body: str, place: int, depth: int) -> str:
        def one(part: re.Match[str]) -> str:
            if rule := part["rule"]:
                deeper = depth + (places[rule] >= place)
                return name_of(rule, deeper) if deeper <= deepest else _NOTHING
            if part["token"]:
                return _token(token_id := int(part["token"]), parser, token_id in special_ids)
            return "/(?u:" + part[0].replace("/", r"\/") + ")/" if part["set"] else part[0]

        return _PART.sub(one, body)

    written = [_HEAD + translated(root[1], len(places), 0)]
    for rule, depth in copies:  # which grows meanwhile
        written.append(f"{names[rule, depth]}: {translated(bodies[rule], places[rule], depth)}")
    return "\n".join(written) + "\n"


def _token(token_id: int, parser: Parser, is_special: bool) -> str:
    """llguidance makes masks by a special token's name, and then follows its number.

    It also takes any added `<...>` for special, and Mistral's `[NAME]` is `<NAME>` to it.
    """
    text = parser.spell([token_id])
    spellings = (text, f"<{text[1:-1]}>", f"[{token_id}]")
    special = rf"\xFF({'|'.join(map(_bytes_of, dict.fromkeys(spellings)))})"
    return f"/{special if is_special or text == spellings[1] else _bytes_of(text)}/"


def _bytes_of(text: str) -> str:
    return "".join(chr(b) if bytes([b]).isalnum() else f"\\x{b:02x}" for b in text.encode())
