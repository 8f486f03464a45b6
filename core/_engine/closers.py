"""Telling a closer of reasoning from a mention of one, in content that may be reasoning.

    No, too risky.</think>I will not.     it closes, so the calls before it were drafts
    The tag is `</think>` there.          it is quoted
    The tag </think> ends the block.      a sentence goes on around it

`_output/doubt.py` says what becomes of those calls.
"""

from contextlib import suppress

import regex

from callsift._engine.attempts import read_calls
from callsift._engine.examples import ExampleReader
from callsift._engine.turn import Turn
from callsift._text.faults import LimitExceeded
from callsift._text.source import Reading

_REST_OF_A_SENTENCE = regex.compile(r""" \p{Ll}|[.,:;)`'"]""")


def closes_reasoning(turn: Turn, closer: str) -> Reading[bool]:
    """Tell whether the closer that stands here is a real one. This only looks ahead."""
    output, content = turn.output, turn.output.content
    assert output.doubt is not None
    is_mention = content.mentions and (yield from _is_in_a_sentence(turn, closer))
    if not is_mention and content.quotes.is_in_code_or_string:
        # A quote that never closes quotes nothing, but only a held call is worth the wait.
        examples = ExampleReader(turn, turn.layout.openers.own, read_calls)
        is_mention = not output.is_holding or (yield from examples.closes_after(closer))
    if is_mention:  # it may have been real after all, so only another closer makes drafts now
        output.doubt.is_open = False
    return not is_mention


def _is_in_a_sentence(turn: Turn, closer: str) -> Reading[bool]:
    source, goes_on = turn.source, False
    source.hold()
    with suppress(LimitExceeded):
        source.skip(closer)
        goes_on = bool((yield from source.match(_REST_OF_A_SENTENCE)))
        goes_on = goes_on or not (yield from source.ahead(1))
    source.seek(source.start)
    source.release()
    return goes_on
