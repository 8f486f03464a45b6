"""Deciding where a raw value ends, when it holds the format's own tags.

Nothing is escaped in these formats, so a file that shows a call looks like the end of one:

    <parameter=content>Like so: <parameter=a>1</parameter></parameter></function>

Each tag may be structure or data, and each choice is a *reading*. The readings that are still
possible go forward side by side, tag by tag, and pay for whatever a careful writer would not have
left: a tag without its partner, a missing closer, a key that the schema does not know. Above, to
end at the first `</parameter>` leaves one opener and one closer unmatched, and to end at the second
is free. The cheapest reading wins. If that one is not *clean*, there is no call.

Only a few readings are kept, so each tag costs a bounded amount of work.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache
from math import inf
from typing import NamedTuple

from callsift._output.call import Call
from callsift._text import repairs
from callsift.grammars._base import ToolParser


class Kind(IntEnum):
    SECTION = auto()
    CALL = auto()
    KEY = auto()  # with its header, up to where the value begins
    SECTION_END = auto()
    CALL_END = auto()
    VALUE_END = auto()
    LOOSE_KEY = auto()  # pairs with a value's closer but names no key, as `<parameter>` does
    STRAY = auto()  # may stand between two arguments, and means nothing
    TEXT = auto()  # anything else


@dataclass(slots=True)
class Tag:
    kind: Kind
    start: int = 0
    end: int = 0
    key: str = ""
    is_damaged: bool = False  # a key that needs a repair, and so is a loose one if it is data
    in_place: bool = True  # it begins a line, if this format's tags do
    is_word: bool = False  # a key that stands in mid-line, as a word of a sentence does
    glued: bool = False  # not even whitespace stands before it
    follows_calls: bool = False  # it is text, but begins with a marker such as `</think>`

    @property
    def traits(self) -> tuple[object, ...]:
        """All that matters of it to a reading, but for its place."""
        flags = self.is_damaged, self.in_place, self.glued, self.follows_calls, self.is_mention
        return self.kind, self.key, self.is_word, *flags

    @property
    def is_mention(self) -> bool:
        """Whether it is a marker that means nothing here, as in `START = "<function="`."""
        return self.kind is Kind.TEXT and self.start < self.end


class _Place(IntEnum):
    VALUE = auto()
    ARGUMENTS = auto()  # between two values
    SECTION = auto()  # after the call's closer
    AFTER = auto()  # after all closers


class _Open(NamedTuple):
    """An opener that a reading takes for data, and that has no partner yet."""

    kind: Kind
    in_call: bool = False  # it is a key of a well-formed call
    is_argument: bool = False  # it names an argument that the real call still lacks
    may_be_real: bool = False  # it stands where keys do, and the schema allows it
    is_loose: bool = False
    has_keys: bool = False  # it opens a well-formed call
    may_be_next_calls: bool = False  # a key of some tool's, where keys stand or after a lost closer


class _ReadingState(NamedTuple):
    place: _Place
    keys: frozenset[str]
    opened: tuple[_Open, ...] = ()
    in_call: bool = False  # the last tags were those of a well-formed call
    holds_tags: bool = False  # the present value does
    held_tags: bool = False  # some value did
    unmatched_closers: int = 0  # closers in a row that the value holds, and that match nothing
    lost_closer: bool = False  # the value holds a value's closer that matches nothing
    lost_any_closer: bool = False  # or one of any kind
    has_odd_key: bool = False
    has_prose: bool = False


class _Closer(NamedTuple):
    """That of the call."""

    end: int
    cost: int  # of the reading up to there


class Outcome(NamedTuple):
    """One reading, and what it says of the first value."""

    state: _ReadingState
    cost: int = 0
    end: Tag | None = None  # the tag that ends the first value
    is_clean: bool = True
    doubt: str = ""  # why a clean reading should be reported all the same
    closed: _Closer | None = None

    def to(self, cost: int = 0, **changes: object) -> "Outcome":
        """Return this reading with more cost, and changes to its state."""
        state = self.state
        if changes:
            state = state._replace(**changes)  # type: ignore[arg-type]
        return Outcome(state, self.cost + cost, self.end, self.is_clean, self.doubt, self.closed)

    def spoiled(self, cost: int) -> "Outcome":
        """Return this reading with more cost, and no longer clean."""
        return Outcome(self.state, self.cost + cost, self.end, False, closed=self.closed)

    @property
    def total(self) -> int:
        return self.cost + _cost_of(self.state.opened)

    @property
    def sure_call_end(self) -> int | None:
        """Where the call's closer ends, if every tag after that has its partner."""
        if self.closed is None:
            return None
        cost_since = self.total - self.closed.cost
        if cost_since == 0 or (self.state.has_prose and cost_since == _PROSE_AFTER_CALL):
            return self.closed.end
        return None


# What a reading pays. Only the comparisons matter, and the comments give those that do.
_UNMATCHED = 2
_REPAIR = 2
_STRAY = 1  # a closer that is repeated is a slip, sooner than data
_GLUED_STRAY = 3  # unless the string looks like markup, which may simply end in it
_OUT_OF_PLACE = 2
_SWALLOWED_ARGUMENT = 1  # so a missing closer before a real key beats an opener in the value
_ODD_KEY = 3  # unknown or repeated, once for a call; less than taking its two tags for data
_LOOKS_REAL = 5  # a closer without a partner, and then a tag that may follow a real one
_LOOSE_PAIR = 1
_PROSE_AFTER_CALL = 6
_MISSING_ARGUMENT = 4
_UNCLEAN = 6
_UNFINISHED = 9  # more than leaving a section's, a call's and a key's opener unmatched
_STOLEN_CLOSER = 12

_MOST_READINGS = _MOST_OPEN = 8
_MOST_KNOWN_STEPS = 1024
_MOST_KEYS = 64  # that a reading remembers, beyond those of the schema
_PARTNERS = {Kind.SECTION_END: Kind.SECTION, Kind.CALL_END: Kind.CALL, Kind.VALUE_END: Kind.KEY}


class Readings:
    """The possible readings of a call, from inside one of its values."""

    def __init__(self, tool: ToolParser, call: Call, *, is_markup: bool, repairs: bool) -> None:
        self._schema, self._has_section = call.schema, bool(tool.section_end)
        self._tools = call.tools
        self._has_opener = bool(tool.call_start)  # without one, any key may begin a call
        self._is_markup = is_markup  # the first value is a string, and more than plain words
        self._repairs = repairs  # a value may lack its closer
        self._ending = [Kind.VALUE_END, Kind.CALL_END]  # the closers in a row that end a call
        if self._has_section:
            self._ending.append(Kind.SECTION_END)
        self._known_steps: dict[object, list[Outcome]] = {}
        self._outcomes = [Outcome(_ReadingState(_Place.VALUE, frozenset(call.keys)))]

    @property
    def value_goes_on(self) -> bool:
        """Whether all the tags so far are data, in every reading that is left."""
        return len(self._outcomes) == 1 and self._outcomes[0].end is None

    def leader_past_call(self) -> Outcome | None:
        """Return the cheapest reading so far, if its call is over and nothing is open."""
        leader = self._outcomes[0]
        is_past = leader.state.place in (_Place.SECTION, _Place.AFTER) and not leader.state.opened
        if is_past and leader.is_clean:
            return leader
        return None

    def take(self, tag: Tag) -> None:
        """Go on with each reading in each way that `tag` allows, and keep the cheapest."""
        cheapest: dict[tuple[_ReadingState, bool], Outcome] = {}
        for outcome in self._outcomes:
            for step in self._remembered_steps(outcome, tag):
                key = (step.state, step.end is None)
                if key not in cheapest or _rank(step) < _rank(cheapest[key]):
                    cheapest[key] = step
        ranked = sorted(cheapest.values(), key=_rank)
        # However dear, one in which the first value goes on may be the only one left in the end.
        going_on = [outcome for outcome in ranked[_MOST_READINGS:] if outcome.end is None]
        self._outcomes = ranked[:_MOST_READINGS] + going_on

    def finish(self, *, is_cut: bool) -> Outcome:
        """Return the reading that wins at the end of the output. It has no `end` if unfinished."""
        return min((self._finished(outcome, is_cut) for outcome in self._outcomes), key=_rank)

    def _finished(self, outcome: Outcome, is_cut: bool) -> Outcome:
        place = outcome.state.place
        if is_cut and place in (_Place.VALUE, _Place.ARGUMENTS):
            return outcome.spoiled(0)._replace(end=None)
        if place is _Place.VALUE:
            return outcome.spoiled(_UNFINISHED)._replace(end=None)
        if place is _Place.ARGUMENTS:
            return self._repaired(outcome, outcome.state.held_tags)
        if place is _Place.SECTION and not is_cut:  # its closer is missing
            return outcome.to(_REPAIR)
        return outcome

    def _remembered_steps(self, outcome: Outcome, tag: Tag) -> Iterator[Outcome]:
        """Like `_steps`. What a tag adds to a reading depends only on its state, which recurs."""
        key = outcome.state, *tag.traits
        steps = self._known_steps.get(key)
        if steps is None:
            if len(self._known_steps) == _MOST_KNOWN_STEPS:
                self._known_steps.clear()
            steps = self._known_steps[key] = list(self._steps(Outcome(outcome.state), tag))
        for step in steps:
            end, closed = outcome.end, outcome.closed
            if end is None and step.end is not None:  # a remembered step has another tag's place
                end = tag
            if step.closed:
                closed = _Closer(tag.end, outcome.cost + step.closed.cost)
            is_clean, doubt = outcome.is_clean and step.is_clean, step.doubt or outcome.doubt
            yield Outcome(step.state, outcome.cost + step.cost, end, is_clean, doubt, closed)

    def _steps(self, outcome: Outcome, tag: Tag) -> Iterator[Outcome]:
        place = outcome.state.place
        if place is _Place.VALUE:
            yield self._as_data(outcome, tag)
            if tag.kind is Kind.VALUE_END:
                if not tag.in_place:
                    outcome = outcome.to(_OUT_OF_PLACE)
                yield self._end_value(outcome, tag)
            elif self._may_end_open_value(outcome.state, tag):
                ended = self._end_value(self._repaired(outcome, outcome.state.holds_tags), tag)
                yield from self._between_arguments(ended, tag)
        elif place is _Place.ARGUMENTS:
            yield from self._between_arguments(outcome, tag)
        else:
            yield self._after_call(outcome, tag)

    def _may_end_open_value(self, state: _ReadingState, tag: Tag) -> bool:
        is_closer = tag.kind in (Kind.CALL_END, Kind.SECTION_END)
        return self._repairs and (is_closer or self._may_be_next_key(state, tag))

    def _may_be_next_key(self, state: _ReadingState, tag: Tag) -> bool:
        is_sound = tag.kind is Kind.KEY and tag.in_place and not (tag.is_damaged or tag.is_word)
        return is_sound and self._is_new(state, tag.key)

    def _is_new(self, state: _ReadingState, key: str) -> bool:
        return key not in state.keys and not self._schema.excludes(key)

    def _repaired(self, outcome: Outcome, beside_tags: bool) -> Outcome:
        """A missing closer has one reading only where no value holds tags."""
        if beside_tags:
            return outcome.spoiled(_UNCLEAN)
        return outcome.to(_REPAIR)

    def _end_value(self, outcome: Outcome, tag: Tag) -> Outcome:
        state = outcome.state
        opened = state.opened
        # The closer is that of a call inside the value, as when the model gave up and began again.
        is_stolen = any(one.in_call or one.has_keys for one in opened)
        # The value would swallow the next argument, as when text stands between the two.
        is_merged = any(
            one.is_argument and (one.may_be_real or state.lost_closer) for one in opened
        )
        # Or the first argument of the next call, whose opener is damaged.
        takes_next_call = any(one.may_be_next_calls for one in opened)
        if is_stolen:
            outcome = outcome.spoiled(_STOLEN_CLOSER)
        elif is_merged or takes_next_call:
            outcome = outcome.spoiled(0)
        between = _ReadingState(_Place.ARGUMENTS, state.keys, held_tags=state.held_tags)
        between = between._replace(has_odd_key=state.has_odd_key, holds_tags=state.holds_tags)
        return outcome._replace(state=between, cost=outcome.total, end=outcome.end or tag)

    def _between_arguments(self, outcome: Outcome, tag: Tag) -> Iterator[Outcome]:
        state, kind = outcome.state, tag.kind
        if kind is Kind.KEY:
            if tag.key and not self._is_new(state, tag.key):
                if not state.has_odd_key:
                    outcome = outcome.to(_ODD_KEY, has_odd_key=True)
                if self._schema.forbids(tag.key):
                    outcome = outcome._replace(doubt=repairs.FORBIDDEN_KEY)
            keys = state.keys
            if len(keys) < _MOST_KEYS or self._schema.names(tag.key):
                keys |= {tag.key}
            yield outcome.to(place=_Place.VALUE, keys=keys, holds_tags=False)
        elif kind is Kind.LOOSE_KEY:
            yield outcome.spoiled(_ODD_KEY).to(place=_Place.VALUE)
        elif kind is Kind.VALUE_END:
            may_be_data = state.holds_tags or (tag.glued and self._is_markup)
            yield outcome.to(_GLUED_STRAY if may_be_data else _STRAY)
        elif kind is Kind.STRAY:
            yield outcome.to(_REPAIR)
        elif kind is not Kind.TEXT:
            missing = set(self._schema.required) - state.keys
            place = _Place.SECTION if self._has_section else _Place.AFTER
            closed = outcome.to(_MISSING_ARGUMENT * len(missing))
            closed = closed._replace(state=_ReadingState(place, frozenset()))
            if kind is Kind.CALL_END:
                yield closed._replace(closed=_Closer(tag.end, closed.cost))
            else:
                yield self._after_call(self._repaired(closed, state.held_tags), tag)

    def _after_call(self, outcome: Outcome, tag: Tag) -> Outcome:
        """Later tags need only match. If the call ended too early, its real closers will not."""
        state, kind = outcome.state, tag.kind
        if state.place is _Place.SECTION and kind is Kind.SECTION_END:
            return outcome.to(place=_Place.AFTER)
        if (kind in _PARTNERS or kind is Kind.STRAY) and not (state.opened or state.has_prose):
            return outcome.to(_STRAY)
        if state.place is _Place.SECTION:  # it stays open, for another call or for want of a closer
            outcome = outcome.to(place=_Place.AFTER, opened=(_Open(Kind.SECTION),))
        if kind in (Kind.TEXT, Kind.LOOSE_KEY):
            if state.in_call and state.opened and state.opened[-1].has_keys:
                # Text follows a closer in a later call, so that call's value goes on.
                outcome = outcome.to(_UNMATCHED, opened=(*state.opened, _Open(Kind.KEY, True)))
            elif not (state.has_prose or any(one.kind is Kind.KEY for one in state.opened)):
                outcome = outcome.to(has_prose=True)
                if not tag.follows_calls:
                    outcome = outcome.to(_PROSE_AFTER_CALL)
            return outcome.to(in_call=False, unmatched_closers=0)
        return self._as_data(outcome, tag)._replace(doubt=outcome.doubt)

    def _as_data(self, outcome: Outcome, tag: Tag) -> Outcome:
        """Take a tag for part of the value. That costs more if it looks like real structure."""
        state = outcome.state
        if tag.is_mention:
            outcome = outcome.to(holds_tags=True, held_tags=True)
        if tag.kind in (Kind.TEXT, Kind.STRAY):
            return outcome.to(in_call=False, unmatched_closers=0)
        partner = _PARTNERS.get(tag.kind)
        nearest = _nearest(state.opened, partner)
        is_unmatched = partner is not None and (nearest < 0 or state.opened[nearest].is_loose)
        if is_unmatched and tag.kind is self._ending[state.unmatched_closers]:  # an ending goes on
            unmatched_closers = state.unmatched_closers + 1
        elif is_unmatched and tag.kind is Kind.VALUE_END:  # or begins again
            unmatched_closers = 1
        else:
            unmatched_closers = 0
        may_follow = tag.kind is Kind.CALL_END or self._is_argument(state, tag)
        is_key = tag.kind in (Kind.KEY, Kind.LOOSE_KEY)
        if state.unmatched_closers == 1 and (may_follow or (is_key and state.lost_closer)):
            outcome = outcome.to(_LOOKS_REAL)
        if unmatched_closers == len(self._ending):
            outcome, unmatched_closers = outcome._replace(doubt=repairs.ENDING_IN_VALUE), 0
        lost_closer = state.lost_closer or (partner is Kind.KEY and nearest < 0)
        outcome = outcome.to(
            holds_tags=True,
            held_tags=True,
            unmatched_closers=unmatched_closers,
            lost_closer=lost_closer,
            lost_any_closer=state.lost_any_closer or (partner is not None and nearest < 0),
        )
        return self._match(outcome, tag)

    def _is_argument(self, state: _ReadingState, tag: Tag) -> bool:
        return tag.kind is Kind.KEY and tag.key not in state.keys and self._schema.names(tag.key)

    def _is_some_tools(self, key: str) -> bool:
        tools = self._tools
        return bool(key) and (
            not tools.known or any(tools.schema(name).names(key) for name in tools.declared)
        )

    def _match(self, outcome: Outcome, tag: Tag) -> Outcome:
        """Open a tag that is data, or close the nearest of its kind."""
        state, kind = outcome.state, tag.kind
        opened = state.opened
        partner = _PARTNERS.get(kind)
        if partner:
            nearest = _nearest(opened, partner)
            if nearest < 0:
                return outcome.to(_UNMATCHED, in_call=False)
            cost = _cost_of(opened[nearest + 1 :])
            if opened[nearest].is_loose:
                cost += _LOOSE_PAIR
            return outcome.to(cost, opened=opened[:nearest], in_call=opened[nearest].in_call)
        if kind is Kind.STRAY:
            return outcome
        cost, new = 0, _Open(kind)
        if kind in (Kind.KEY, Kind.LOOSE_KEY):
            new = self._key_as_data(state, tag)
            if new.in_call and opened and opened[-1] == _Open(Kind.CALL):
                # An earlier call that is still open was only an unfinished example.
                earlier = (one._replace(in_call=False, has_keys=False) for one in opened[:-1])
                opened = (*earlier, _Open(Kind.CALL, has_keys=True))
        if len(opened) == _MOST_OPEN:  # the oldest is paid for now, and forgotten
            cost, opened = _cost_of(opened[:1]), opened[1:]
        return outcome.to(cost, opened=(*opened, new), in_call=kind is Kind.CALL)

    def _key_as_data(self, state: _ReadingState, tag: Tag) -> _Open:
        """Note what else a key might be, which a reading takes for part of a value."""
        is_loose = tag.kind is Kind.LOOSE_KEY or tag.is_damaged
        in_call = (state.in_call or not self._has_opener) and not is_loose
        if in_call or tag.is_word or state.place is not _Place.VALUE:
            return _Open(Kind.KEY, in_call=in_call, is_loose=is_loose)
        is_suspect = state.lost_any_closer or (tag.in_place and self._tools.known)
        return _Open(
            Kind.KEY,
            is_argument=self._is_argument(state, tag),
            may_be_real=bool(tag.key) and self._may_be_next_key(state, tag),
            is_loose=is_loose,
            may_be_next_calls=is_suspect and not is_loose and self._is_some_tools(tag.key),
        )


def _nearest(opened: tuple[_Open, ...], kind: Kind | None) -> int:
    """Return the place of the last opener of a kind, or -1. The search ends at an open value."""
    for place in reversed(range(len(opened))):
        if opened[place].kind is kind:
            return place
        if opened[place].in_call:
            break
    return -1


@lru_cache(maxsize=_MOST_KNOWN_STEPS)
def _cost_of(unmatched: tuple[_Open, ...]) -> int:
    tags = [one for one in unmatched if not one.is_loose]
    swallowed = [one for one in tags if one.may_be_real]
    return _UNMATCHED * len(tags) + _SWALLOWED_ARGUMENT * len(swallowed)


def _rank(outcome: Outcome) -> tuple[int, bool, float]:
    """Of two that cost the same, take the one that gives no call, or else the longer value."""
    value_end = inf if outcome.end is None else outcome.end.start
    return outcome.total, outcome.is_clean, -value_end
