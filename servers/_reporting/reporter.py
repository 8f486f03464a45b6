"""The last filter on an output's events. It logs, counts and captures, and changes nothing."""

from callsift import CallEnd, Content, Event, Parser, Problem, Request
from callsift.servers._reporting.capture import capture
from callsift.servers._reporting.metrics import count_call, count_problem
from callsift.servers._reporting.settings import capture_path, logger, logs_text

_LOGGED_TEXT = 2000  # characters


def label_of(parser: Parser) -> str:
    """Return the name by which logs and counters know a parser."""
    half = parser.tool_format or parser.reasoning_style
    return half.name if half else "none"


class Reporter:
    """Follows one output."""

    def __init__(self, parser: Parser, request: Request, request_id: str | None = None) -> None:
        self._parser, self._request, self._request_id = parser, request, request_id
        self.text: list[str] | None = [] if capture_path() else None
        """If outputs are captured, a host adds the text that it feeds the parser here."""
        self.given: list[Event] = []
        """A repair adds all that the back end gave, its text too."""
        self._codes: list[str] = []
        self.calls = 0

    def note(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is Problem:
                self._report(event)
            elif type(event) is CallEnd:
                self.calls += 1
                count_call(label_of(self._parser))

    def finish(self, ending: str) -> None:
        if self.text is not None and self._codes:
            text = "".join(self.text or (one.text for one in self.given if type(one) is Content))
            capture(
                self._parser, self._request, self._request_id, text, ending, self._codes, self.given
            )

    def _report(self, problem: Problem) -> None:
        label = label_of(self._parser)
        self._codes.append(problem.code)
        count_problem(label, problem.code)
        where = f" in request {self._request_id!r}" if self._request_id else ""
        text = f": {problem.text[:_LOGGED_TEXT]!r}" if logs_text() else ""
        logger.warning("callsift %s: %s%s: %s%s", label, problem.code, where, problem.message, text)
