"""The grammars that the hosts' `guidance` back end gets, in llguidance itself."""

import re
from itertools import chain

import llguidance
import pytest

from callsift import Parser
from callsift._vocab import _restore
from callsift.grammars import ChannelParser
from callsift.servers._hosts.lark import as_lark
from callsift.testing._grammars import examine
from callsift.testing._walks import Walker
from tests.samples import FORMATS
from tests.support import load, tool
from tests.writing.test_accepted import *  # noqa: F403
from tests.writing.test_round_trips import STYLES

CONTROL = re.compile(
    r"\]<\]minimax\[>\[|<｜(?!DSML)[\w▁]+｜>|｜DSML｜|\[/?[A-Z_]{4,}\]|<\|[\w\"]+\|?>|<\w+\|>"
    r"|</?(?:think|tool_calls?|arg_key|arg_value|escape|ctrl\d+|(?:start|end)_\w+|\w+:opensource)>"
)


class Vocabulary:
    """A walker's tokens as llguidance takes a tokenizer. Those of `control` are special."""

    bos_token_id = None

    def __init__(self, tokens, control):
        self.tokens, self.eos_token_id = [*tokens, b"<stop>"], len(tokens)
        self.ids = {token: tokens.index(token.encode()) for token in control}
        self.special_token_ids = [*self.ids.values(), self.eos_token_id]
        self._split = re.compile(f"({'|'.join(map(re.escape, control)) or '(?!)'})").split

    def __call__(self, text):
        if isinstance(text, bytes):
            return list(text)
        return [
            n
            for part in self._split(text)
            for n in ([self.ids[part]] if part in self.ids else part.encode())
        ]


class Matcher:
    """llguidance's matcher, under the names of xgrammar's."""

    def __init__(self, own, encode):
        self.own, self.reset, self.is_completed = own, own.reset, own.is_accepting
        self.accept_token, self._encode = own.consume_token, encode

    def accept_string(self, text):
        return self.own.try_consume_tokens(ids := self._encode(text)) == len(ids)

    def rollback(self):
        self.own.rollback(1)


class GuidanceWalker(Walker):
    control = ()  # the tokens that the GBNF names, in the order of their ids there

    def __init__(self, gbnf, markers, *, is_harsh):
        """A marker that is more than one control token is left to be written piece by piece."""
        parts = (re.split("|".join(map(re.escape, self.control)) or "(?!)", one) for one in markers)
        super().__init__(gbnf, {*filter(None, chain(*parts)), *self.control}, is_harsh=is_harsh)

    def _compile(self, gbnf):
        vocabulary = Vocabulary(self._tokens, self.control)
        gbnf = re.sub(
            r"<\[(\d+)\]>", lambda n: f"<[{vocabulary.ids[self.control[int(n[1])]]}]>", gbnf
        )
        lark = llguidance.grammar_from("grammar", as_lark(gbnf, lambda _: None))
        tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(vocabulary))
        self._matcher = Matcher(
            own := llguidance.LLMatcher(tokenizer, lark, log_level=0), vocabulary
        )
        assert not own.get_error()

    def _allowed(self):
        bits = int.from_bytes(self._matcher.own.compute_bitmask(), "little")
        assert not self._matcher.own.get_error()
        return [token for token in range(self._stop + 1) if bits >> token & 1]


@pytest.fixture
def grammar_of():
    def made(parser, *options, **named):
        parser = load(parser) if isinstance(parser, str) else parser
        return GuidanceWalker(parser.gbnf(*options, **named), (), is_harsh=False)

    return made


def with_tokens(parser):
    tokens = sorted(set(CONTROL.findall(" ".join(parser.markers))))
    tokens = [one for one in tokens if f"{one[:-1]}:opensource>" not in tokens]  # as Hunyuan's
    ids = {token: number for number, token in enumerate(tokens)}
    return Parser(*parser._arguments[:2], _restore(ids, None, frozenset(ids), None, True))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("has_tokens", [False, True], ids=["spelled", "special tokens"])
def test_every_format_is_sound_and_complete(name, has_tokens):
    parser = load(name, STYLES.get(name))
    needs_tokens = isinstance(parser.tool_format, ChannelParser)
    with_vocab = with_tokens(parser) if has_tokens or needs_tokens else parser
    found = examine(
        parser,
        None,
        (),
        24,
        1,
        build=lambda _, *options, **named: with_vocab.gbnf(*options, **named),
        walker_class=type("WithTokens", (GuidanceWalker,), {"control": list(with_vocab.vocab)}),
    )
    found.require_none("llguidance")


@pytest.mark.parametrize("name", FORMATS)
def test_free_text_is_not_read_once_for_each_tool(name):
    """That would make llguidance give up in mid-reply."""
    parser = with_tokens(load(name, STYLES.get(name)))
    tools = [tool(f"tool_{number}", **{f"key_{number}": "string"}) for number in range(40)]
    assert as_lark(parser.gbnf(tools, strict=True, thinking=name in STYLES), lambda _: None)


def test_a_grammar_that_would_need_that_is_refused():
    calls = " | ".join(f'"tool{number}" u{number}' for number in range(40))
    gbnf = f"root ::= [^<]* ({calls})\n" + "".join(f'u{n} ::= "{n}"\n' for n in range(40))
    with pytest.raises(ValueError, match="so many unmarked calls"):
        as_lark(gbnf, str)
