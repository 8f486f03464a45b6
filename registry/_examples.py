"""Finding the example of a call that a template shows the model in its instructions.

An example has placeholders where a call has values. These are filled in, and a parser must then
read the result as a call and nothing else:

    <tool_call>{"name": <function-name>, "arguments": <args-json-object>}</tool_call>
    <tool_call>{"name": "example_tool", "arguments": {}}</tool_call>
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from callsift._parser import Parser
from callsift.registry._probes import TOOLS, probe_tool
from callsift.registry._readback import Probe
from callsift.registry._templates import SampleReply

_NAME = "example_tool"
_LONGEST_EXAMPLE, _MOST_ENDS, _MOST_STARTS, _LONGEST_PROMPT = 1000, 24, 24, 50_000
# A member whose value is `<...>`, `[...]`, `{...}`, a quoted text or plain words.
_MEMBER = re.compile(
    r"""(?P<key>["']\w{1,40}["'] ?: ?)"""
    r"""(?:"[^"\n]{0,80}"|<[^<>\n]{1,80}>|\[[^\[\]\n]{1,80}\]|\{[^{}]{0,200}\}|\$?\w[\w -]{0,80})"""
)
_ETCETERA = re.compile(r",\s{0,20}(?:\.\.\.|…)\s{0,20}(?=\])")
_MAY_END = re.compile(r"[>\])}`]")
_FOLLOWS_AN_OPENER = re.compile(r"(?:<[^/<>\s][^<>]*>|\[[A-Z_]+\]|```\w*|\w\[)\s*\Z").search
_CLOSES = re.compile(r"\s*(?:</|\[/|[\]}])").match


def with_examples_filled(prompt: str) -> str:
    return _ETCETERA.sub("", _MEMBER.sub(_filled, prompt[:_LONGEST_PROMPT]))


def example_read_by(parser: Parser, instructions: str) -> Probe | None:
    """Return the first example that is wholly in the parser's format."""
    tool = parser.tool_format
    assert tool is not None
    openers = tool.markers(tool.section_start, tool.call_start)
    starts = tool.markers(tool.section_start, tool.call_start, tool.bare_start)
    for start in islice(_places(starts, instructions), _MOST_STARTS):
        is_marked = openers.at(instructions, start, len(instructions))
        if not is_marked and _FOLLOWS_AN_OPENER(instructions[max(start - 80, 0) : start]):
            continue  # it is only the body of another format's call
        ends = _MAY_END.finditer(instructions, start, start + _LONGEST_EXAMPLE)
        for end in islice((found.end() for found in ends), _MOST_ENDS):
            if not _CLOSES(instructions, end) and (probe := _read(parser, instructions[start:end])):
                return probe
    return None


def _filled(member: re.Match[str]) -> str:
    key = member["key"].lower()
    if "arg" in key or "param" in key or "input" in key:
        return member["key"] + "{}"
    is_name = "name" in key or key.strip("\"': ") in ("tool", "function")
    is_definition = any(one["function"]["name"] in member[0] for one in TOOLS)
    return f'{member["key"]}"{_NAME}"' if is_name and not is_definition else member[0]


def _places(markers: frozenset[str], text: str) -> Iterator[int]:
    """Yield where the markers stand, the last first: an example mostly follows the tools."""
    found = re.finditer("|".join(map(re.escape, markers)) or "(?!)", text)
    return reversed([one.start() for one in found])


def _read(parser: Parser, text: str) -> Probe | None:
    tools = [probe_tool(_NAME)] if _NAME in text else None
    with suppress(Exception):  # a plugin that raises fits nothing
        message = parser.parse(text, tools=tools)
        names = {call.name for call in message.tool_calls}
        is_definition = any(one["function"]["name"] in names for one in TOOLS)
        if names and not (message.content or message.problems or is_definition):
            return Probe(SampleReply(), "", text, "", tools or [])
    return None
