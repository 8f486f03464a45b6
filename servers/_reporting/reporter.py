"""The last filter on an output's events. It logs, counts and captures, and changes nothing.

All that there is to say about one call goes on one line:

    callsift any: rescued, repaired: ... (model='qwen3' tool='dim' format=hermes)
"""

from dataclasses import dataclass, field
from io import StringIO

from callsift import CallEnd, CallStart, Content, Event, Parser, Problem, Request
from callsift.servers._reporting.capture import capture
from callsift.servers._reporting.metrics import count_call, count_outcome, count_problem
from callsift.servers._reporting.settings import capture_path, logger, logs_text

_LOGGED_TEXT = 2000  # characters
_LOGGED_NAME = 200
_RESCUED = Problem("rescued", "the back end did not give it as a call", "")


def label_of(parser: Parser) -> str:
    """Return the name by which logs and counters know a parser."""
    half = parser.tool_format or parser.reasoning_style
    return half.name if half else "none"


@dataclass(slots=True)
class _Told:
    """A call whose line is not written yet."""

    start: CallStart
    problems: list[Problem] = field(default_factory=list)
    is_complete: bool = False
    format: str | None = None  # in which a repair has found it


class Reporter:
    """Follows one output."""

    def __init__(self, parser: Parser, request: Request, request_id: str | None = None) -> None:
        self._parser, self._request, self._request_id = parser, request, request_id
        self.text: list[str] | None = [] if capture_path() else None
        """If outputs are captured, a host adds the text that it feeds the parser here."""
        self.token_ids: list[int] = []
        """Or the ids."""
        self._given: list[Event] = []  # for a capture, all that a back end gave
        self._model: str | None = None  # a host has only one
        self._call: _Told | None = None
        self._codes: list[str] = []
        self.calls = 0

    def note(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is Problem:
                self._note_problem(event)
            elif isinstance(event, CallStart):
                self._tell_of_call()
                self._call = _Told(event)
            elif type(event) is CallEnd and self._call:
                self._call.is_complete = True
        if self._call and (self._call.is_complete or self._call.problems):
            self._tell_of_call()

    def finish(self, ending: str) -> None:
        if self.text is not None and self._codes:
            given = self._given
            text = "".join(self.text or (one.text for one in given if type(one) is Content))
            if self.token_ids:
                text = self._parser.spell(self.token_ids)
            capture(self._parser, self._request, self._request_id, text, ending, self._codes, given)

    def _note_problem(self, problem: Problem) -> None:
        self._codes.append(problem.code)
        count_problem(label_of(self._parser), problem.code)
        if self._call and problem.call_id == self._call.start.id:
            self._call.problems.append(problem)
        else:
            self._log([problem], None)

    def _tell_of_call(self) -> None:
        call = self._call
        if call is None:
            return
        if call.is_complete:
            self._count(call)
        if call.problems:
            self._log(call.problems, call)
        self._call = None if call.is_complete else _Told(call.start)

    def _count(self, call: _Told) -> None:
        self.calls += 1
        count_call(label_of(self._parser))

    def _log(self, problems: list[Problem], call: _Told | None) -> None:
        line = ", ".join(dict.fromkeys(problem.code for problem in problems))
        if self._request_id:
            line += f" in request {self._request_id!r}"
        line += ": " + "; ".join(dict.fromkeys(problem.message for problem in problems))
        details = self._details(call)
        if details:
            line += f" ({' '.join(details)})"
        if logs_text():
            texts = dict.fromkeys(problem.text for problem in problems if problem.text)
            line += "".join(f": {text[:_LOGGED_TEXT]!r}" for text in texts)
        logger.warning("callsift %s: %s", label_of(self._parser), line)

    def _details(self, call: _Told | None) -> list[str]:
        details = []
        if self._model:
            details.append(f"model={self._model[:_LOGGED_NAME]!r}")
        if call:
            is_declared = call.start.name in self._request.toolset.declared
            # Any other name is the model's own word.
            name = repr(call.start.name[:_LOGGED_NAME]) if is_declared else "undeclared"
            details.append(f"tool={name}")
        if call and call.format:
            details.append(f"format={call.format}")
        return details


class RepairReporter(Reporter):
    """Follows an output that a back end has parsed, and also tells what the repair did for it.

    All the text that the back end gives is written to `words`: content, reasoning and arguments.
    """

    def __init__(self, parser: Parser, request: Request, model: str, words: StringIO) -> None:
        super().__init__(parser, request)
        self._model, self._words = model, words
        self.formats: dict[str, str] = {}
        """The format of each call that was found in the text, by its id."""
        self.ending: str | None = None

    def note_given(self, events: list[Event]) -> None:
        for event in events:
            self._words.write(getattr(event, "text", ""))
        if self.text is not None:
            self._given += events

    def finish(self, ending: str) -> None:
        self.ending = ending
        super().finish(ending)

    def _count(self, call: _Told) -> None:
        super()._count(call)
        label = label_of(self._parser)
        if type(call.start) is CallStart and call.start.id in self.formats:
            call.format = self.formats[call.start.id]
            call.problems.insert(0, _RESCUED)
            count_outcome(label, "rescued")
            return
        call.format = "parsed"
        is_mended = any(problem.code == "repaired" for problem in call.problems)
        count_outcome(label, "mended" if is_mended else "own")
