"""Choosing, under `any`, the format that an opener begins. This only looks ahead."""

from contextlib import suppress

from callsift._engine.candidates import AnyLayout, Candidate, ChannelsLayout
from callsift._engine.layout import Role
from callsift._engine.turn import Turn
from callsift._text.faults import LimitExceeded
from callsift._text.source import Reading
from callsift.grammars._channels import ChannelParser


def choose_format(turn: Turn, opener: str) -> Reading[bool]:
    """Change to the layout of the format that stands here. Return False if none does."""
    layout = turn.layout
    if not isinstance(layout, AnyLayout):
        return True
    if layout.body and layout.body.section_start and opener in layout.body.compiled.call_starts:
        return True  # the section that was chosen last goes on
    candidates, role = layout.candidates.by_opener[opener], layout.candidates.roles[opener]
    # After a real marker, the first candidate reports what fits none. Plain JSON is read too, to
    # pass it on.
    is_real = role is Role.CALL and opener not in layout.candidates.wrappers
    if is_real or candidates[0].tool is layout.candidates.own:
        chosen = candidates[0]
    else:
        chosen = None
    if not chosen or any(candidate.tool is not chosen.tool for candidate in candidates):
        chosen = (yield from _first_that_fits(turn, candidates)) or chosen
    if chosen:
        turn.change_layout(layout.candidates.layout(chosen.tool, has_tools=layout.has_tools))
    return chosen is not None


def choose_format_by_name(turn: Turn) -> Reading[bool]:
    """Like `choose_format`, at the start of a reply whose first header is a tool's name."""
    layout = turn.layout
    if not (isinstance(layout, AnyLayout) and layout.has_tools):
        return False
    source, chosen = turn.source, None
    source.hold()
    with suppress(LimitExceeded):
        for candidate in layout.candidates.after_a_name:
            if not chosen and (yield from candidate.tool.begins_body(source, turn.call)):
                chosen = yield from _first_that_fits(turn, [candidate])
    source.seek(source.start)
    source.release()
    if chosen:
        turn.change_layout(layout.candidates.layout(chosen.tool, has_tools=True))
    return chosen is not None


def choose_by_body(turn: Turn, tool: ChannelParser) -> Reading[ChannelParser]:
    """Return the format of the call whose header has been read, as others may have that too."""
    layout = turn.layout
    if not isinstance(layout, ChannelsLayout) or not layout.alike:
        return tool
    chosen = yield from _first_that_fits(turn, layout.alike)
    if chosen is None:
        return tool
    assert isinstance(chosen.tool, ChannelParser)
    turn.change_layout(layout.candidates.layout(chosen.tool, has_tools=True))
    return chosen.tool


def pass_over(turn: Turn, opener: str) -> None:
    """Go on from an opener that no format took. One format's may be another's wrapper."""
    assert isinstance(turn.layout, AnyLayout)
    prose = turn.output.prose
    if opener in turn.layout.candidates.wrappers and not (prose.mentions or prose.quotes.is_open):
        turn.drop_wrapper(opener)
    else:
        turn.kept_wrapper = opener in turn.layout.candidates.wrappers
        turn.keep_as_text(opener[0])


def _first_that_fits(turn: Turn, candidates: list[Candidate]) -> Reading[Candidate | None]:
    with suppress(LimitExceeded):
        for candidate in candidates:
            text = yield from turn.source.match(candidate.signature)
            if text and not _is_only_a_word(turn, candidate, text):
                return candidate
    return None


def _is_only_a_word(turn: Turn, candidate: Candidate, text: str) -> bool:
    """`<tool_call>nothing</tool_call>` is a call in one format, but only a tool's name shows it."""
    inside = text.removeprefix(candidate.opener)
    for closer in candidate.tool.compiled.call_ends:
        if inside.endswith(closer) and "<" not in (word := inside.removesuffix(closer).strip()):
            return candidate.opener[-1] == ">" and (
                turn.tools.excludes(word) or not word[:1].isalpha()
            )
    return False
