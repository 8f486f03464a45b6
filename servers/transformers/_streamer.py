"""A streamer for transformers' `generate()`."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import Any

from callsift import Event, Finish, Parser, Request, Schemas, Stream, WholeCalls


class EventStreamer:
    """Pass one as `generate(streamer=...)`, and iterate over it for events, from any thread.

    `parser` needs a vocab. The options from `tools` to `schemas` are those of `Parser.stream`, and
    the prompt is by default the one that `generate()` was given. An output finishes with `length`
    unless it ends in an end of turn or in one of `stop_strings`. `generate()` does not show a
    streamer its own, so pass them here too.
    """

    def __init__(
        self,
        parser: Parser,
        *,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        prompt: str | None = None,
        thinking: bool | None = None,
        whole_calls: WholeCalls = False,
        request: Request | None = None,
        schemas: Schemas = "ignore",
        eos_token_ids: Iterable[int] = (),
        stop_strings: str | Iterable[str] = (),
        timeout: float | None = None,
    ) -> None:
        self._parser, self._timeout = parser, timeout
        self._open = partial(
            parser.stream,
            tools=tools,
            tool_choice=tool_choice,
            thinking=thinking,
            whole_calls=whole_calls,
            request=request,
            schemas=schemas,
        )
        self._prompt = request.prompt if request and prompt is None else prompt
        self._extra_ends = frozenset(eos_token_ids)
        self._ends = parser.stop_ids | self._extra_ends
        self._stream: Stream | None = None
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._stop_strings = (stop_strings,) if isinstance(stop_strings, str) else (*stop_strings,)
        # A token has at least one byte, so this many can spell any of them.
        self._last_ids: deque[int] = deque(
            maxlen=max((len(one.encode()) for one in self._stop_strings), default=0)
        )
        self._stopped = self._finished = False

    def put(self, value: Any) -> None:
        """Take the prompt the first time, and new ids after that."""
        if value.shape[0] > 1 and (value.ndim > 1 or self._stream is None):
            raise ValueError("EventStreamer reads one sequence: use a batch size of 1")
        ids = value.reshape(-1).tolist()
        if self._stream is None:
            if self._prompt is None:
                self._prompt = self._parser.prompt_from_ids(ids)
            self._stream = self._open(prompt=self._prompt)
        elif ids:
            self._stopped = ids[-1] in self._ends
            self._last_ids.extend(ids)
            self._queue(self._stream.feed_ids([i for i in ids if i not in self._extra_ends]))

    def end(self) -> None:
        """Called by `generate()` when it is done."""
        tail = self._parser.spell([*self._last_ids])
        is_cut_by_string = any(one in tail for one in self._stop_strings)
        self._finish("stop" if self._stopped else "unknown" if is_cut_by_string else "length")

    def fail(self) -> None:
        """End the events with `Finish("error")`. Call it if `generate()` raises."""
        self._finish("error")

    def __iter__(self) -> Iterator[Event]:
        while True:
            yield (event := self._events.get(timeout=self._timeout))
            if isinstance(event, Finish):
                return

    def _finish(self, reason: Any) -> None:
        if not self._finished:
            self._finished = True
            self._queue((self._stream or self._parser.stream()).finish(reason))

    def _queue(self, events: list[Event]) -> None:
        for event in events:
            self._events.put(event)
