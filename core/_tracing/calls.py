"""Judging a turn's calls: each row of them must be written in one of its format's forms."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from callsift._declare.shape import shape
from callsift._trace import Range
from callsift._tracing.forms import CallForm
from callsift._tracing.recording import BegunCall
from callsift.grammars._channels import ChannelParser

Found = tuple[str, Range]
"""A deviation's code and place."""


class Row(NamedTuple):
    """Whole calls with only markup between them."""

    calls: list[BegunCall]
    follows_content: bool
    prompted: str  # the opener and any whitespace with which the prompt ends, if it goes on from it
    is_cut_short: bool  # a broken call may have the rest of its section


class Judged(NamedTuple):
    form: CallForm
    places: list[Range]  # of each call's own part
    found: list[Found]


def judge_row(text: str, row: Row, own: Iterable[CallForm], others: Iterable[CallForm]) -> Judged:
    """Return the reading in the form that fits best. One of the `others` must fit entirely."""
    tried = []
    for form in own:
        tried.append(_judge(text, row, form))
        if not tried[-1].found:
            return tried[-1]
    if not any(call.problems for call in row.calls):
        for form in others:
            judged = _judge(text, row, form)
            if not judged.found:
                return judged
    best = min(tried, key=_badness)
    # What the engine repaired has its own deviation, and is not counted a second time.
    mended = [place for call, place in zip(row.calls, best.places, strict=True) if _is_mended(call)]
    if not mended:
        return best
    untouched = [place for place in best.places if place not in mended]
    return best._replace(found=[(code, chars) for code, chars in best.found if chars in untouched])


def _is_mended(call: BegunCall) -> bool:
    return any(problem.code in ("repaired", "stray_marker") for problem in call.problems)


def _badness(judged: Judged) -> tuple[int, int]:
    return sum(code == "wrong_markup" for code, _ in judged.found), len(judged.found)


def _judge(text: str, row: Row, form: CallForm) -> Judged:
    extents, shift = [(call.start, call.end) for call in row.calls], 0
    if row.prompted:  # the text is read as if the model had written that too
        opener = row.prompted.rstrip()
        written = form.opening_through(opener) + row.prompted.removeprefix(opener)
        text, shift = written + text, len(written)
        extents = [(start + shift, end + shift) for start, end in extents]
        extents[0] = 0, extents[0][1]  # the first call takes in the prompt's opener
    places = [form.own_part(text, *extent) for extent in extents]
    found = [*_of_calls(text, row, form, places)]
    if isinstance(form.tool, ChannelParser):  # whose messages are judged with the turn
        found += [("whitespace", one) for one in places if form.lacks_indent(text, one[0])]
    elif not row.is_cut_short:
        found += _of_section(text, row, form, places, (extents[0][0], extents[-1][1]))
    if shift:
        places = [_shifted(place, shift) for place in places]
        found = [(code, _shifted(place, shift)) for code, place in found]
    return Judged(form, places, found)


def _of_calls(text: str, row: Row, form: CallForm, places: list[Range]) -> Iterator[Found]:
    texts = [text[start:end] for start, end in places]
    for at, call in enumerate(row.calls):
        code = form.call_deviation(texts[at], call.name or "", call.arguments)
        if code:
            later = texts[max(at, 1) : at + 2]  # itself, unless it is the first, and the next
            if code == "wrong_markup" and any(map(form.lacks_opener, later)):
                code = "shared_block"
            yield code, places[at]


def _of_section(
    text: str, row: Row, form: CallForm, places: list[Range], whole: Range
) -> Iterator[Found]:
    head, tail = (whole[0], places[0][0]), (places[-1][1], whole[1])
    written = text[slice(*head)]
    marker = shape(form.form.preamble).tail.strip()
    if row.follows_content and marker:
        if not any(text[:end].rstrip().endswith(marker) for end in head):
            yield "missing_marker", (head[0], head[0])
    code = form.head_deviation(written)
    if code:
        yield code, head
    for (_, start), (end, _) in pairwise(places):
        code = form.between_deviation(text[start:end])
        if code:
            yield code, (start, end)
    code = form.tail_deviation(text[slice(*tail)])
    if code:
        yield code, tail


def _shifted(place: Range, shift: int) -> Range:
    return max(place[0] - shift, 0), max(place[1] - shift, 0)
