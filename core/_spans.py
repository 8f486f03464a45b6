"""Finding out what each span of an output became, for display."""

from itertools import groupby
from typing import Any

from callsift._events import FinishReason
from callsift._filters.chain import Filters
from callsift._filters.schemas import Schemas
from callsift._limits import Limits
from callsift._message import Message
from callsift._output.collector import Output, ReadCall
from callsift._parser import Parser
from callsift._text.source import Source
from callsift._tools.tools import FittingTools, Tools


class _TracingOutput(Output):
    """Labels the text as it is used. All of it is fed at once, so places are exact."""

    source: Source

    def __init__(self, limits: Limits, size: int) -> None:
        super().__init__(limits)
        self.labels = ["markup"] * size

    def say(self, text: str) -> None:
        self._label_last(text, "reasoning" if self.in_reasoning else "content")
        super().say(text)

    def take(self, call: ReadCall) -> None:
        self._label_last(call.text, "reasoning" if self.in_reasoning else "content")
        super().take(call)

    def report(self, code: str, message: str, text: str, call_id: str | None = None) -> None:
        self._label_last(text, "problem")
        super().report(code, message, text, call_id)

    def deliver(self, call: ReadCall) -> None:
        start, end = call.span
        self.labels[start:end] = ["call" if call.name else "markup"] * (end - start)
        super().deliver(call)

    def _label_last(self, text: str, label: str) -> None:
        end = self.source.tell()
        for place in range(max(end - len(text), 0), end):
            if self.labels[place] != "problem":
                self.labels[place] = label


def trace(
    parser: Parser,
    text: str,
    reason: FinishReason,
    tools: Any,
    prompt: str | None,
    schemas: Schemas,
) -> tuple[Message, list[tuple[str, str]]]:
    """Parse `text`, and also return it in pieces, each with a label."""
    output = _TracingOutput(parser.limits, len(text))
    declared = FittingTools(Tools(tools)) if schemas == "fit" else Tools(tools)
    filters = Filters(declared, None, schemas, parser.limits)
    stream = parser._open(output, declared, True, prompt, None, True, filters)
    output.source = stream._source
    message = Message.from_events(stream.feed(text) + stream.finish(reason))
    runs = groupby(zip(output.labels, text, strict=True), key=lambda pair: pair[0])
    return message, [(label, "".join(char for _, char in run)) for label, run in runs]
