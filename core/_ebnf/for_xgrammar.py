"""The rules in xgrammar's own dialect, which has quick ways to say "free text" and "so long"."""

import re
from collections.abc import Collection, Iterable, Mapping

from callsift._ebnf.avoiding import as_states
from callsift._ebnf.rules import EMPTY, Expression, Rules, quoted, shortest

_MANY_MARKERS = 20  # with many more, free text takes seconds to compile, and its masks are slow
_NAMESPACE = re.compile(r"</?(\W+)\w+(?=\1 ?\w)")  # the `<|DSML` of `<|DSML|invoke`


class XgrammarRules(Rules):
    """`are_spelled` is False if the tokenizer may hide its control tokens' text from xgrammar."""

    def __init__(
        self, tokens: Mapping[str, int], markers: Collection[str], *, are_spelled: bool
    ) -> None:
        super().__init__(tokens, markers)
        self._are_spelled = are_spelled

    def token(self, token_id: int) -> str:
        return f"Token({token_id})"

    def loop(self, steps: Iterable[str], end: str = EMPTY) -> str:
        """xgrammar is quickest with a rule that ends in itself."""
        each = tuple(steps)

        def make() -> str:
            name = self.reserve()
            return self.define(name, " | ".join([end, *(f"{step} {name}" for step in each)]))

        return self.once(("loop", each, end), make) or EMPTY

    def free_tokens(self, excluded: Collection[str]) -> str:
        """Exclude hidden tokens by id.

        That is safe only here: if a token of several bytes, such as `Hm`, also fits a rule of
        characters, xgrammar loses its place in the rule of ids.
        """
        if self._are_spelled:
            return self.free_text(excluded)
        markers = shortest(excluded)
        if not (markers and markers <= self._tokens.keys()):
            return self.free_text(excluded)
        listed = ", ".join(map(str, sorted({self._tokens[marker] for marker in markers})))
        return self.share(f"ExcludeToken({listed})*") or EMPTY

    def _up_to(self, choices: list[str], most: int) -> Expression:
        """It counts the characters of the text, so an escape is more than one."""
        return self._at_most(self.loop(choices), most)

    def _text_without(self, markers: frozenset[str], most: int | None) -> Expression:
        if most is not None:
            return self._at_most(self.free_text(markers), most)
        if self._are_spelled or not self._tokens_in(markers):
            listed = ", ".join(map(quoted, sorted(_shortened(markers))))
            return self.share(f"TagDispatch(loop_after_dispatch=false, excludes=({listed}))")
        # That would let a hidden token pass. This takes only UTF-8, which such a token is not.
        return as_states(self, markers, self._tokens_beside(markers))

    def _at_most(self, rule: str, most: int) -> Expression:
        def make() -> str:
            name = self.reserve()
            self.define(f"{name}[max_chars={most}]", rule)
            return name

        return self.once(("at most", rule, most), make)


def _shortened(markers: Collection[str]) -> Collection[str]:
    """In a long list, let each namespace stand for all the tags in it."""
    if len(markers) <= _MANY_MARKERS:
        return markers
    return {found[0] if (found := _NAMESPACE.match(one)) else one for one in markers}
