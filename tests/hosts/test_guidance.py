"""The grammars that the hosts' `guidance` back end gets, in llguidance itself."""

import llguidance
import pytest

from callsift import Parser
from callsift.servers._hosts.lark import as_lark
from callsift.testing._grammars import examine
from callsift.testing._walks import Walker
from tests.samples import FORMATS
from tests.support import load
from tests.writing.test_accepted import *  # noqa: F403
from tests.writing.test_law import STYLES


class Bytes:
    bos_token_id = None

    def __init__(self, tokens):
        self.tokens, self.eos_token_id = [*tokens, b"<stop>"], len(tokens)
        self.special_token_ids = [self.eos_token_id]

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


class Matcher:
    """llguidance's matcher, under the names of xgrammar's."""

    def __init__(self, own):
        self.own, self.reset, self.is_completed = own, own.reset, own.is_accepting
        self.accept_token = own.consume_token

    def accept_string(self, text):
        return self.own.try_consume_tokens(list(text.encode())) == len(text.encode())

    def rollback(self):
        self.own.rollback(1)


class GuidanceWalker(Walker):
    def _compile(self, gbnf):
        tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes(self._tokens)))
        lark = llguidance.grammar_from("grammar", as_lark(gbnf, None, ()))
        self._matcher = Matcher(own := llguidance.LLMatcher(tokenizer, lark, log_level=0))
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


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_sound_and_complete(name):
    parser = load(name, STYLES.get(name))
    found = examine(parser, None, (), 24, 1, build=Parser.gbnf, walker_class=GuidanceWalker)
    found.require_none("llguidance")
