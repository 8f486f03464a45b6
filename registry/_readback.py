"""One rendered turn, and what differs when a parser reads it back."""

import json
from dataclasses import dataclass
from typing import Any

from callsift._parser import Parser
from callsift._text.json_values import loads
from callsift.registry._templates import SampleReply

_SHOWN = 200  # characters


@dataclass(frozen=True, slots=True)
class Probe:
    reply: SampleReply
    """As much as the template has printed."""
    prompt: str
    output: str
    ending: str
    """The end of the turn, which a parser may need, or may not know."""
    tools: list[dict[str, Any]]
    drops_calls: bool = False
    """The template was given more calls than that."""

    @property
    def turn(self) -> str:
        return self.output + self.ending

    def is_read_by(self, parser: Parser) -> bool:
        return not self.difference(parser)

    def difference(self, parser: Parser) -> str:
        """Say what does not come back, or nothing."""
        found = self._difference(self.output, parser)
        return found if found and (not self.ending or self._difference(self.turn, parser)) else ""

    def _difference(self, output: str, parser: Parser) -> str:
        try:
            message = parser.parse(output, tools=self.tools, prompt=self.prompt)
        except Exception as error:  # a plugin that raises fits nothing
            return f"the parser raises {type(error).__name__}"
        if message.problems:
            return f"reading it gives {message.problems[0].code}: {message.problems[0].message}"
        calls = [[call.name, loads(call.arguments)] for call in message.tool_calls]
        for part, read, meant in (
            ("calls come", _as_json(calls), _as_json(self.reply.calls)),
            ("reasoning comes", (message.reasoning or "").strip(), self.reply.reasoning),
            ("content comes", (message.content or "").strip(), self.reply.content),
        ):
            if read != meant:
                return f"its {part} back as {read[:_SHOWN]!r}"
        return ""


def _as_json(calls: object) -> str:
    return json.dumps(calls, sort_keys=True, ensure_ascii=False)
