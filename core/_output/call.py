"""The writer through which a reader reports calls.

    call.begin("dim"); call.key("pct"); call.write("40"); call.complete()

What is written gathers in `pieces`, and goes out as one event for each delta. A call streams once
its start has gone out. Until then it is held: for want of a name, by `whole_calls`, or as a draft.
A draft that waits only for its line to end may stream, as its last brace is still held.

Before a reader runs, the engine says where the call stands: `bare`, `mentioned`, `drafted`,
`drifted`. After a fault it reads `is_meant` and `name`, to tell a broken call from ordinary text.
"""

from collections.abc import Callable, Iterable
from io import StringIO
from typing import Literal, Protocol, TypeAlias

from callsift._events import CallAbort, CallArguments, Problem
from callsift._output.collector import Output
from callsift._output.outlet import STRAY
from callsift._output.read_call import ReadCall, Wait
from callsift._schema.schema import ANYTHING, Schema
from callsift._text import repairs
from callsift._text.faults import Malformed, TooManyCalls
from callsift._text.json_text import quote
from callsift._text.markers import Markers
from callsift._text.sink import Sink
from callsift._text.source import Source
from callsift._tools.fusions import MAY_FUSE, refuse_fused
from callsift._tools.tools import Tools

WholeCalls: TypeAlias = bool | Literal["short"]

SHORT_CALL = 256  # characters of arguments that `whole_calls="short"` holds back
_LONGEST_TENTATIVE = 200
_MOST_CALLS = 1024  # in one reply, past which none counts that has no marker


def check_whole_calls(whole_calls: object) -> None:
    if isinstance(whole_calls, str) and whole_calls != "short":
        raise ValueError(f"whole_calls must be True, False or 'short', not {whole_calls!r}")


class CallRules(Protocol):
    """What a call needs to know of the loaded parser."""

    padding_is_doubtful: bool

    def make_id(self, name: str, index: int, written: str | None) -> str: ...

    def wanted_after_call(self, in_reasoning: bool, pending_closers: Markers | None) -> Markers: ...

    def abandons_draft(self, text: str, names: Iterable[str], *, was_repaired: bool) -> bool: ...


class Call(Sink):
    """The call being read: `begin` it, `write` what stands between its braces, `complete` it.

    The closing brace is sent only by `complete`, so an aborted call is never valid JSON.
    """

    __slots__ = (
        "_id",
        "_output",
        "_source",
        "announced",
        "arguments",
        "bare",
        "drafted",
        "drifted",
        "has_padding",
        "index",
        "is_meant",
        "is_streaming",
        "is_tentative",
        "keys",
        "mentioned",
        "name",
        "pending_closers",
        "rest_is_matched",
        "rules",
        "screen",
        "seen_name",
        "strays",
        "tools",
        "wait",
        "whole_calls",
    )

    streams = True

    def __init__(
        self,
        source: Source,
        output: Output,
        tools: Tools,
        rules: CallRules,
        whole: WholeCalls,
    ) -> None:
        super().__init__()
        self._source, self._output, self.tools = source, output, tools
        self.rules, self.whole_calls = rules, whole
        self.bare = False  # no marker announced it
        self.drafted = False  # it stands in reasoning
        self.wait = Wait.NOTHING
        self.pending_closers: Markers | None = None  # closers that may still come, after other text
        self.rest_is_matched = False  # every tag up to the end of the turn has its partner
        self.strays: list[str] = []  # stray markup that stood in it
        self.screen: Callable[[str, bool], str] | None = None  # checks a plugin's JSON
        self._reset()

    def _reset(self) -> None:
        self.name = self._id = ""
        self.seen_name = ""  # which may not be enough to begin the call
        self.index = -1
        self.is_streaming = False  # arguments go out as they come
        self.is_meant = False  # its name shows that a call was meant
        self.mentioned = False  # its opener stands inside a sentence
        self.drifted = False  # it is not written in the format's own way
        self.announced = ""  # the name that a header before it gave
        self.keys: set[str] = set()
        self.arguments = StringIO()
        self.arguments.write("{")
        self.has_padding: bool | None = (
            None  # its values have newlines as framing, if that is known
        )
        self.is_tentative = False
        self.pieces.clear()
        self.repairs.clear()
        self.strays.clear()

    # The reader's side

    def vouch(self, name: str) -> None:
        """Weigh a name as evidence. Without a marker, only a declared one makes a call."""
        if not (name and (name.isprintable() or self.tools.will_mend(name))):
            raise Malformed("expected a tool name")
        if (self.bare or self.drifted) and self.tools.excludes(name):
            raise Malformed("expected a declared tool")
        self.is_meant, self.seen_name = self.tools.known or not self.bare, name
        if self._output.waiting and self._source.held().lstrip(" \t\r;").startswith("\n"):
            self._output.end_line()  # of the calls before this one

    def begin(self, name: str, written_id: str | None = None) -> None:
        """Name the call. Arguments may have been written already."""
        self.vouch(name)
        if self.name:
            raise RuntimeError("begin() came twice, without complete()")
        self.name, self.is_meant = name, True
        if self.is_unmarked and self._output.started + self._output.unstarted >= _MOST_CALLS:
            raise TooManyCalls(_MOST_CALLS)
        if self.announced not in ("", name):
            self.repair(repairs.OTHER_NAME_IN_HEADER)
        self.identify(written_id)
        if not self.whole_calls:
            self.flush()
            if self.wait is Wait.NOTHING and self.index < 0:  # a draft starts with an argument
                self._start()

    def _start(self) -> None:
        """Send the name and the arguments so far, unless the call has to wait."""
        output = self._output
        if self.wait is Wait.TURN_END or output.waiting or output.holds_next:
            return
        if not (output.holds_unmarked and self.is_unmarked):
            self.index = output.start_call(self._id, self.name, self.arguments)
            self.is_streaming = True

    def identify(self, written_id: str | None) -> None:
        """Take the id that the model wrote, unless the call has gone out with another."""
        if self.name and self.index < 0:
            self._id = self.rules.make_id(
                self.name, self._output.started + self._output.unstarted, written_id
            )

    @property
    def waits(self) -> bool:
        """Whether it will be a draft, or stand behind one. Its text is then kept."""
        return self.wait is not Wait.NOTHING or bool(self._output.waiting)

    @property
    def needs_text(self) -> bool:
        output = self._output
        return bool(self.repairs) or self.waits or output.keeps_text or output.holds_next

    @property
    def is_unmarked(self) -> bool:
        """Whether it is a call only if it stands alone."""
        return self.wait is not Wait.NOTHING and not self.drafted

    @property
    def schema(self) -> Schema:
        """The schema of the named tool's arguments."""
        if not self.name:
            return ANYTHING
        return self.tools.schema(self.name)

    @property
    def wanted_after(self) -> Markers:
        """The markers that have a meaning directly after this call."""
        return self.rules.wanted_after_call(self._output.in_reasoning, None)

    def key(self, key: str) -> None:
        """Write the key of the next argument."""
        if "\\_" in key and self.means_plain_key(key):
            self.repair(repairs.MARKDOWN_KEY)
            key = key.replace("\\_", "_")
        if key in self.keys:
            self.repair(repairs.REPEATED_KEY)
        self.write(f", {quote(key)}: " if self.keys else f"{quote(key)}: ")
        self.keys.add(key)

    def complete(self) -> None:
        """End the call at the text read so far. The same writer then takes the next call."""
        source = self._source
        text = source.held() if self.needs_text else ""
        problems = [Problem("repaired", message, text) for message in self.repairs]
        problems += [Problem("stray_marker", STRAY, markup) for markup in self.strays]
        if self.screen:
            self.flush()
            self.screen("", True)
        if self.repairs and self.name and not MAY_FUSE.isdisjoint(self.repairs):
            refuse_fused(self.repairs, self.so_far[1] + "}", self.schema, self.tools)
        if self.drafted:
            names, was_repaired = self.tools.declared, bool(self.repairs)
            if self.rules.abandons_draft(text, names, was_repaired=was_repaired):
                raise Malformed("expected the draft to end before the reasoning does")
        if self.name and self.tools.excludes(self.name):
            problems.append(Problem("unknown_tool", "the tool was not declared", self.name))
        for problem in problems:
            problem.call_id = self._id or None
        span, rest = (source.start, source.tell()), "".join(self.pieces) + "}"
        self._output.take(
            ReadCall(
                self._id,
                self.name,
                self.arguments,
                rest,
                self.index,
                problems,
                span,
                text,
                self.wait,
                self.is_unmarked,
            )
        )
        self._reset()
        source.hold()

    def set_aside(self, text: str, why: str) -> None:
        """Report what has been read as a stray, and give `text`, a part of it, to the content."""
        self._output.report("stray_marker", why, self._source.held())
        self._output.say(text)
        self._source.hold()

    def give_up(self, fault: Malformed) -> None:
        """Give the text read so far back as a broken call. The same writer takes the next one."""
        text, call_id, so_far = self._source.held(), self.sent_id, self.so_far
        self.abort()
        self._output.report_broken(Problem(fault.code, str(fault), text, call_id), *so_far)
        self._output.say(text)
        self._source.hold()

    def begin_tentative(self) -> int:
        """Hold back the start of a value that may yet be withdrawn. Return where it begins."""
        self.flush()
        self.is_tentative, self.is_streaming = True, False
        return self.arguments.tell()

    def arguments_since(self, start: int) -> str:
        self.arguments.seek(start)
        return self.arguments.read()

    def end_tentative(self, *, keep: bool) -> bool:
        """Keep or withdraw the value. Return False if it grew too long to be withdrawn."""
        self.flush()
        held = self.is_tentative
        if not keep:
            self.pieces.clear()
        self.is_tentative, self.is_streaming = False, self.index >= 0
        return held

    # The engine's side

    def flush(self) -> None:
        """Pass on what has been written."""
        if not self.pieces:
            return
        text = "".join(self.pieces)
        self.pieces.clear()
        if self.is_tentative:
            if len(text) <= _LONGEST_TENTATIVE:
                self.pieces.append(text)
                return
            self.is_tentative, self.is_streaming = False, self.index >= 0
        if self.screen:
            text = self.screen(text, False)
        self.arguments.write(text)
        if self.is_streaming and text:
            self._output.events.append(CallArguments(self.index, text))
        elif self.whole_calls is not True and self.name and self.index < 0:
            if self.arguments.tell() > (SHORT_CALL if self.whole_calls else 1):
                self._start()

    @property
    def sent_id(self) -> str | None:
        if self.index >= 0:
            return self._id
        return None

    @property
    def so_far(self) -> tuple[str, str]:
        """The name, if one has been read, and the JSON of the arguments."""
        return self.name or self.seen_name, self.arguments.getvalue() + "".join(self.pieces)

    def abort(self) -> None:
        if self.index >= 0:
            self.flush()
            self._output.events.append(CallAbort(self.index))
        self._reset()
