"""Random outputs of a decoding grammar, as a model with no sense at all would write them.

That model's vocabulary is every byte, some awkward words, and the format's markers. At each step it
takes any token that xgrammar allows. The longer it has gone on, the more it prefers what may close
something. Only a *harsh* one writes markers where they are mere text, as inside a JSON string.
"""

import json
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any, TypeAlias

Grammar: TypeAlias = Mapping[str, Any] | str

_WORDS = (
    "den",
    "two words",
    "007",
    "null",
    "true",
    "None",
    "[1]",
    '{"a": 1}',
    "é漢🙂",
    "&amp;",
    "\\n",
)
_CLOSING = frozenset(b"\"')]}>:=/\n")
_FREE_TEXT = 120  # allowed tokens
_LONGEST = 3000  # tokens in a walk
_RELAXED = 150  # tokens after which the closers are twice as likely


class Walker:
    """One compiled structural tag or GBNF, which may name no tokens."""

    def __init__(self, grammar: Grammar, markers: Iterable[str], *, is_harsh: bool) -> None:
        words, marks = ([one.encode() for one in each] for each in (_WORDS, sorted(markers)))
        self._tokens = [bytes([byte]) for byte in range(256)] + words + marks
        self._stop = len(self._tokens)
        self._weights = [_weight_of(byte) for byte in range(256)] + [3.0] * len(words)
        self._weights += [8.0] * len(marks) + [30.0]
        self._markers, self._is_harsh = range(self._stop - len(marks), self._stop), is_harsh
        self._closers = {*_CLOSING, *self._markers, self._stop}
        self._compile(grammar)

    def _compile(self, grammar: Grammar) -> None:
        try:
            import xgrammar
        except ImportError as error:
            raise ImportError("checking a grammar needs the extra: callsift[grammars]") from error
        vocabulary = xgrammar.TokenizerInfo([*self._tokens, b"(stop)"], stop_token_ids=[self._stop])
        compiler = xgrammar.GrammarCompiler(vocabulary, max_threads=1, cache_enabled=False)
        if isinstance(grammar, str):
            compiled = compiler.compile_grammar(grammar)
        else:
            compiled = compiler.compile_structural_tag(json.dumps(grammar))
        self._matcher = xgrammar.GrammarMatcher(compiled)
        self._mask = xgrammar.allocate_token_bitmask(1, self._stop + 1)

    def accepts(self, text: str) -> bool:
        """Whether the grammar allows just this text, and then the end."""
        self._matcher.reset()
        return bool(self._matcher.accept_string(text) and self._matcher.is_completed())

    def walk(self, random: Random) -> str | None:
        """Return a whole output, or None if this one went on for too long."""
        self._matcher.reset()
        written, allowed = b"", self._allowed()
        for step in range(_LONGEST):
            if not allowed:
                raise AssertionError(f"the grammar allows nothing after {written!r}")
            haste = 1 + step / _RELAXED
            weights = [self._weights[t] * (haste if t in self._closers else 1) for t in allowed]
            if (token := random.choices(allowed, weights)[0]) == self._stop:
                return written.decode(errors="replace")
            self._matcher.accept_token(token)
            following = self._allowed()
            if (
                token in self._markers
                and not self._is_harsh
                and self._is_same_text(allowed, following)
            ):
                self._matcher.rollback()
            else:
                written, allowed = written + self._tokens[token], following
        return None

    def _is_same_text(self, before: list[int], after: list[int]) -> bool:
        """Whether a token changed nothing: free text goes on, and could end or not as before."""
        is_free = min(len(before), len(after)) > _FREE_TEXT
        return is_free and (self._stop in before) == (self._stop in after)

    def _allowed(self) -> list[int]:
        self._matcher.fill_next_token_bitmask(self._mask)
        bits = int.from_bytes(self._mask.numpy().tobytes(), "little")
        return [token for token in range(self._stop + 1) if bits >> token & 1]


def _weight_of(byte: int) -> float:
    if byte in _CLOSING:
        return 3.0
    if byte >= 0x80:  # in effect only where nothing else is allowed, so that the text is UTF-8
        return 1e-9
    if byte < 0x20:
        return 0.002
    return 0.15 if chr(byte).isalnum() else 0.6
