"""Where a call may begin: at an opener, and without one at the start of a reply or after a call.

Before any other content, each of these means more than it would later on:

    {"name": "dim", "arguments": {}}    a call without its opener, if `dim` is a declared tool
    ```json ... ```                     calls, and no example, if the fence is the whole reply
    {"tag": "</think>"}                 a JSON answer, in whose strings no marker counts
"""

import regex

from callsift._engine.attempts import read_calls
from callsift._engine.dry_run import dry_run
from callsift._engine.examples import ExampleReader
from callsift._engine.standing import count_attempt, wait_for
from callsift._engine.turn import OFFER, Turn
from callsift._output.read_call import Wait
from callsift._text import repairs
from callsift._text.faults import LimitExceeded
from callsift._text.json_scanner import JsonScanner
from callsift._text.markers import Markers, markers
from callsift._text.source import STOP, Reading

_TELLING_LETTERS = 16
_FENCE_LINE = regex.compile(
    r"(?:`{3,16}|~{3,16}) ?[A-Za-z0-9_+-]{0,32}[ \t]{0,8}(?:\r?\n|(?=[<{\[]))"
)

_SHAPE_OF_A_CALL = regex.compile(
    r"""\s*(?:(?:`{3,}|~{3,})[\w+-]*\s*)?"""  # perhaps in a fence,
    r"""(?:<|\[?[\w.:/@$-]+\n?[<{(\[]|\[[A-Z_]+\]"""  # a tag, a name and its arguments,
    r"""|[a-z ]+ to="""  # what is left of a header,
    r"""|[{\[].*?(?::\s*\{|"arguments"))""",  # or JSON with an object in it
    regex.DOTALL,
)


def may_open_with_call(text: str) -> bool:
    """Whether a whole reply may begin with an unmarked call, for a host that asks beforehand."""
    return _SHAPE_OF_A_CALL.match(text) is not None


def read_prompted(turn: Turn, opener: str) -> Reading[None]:
    """Go on from an opener that ended the prompt: after `>>>`, the output is `dim\\n{...}`.

    A wrapper may begin as the opener does. With `>>>all\\n`, the output `all\\nHi` is an answer.
    """
    source, tool = turn.source, turn.body_format
    wrappers = [one for one in tool.compiled.wrappers if one.startswith(opener)]
    rests = markers(*filter(None, (wrapper.removeprefix(opener) for wrapper in wrappers)))
    if turn.output.defers_calls or not (yield from source.ahead(1)):
        return
    found = yield from source.peek(rests)
    if found in rests:
        source.skip(found)
        turn.output.content.frame()
        return
    if opener in tool.compiled.section_starts:
        repeated = tool.compiled.section_starts
    else:
        repeated = tool.compiled.openers
    if turn.reads_calls and (yield from source.peek(repeated)) not in repeated:
        yield from read_calls(turn, opener, is_prompted=True)


def read_opening(turn: Turn, marks: Markers) -> Reading[bool]:
    """Read what opens the reply, if it is more than prose. Tell whether anything was read."""
    source, output = turn.source, turn.output
    char = yield from source.pass_space(output.say)
    if not char or (yield from source.peek(marks)) in marks:
        return False
    output.reject_reasoning_drafts()
    if turn.reads_calls and not output.defers_calls:
        wait = wait_for(turn, "")
    else:
        wait = None
    if wait and char in "`~":
        if not (output.attempted or output.waiting) and (yield from _read_fenced_calls(turn)):
            return True
    elif wait and _may_begin_call(turn) and (yield from read_calls(turn, "", wait)):
        return True
    turn.forget_calls()
    if char in "{[":
        yield from pass_text(turn, char)
    return char in "{["


def _may_begin_call(turn: Turn) -> bool:
    """Most replies open with a word, whose first letters rule out all formats at once."""
    source, names = turn.source, turn.tools.declared
    if not names:
        return False
    begun = source.text[source.pos : source.pos + _TELLING_LETTERS]
    if not begun[0].isalpha():
        return True
    for start in (*names, *turn.layout.words_before_names):
        if start.startswith(begun) or begun.startswith(start):
            return True
    return False


def read_at_opener(turn: Turn, opener: str) -> Reading[None]:
    """Read the calls that an opener in running text begins, or pass it on as text."""
    output, prose = turn.output, turn.output.prose
    wait = wait_for(turn, opener)
    if wait is None:
        turn.keep_as_text(opener[0])
        return
    if prose.has_words:
        # A draft needs no look ahead: the end of its quote is text after it, which rejects it.
        quotes = prose.quotes
        if wait is Wait.TURN_END:
            may_be_quoted = quotes.quotes_a_last_call
        else:
            may_be_quoted = quotes.may_hold_example
        if may_be_quoted:
            examples = ExampleReader(turn, turn.layout.openers.own, read_calls)
            if (yield from examples.read(opener)):
                return
    if wait is not Wait.TURN_END and turn.is_worth_offering:
        if not (output.in_reasoning or prose.mentions):
            yield OFFER
    is_after_prose = wait is Wait.TURN_END and not (turn.is_drafting or output.follows_call)
    is_call = yield from read_calls(turn, opener, wait)
    if is_after_prose:
        count_attempt(turn, had_name=is_call)
    if not is_call:
        if not prose.visible and opener[0].isalnum():
            turn.opens_with_a_word = True
        yield from pass_text(turn, opener[0])


def pass_text(turn: Turn, first: str) -> Reading[None]:
    """Pass on the character that began no call, and any JSON that it begins, markers and all."""
    source, output = turn.source, turn.output
    if first in "{[" and not output.in_reasoning:
        scanner = JsonScanner(first, 1, source.limits.depth)
        yield from scanner.pass_on(source, output.say, output.content.settle)
    else:
        turn.keep_as_text(first)


def _read_fenced_calls(turn: Turn) -> Reading[bool]:
    """Read a reply that is one fence with only calls in it, which is therefore no example."""
    source = turn.source
    line = yield from source.match(_FENCE_LINE)
    if not line or not source.may_reread:
        return False
    source.hold()
    try:
        tried = yield from dry_run(turn, lambda scratch: _read_fence(scratch, line))
        holds_only_calls = tried.is_sound and not tried.gave_text
        holds_only_calls = holds_only_calls and (yield from source.follow(markers())) == STOP
    except LimitExceeded:
        holds_only_calls = False
    source.go_back(source.start)
    source.release()
    if holds_only_calls:
        if not turn.body_format.writes_fences:
            turn.output.report("repaired", repairs.FENCED, line)
        yield from _read_fence(turn, line)
    return holds_only_calls


def _read_fence(turn: Turn, line: str) -> Reading[None]:
    """Read the fence's first line, the calls that follow it, and its closer if that comes next."""
    source, openers, drop = turn.source, turn.layout.openers.every, turn.output.drop_framing
    closer = markers(line[: len(line) - len(line.lstrip(line[0]))])
    source.skip((yield from source.ahead(len(line))))
    drop(line)
    while not turn.output.content.visible and (yield from source.pass_space(drop)):
        found = yield from source.peek(closer)
        if found in closer:
            source.skip(found)
            drop(found)
            yield from source.pass_space(drop)
            return
        found = yield from source.peek(openers)
        opener = found if found in openers else ""
        wait = wait_for(turn, opener)
        if not (wait and (yield from read_calls(turn, opener, wait))):
            turn.keep_as_text((yield from source.ahead(1)))
        turn.output.end_line()
