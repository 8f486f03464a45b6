"""One request's parser.

`feed` first offers a delta to the fast path that the waiting reader left, which settles most tokens
in one call. Only if that declines does the delta go into the source, and the reader wake up.

Where calls are held back, a `Gatherer` may stand in for the reader, from the start of the turn or
from an opener that the reader offers, and a `Batch` does inside a long value. The reader then has
to catch up before anyone consults it.

Events leave through the request's filters, if it has any. A fast path's event goes past them: they
do nothing to running text, and they say which pieces of a call's arguments they must see at once.
"""

from collections.abc import Sequence
from io import StringIO
from typing import Any, get_args
from weakref import WeakKeyDictionary

from callsift._engine.token_ids import IdReader, IdTables
from callsift._engine.turn import OFFER, Turn
from callsift._events import CallArguments, Ending, Event, FinishReason
from callsift._filters.chain import Filters
from callsift._output.prose import Prose
from callsift._short.batch import Batch
from callsift._short.gatherer import MOST_GATHERED, Gatherer
from callsift._short.stencil import Stencils
from callsift._text.partial_json import PartialJson
from callsift._text.source import CUT, STOP, FastPath, Reading

_FINISH_REASONS = get_args(FinishReason)
_new = object.__new__  # filling in an event's slots is quicker than calling its class


class Stream:
    """Turns one output into events. Get one from `Parser.stream`, and use it from one thread."""

    __slots__ = (
        "__weakref__",
        "_fast_path",
        "_filters",
        "_gatherer",
        "_guesses",
        "_id_tables",
        "_ids",
        "_output",
        "_prose",
        "_reader",
        "_source",
        "_stencils",
        "_turn",
    )

    def __init__(
        self,
        turn: Turn,
        reader: Reading[None],
        id_tables: IdTables | None,
        stencils: Stencils | None,
        filters: Filters | None,
    ) -> None:
        self._turn, self._source, self._output = turn, turn.source, turn.output
        self._reader: Reading[None] | None = reader  # None once an exception has ended it
        self._fast_path: FastPath | None = None
        self._prose: Prose | None = None  # if `_fast_path` is that of running text
        self._filters = filters
        self._id_tables = id_tables
        self._ids: IdReader | None = None
        self._guesses: WeakKeyDictionary[StringIO, PartialJson] | None = None
        self._stencils, turn.may_offer = stencils, bool(stencils)
        self._gatherer: Gatherer | Batch | None = None
        if stencils and turn.opens_plainly:
            self._gatherer = Gatherer(turn, stencils)

    def feed(self, delta: str, token_ids: Sequence[int] | None = None) -> list[Event]:
        """Read more text, and return the events that it settles.

        With `token_ids` and a vocab, a control token that is merely spelled out stays text.
        """
        if token_ids is not None and self._id_tables is not None:
            ids = self._ids or self._open_ids()
            look_alikes = ids.check(delta, token_ids)
            if look_alikes:
                return self._read(delta, look_alikes)
        if type(delta) is not str:
            return self._read(delta)
        # This runs for each token, so its four cases are not in methods of their own.

        # A held call, which is being gathered
        gatherer = self._gatherer
        if gatherer is not None:
            gathered = gatherer.text = gatherer.text + delta
            if len(gathered) < gatherer.due:
                if gatherer.last not in delta or gatherer.awaited not in gathered:
                    return []
            if not gatherer.advance():
                return self._read("")
            if not self._output.events:
                return []
            return self._take_events()

        # An ordinary word of running text
        event: Any
        prose = self._prose
        if prose is not None and prose.is_plain and delta and prose.notable.isdisjoint(delta):
            event = _new(prose.event)
            event.text = prose.last = delta
            return [event]

        fast_path = self._fast_path
        if fast_path is None or not delta:
            return self._read(delta)

        # Other running text
        source = self._source
        if source.log is None:
            text = fast_path(delta)
            if text:
                event = _new(self._output.prose.event)
                event.text = text
                return [event]
            if text is None:
                return self._read(delta)
            return []

        # Held text, which is mostly a call's. This begins as `Source.try_fast_path` does.
        room = source.room - len(delta)
        if room < 0:
            return self._read(delta)
        text = fast_path(delta)
        if text is None:
            return self._read(delta)
        source.room = room
        source.log.write(delta)
        if not text:
            return []
        call: Any = self._turn.call_if_any
        if not call.is_streaming:
            if call.whole_calls is True and not (call.is_tentative or call.screen):
                call.arguments.write(text)  # nothing goes out before the call's end
                if source.value_ends_with:
                    self._gatherer, self._fast_path = Batch(self._turn, fast_path), None
                return []
            call.write(text)
            return self._take_events()
        if self._filters is not None and self._filters.must_see(text):
            self._show_to_filters()
            call.write(text)
            return self._take_events()
        call.arguments.write(text)
        event = _new(CallArguments)
        event.index = call.index
        event.text = text
        return [event]

    def feed_ids(self, token_ids: Sequence[int]) -> list[Event]:
        """Read more token ids, detokenizing them from the vocab's frozen table."""
        ids = self._ids or self._open_ids()
        if len(token_ids) == 1:
            piece = ids.plain.get(token_ids[0])
            if piece is not None:
                return self.feed(piece)
        piece, look_alikes = ids.decode(token_ids)
        if look_alikes:
            return self._read(piece, look_alikes)
        return self.feed(piece)

    def finish(self, reason: Ending = "stop") -> list[Event]:
        """End the stream, and return all that was held back. The last event is `Finish`.

        `"unknown"` is for a host that does not tell. The output most likely stopped, but a call
        that might have had more arguments does not count.
        """
        if reason == "unknown":
            self._source.may_be_cut, reason = True, "stop"
        if reason not in _FINISH_REASONS:
            raise ValueError(f"the finish reason must be one of {_FINISH_REASONS}, not {reason!r}")
        if self._reader is None and not self._source.ending:
            return self._finish_interrupted()
        rest = ""  # of a character that the ids stop in
        if self._ids:
            rest = self._ids.flush()
        if self._gatherer and reason == "stop" and not rest and self._gatherer.finish():
            self._source.ending, self._gatherer = STOP, None
            return self._take_events()
        self._turn.may_offer = False
        events = self._read(rest)
        assert self._reader is not None
        self._fast_path = self._prose = None
        self._source.ending = STOP if reason == "stop" else CUT
        next(self._reader, None)
        self._output.finish(reason)
        return events + self._take_events()

    def _finish_interrupted(self) -> list[Event]:
        """Abort the open call, and put the text that was never settled on a problem."""
        source, call = self._source, self._turn.call_if_any
        source.ending = CUT
        self._show_to_filters()
        if call is not None:
            call.abort()
        unread = source.text[source.pos :]
        if source.log is not None:
            unread = source.held() + unread
        if unread:
            self._output.report("truncated_call", "an exception interrupted the stream", unread)
        self._output.finish("error")
        return self._take_events()

    def partial_arguments(self, index: int) -> dict[str, Any]:
        """Guess at the arguments of a call so far, for display. Only new text is read.

        A list or an object that has ended is the same one in each guess, so do not change it.
        """
        self._catch_up()
        output, call = self._output, self._turn.call_if_any
        if self._filters and self._filters.choice:
            held = (output.started, call.name) if call else None
            index = self._filters.choice.original_index(index, held)
        unsent = output.held_arguments
        if call and call.index < 0 and not call.drafted:
            unsent.append(call.arguments)
        if index in output.arguments:
            text = output.arguments[index]
        elif 0 <= index - output.started < len(unsent):
            text = unsent[index - output.started]
        else:
            return {}
        if self._guesses is None:
            self._guesses = WeakKeyDictionary()
        partial = self._guesses.get(text)
        if partial is None:
            partial = self._guesses[text] = PartialJson()
        return partial.guess(text)

    @property
    def reasoning_ended(self) -> bool:
        """Whether the model is past its reasoning, so that a grammar may constrain what follows."""
        output = self._output
        if not self._turn.layout.reasons:
            return True
        self._catch_up()
        call = self._turn.call_if_any
        has_call = output.attempted or output.follows_call or bool(call and call.name)
        return not output.in_reasoning and (output.reasoned or output.content.visible or has_call)

    @property
    def in_reasoning(self) -> bool:
        """Whether ordinary text would now be reasoning."""
        self._catch_up()
        return self._output.in_reasoning

    @property
    def has_content(self) -> bool:
        """Whether the content so far is more than whitespace."""
        self._catch_up()
        return self._output.content.visible

    @property
    def has_routed_answer(self) -> bool:
        """Whether the model has marked text as its answer, which then is no unmarked call."""
        self._catch_up()
        return self._turn.has_routed_answer

    @property
    def format_found(self) -> str | None:
        """The name of the format in which the latest call was read, which `any` leaves open."""
        self._catch_up()
        if self._turn.found:
            return self._turn.found.name
        return None

    @property
    def settled(self) -> bool:
        """Whether no marker or call is waiting for more text."""
        self._catch_up()
        source = self._source
        waits = self._output.waiting or self._output.is_holding
        return source.pos == source.end and source.log is None and not waits

    def _read(self, delta: str, look_alikes: Sequence[int] = ()) -> list[Event]:
        self._wake(delta, look_alikes)
        call = self._turn.call_if_any
        if self._output.events or (call and (call.pieces or self._filters)):
            return self._take_events()
        return []

    def _wake(self, delta: str, look_alikes: Sequence[int] = ()) -> None:
        """Have the reader read what it has not read yet, and this delta."""
        source = self._source
        if source.ending:
            raise RuntimeError("this stream has finished; open another with parser.stream()")
        if self._reader is None:
            raise RuntimeError("an exception interrupted this stream; finish() it and open another")
        if not isinstance(delta, str):
            raise TypeError(f"feed() takes text, not {type(delta).__name__}; see also feed_ids()")
        if self._filters:
            self._show_to_filters()
        if self._gatherer:
            source.push(self._gatherer.unread)
            self._gatherer = None
        if look_alikes:
            source.note_look_alikes(look_alikes)
        source.push(delta)
        try:
            fast_path = next(self._reader)
            if fast_path is OFFER and self._gathers():
                fast_path = None
            while fast_path is OFFER:  # one try for each delta is enough
                fast_path = next(self._reader)
        except BaseException:
            self._reader = self._fast_path = self._prose = None
            raise
        if source.log is None and self._output.doubt and self._output.is_holding:
            fast_path = None  # its text would overtake the held calls
        self._fast_path, self._prose = fast_path, None
        if source.log is None and fast_path == self._output.prose.fast_path:
            self._prose = self._output.prose

    def _gathers(self) -> bool:
        """Take up the reader's offer, if the text at hand is or may become plain calls."""
        assert self._stencils is not None
        source, gatherer = self._source, Gatherer(self._turn, self._stencils)
        if source.end - source.pos <= MOST_GATHERED:
            gatherer.text = source.text[source.pos :]
            if gatherer.advance():
                self._gatherer = gatherer
        return self._gatherer is not None

    def _catch_up(self) -> None:
        """Have the reader read what was gathered. Any events go out with the next delta's."""
        while self._gatherer and not self._gatherer.is_empty:
            if isinstance(self._gatherer, Batch) and self._gatherer.advance():
                return
            self._wake("")
            self._fast_path = self._prose = None
            if self._turn.call_if_any:
                self._turn.call_if_any.flush()

    def _show_to_filters(self) -> None:
        """Show them the arguments that have gone past them."""
        filters = self._filters
        if filters and filters.seen is not None:
            filters.follow(self._turn.call.arguments_since(filters.seen))

    def _take_events(self) -> list[Event]:
        call, output = self._turn.call_if_any, self._output
        if call is not None and call.pieces:
            call.flush()
        events = output.take_events()
        filters = self._filters
        if filters:
            events = filters.convert(events)
            if call is not None and call.index >= 0:
                filters.watch_call(seen=call.arguments.tell())
        return events

    def _open_ids(self) -> IdReader:
        self._ids = IdReader(IdTables.required(self._id_tables))
        return self._ids
