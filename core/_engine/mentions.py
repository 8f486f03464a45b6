"""Telling a marker from a mention of one, which is text and changes nothing after it.

It mishandles [TOOL_CALLS] tags.      a sentence goes on around it
The parser misses **<tool_call>**.    so it does beyond the marks
<tool_call> is its opener.            it begins a sentence
No, too risky.</think>I will not.     nothing shows a mention, so it is the marker
"""

from contextlib import suppress

import regex

from callsift._engine.attempts import read_calls
from callsift._engine.examples import ExampleReader
from callsift._engine.turn import Turn
from callsift._text.faults import LimitExceeded
from callsift._text.source import STOP, Reading

_WORD = r"(?P<word>\p{L}[\p{L}'’-]*+)"
_PUNCTUATION = r"""\.\.\.|[…/，。、]|[.,:;!?)\]*_`'"”’」]++[\s<]"""
# Arguments follow a tool's name, so a word before a bracket or a tag shows nothing.
_IN_A_SENTENCE = regex.compile(
    rf"{_PUNCTUATION}| {_WORD}(?:{_PUNCTUATION}|\s++[^{{(<`]| [<`(]++[/|\w])| \p{{Han}}{{2}}"
)
_BEFORE_ANY_WORD = regex.compile(rf"{_IN_A_SENTENCE.pattern}| {_WORD}\s")
_BEGINS_A_SENTENCE = regex.compile(rf" {_WORD}(?:,? \p{{L}}++[ .,'’]| [<\[]/)")
_AFTER_A_CLOSER = regex.compile(r""" \p{Ll}|[.,:;)`'"*”’]""")  # an answer may begin with any word


def is_mentioned(turn: Turn, marker: str, *, begins_text: bool = False) -> Reading[bool]:
    """Tell whether the marker that stands here is only a word of a sentence. Move nowhere.

    A marker that `begins_text` has no tool's name after it, so any word there shows a sentence.
    """
    prose = turn.output.prose
    if prose.mentions:
        pattern = _BEFORE_ANY_WORD if begins_text else _IN_A_SENTENCE
    elif prose.at_line_start and not turn.output.follows_call:
        pattern = _BEGINS_A_SENTENCE
    else:
        return False
    found = yield from _match_after(turn, marker, pattern)
    if found is None or not found[0].strip():
        return False
    if found.partial and (turn.source.ending != STOP or not prose.mentions):
        return False
    return found["word"] not in turn.tools.declared


def closes_reasoning(turn: Turn, closer: str) -> Reading[bool]:
    """Tell whether a closer in content that may be reasoning is a real one. Move nowhere."""
    output, content = turn.output, turn.output.content
    assert output.doubt is not None
    is_mention = False
    if content.mentions:
        is_mention = (yield from _match_after(turn, closer, _AFTER_A_CLOSER)) is not None
    if not is_mention and content.quotes.is_in_code_or_string:
        # A quote that never closes quotes nothing, but only a held call is worth the wait.
        examples = ExampleReader(turn, turn.layout.openers.own, read_calls)
        is_mention = not output.is_holding or (yield from examples.closes_after(closer))
    if is_mention:  # it may have been real after all, so only another closer makes drafts now
        output.doubt.is_open = False
    return not is_mention


def _match_after(
    turn: Turn, marker: str, pattern: regex.Pattern[str]
) -> Reading[regex.Match[str] | None]:
    """The match is a partial one if the output ends inside it."""
    source, found = turn.source, None
    source.hold()
    with suppress(LimitExceeded):
        source.skip(marker)
        if (yield from source.sees(pattern)):
            reach = min(source.end, source.pos + source.limits.header_size)
            found = pattern.match(source.text, source.pos, reach, partial=True)
    source.seek(source.start)
    source.release()
    return found
