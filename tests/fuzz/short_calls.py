"""Nearly plain calls, which must read the same with the stencils as by the engine alone."""

import json
import re
from dataclasses import replace
from functools import cache

import callsift
from callsift import CallEnd, CallStart, Form
from callsift._write.compose import compose
from callsift._write.reply import CallToWrite, MessageToWrite
from callsift.grammars import ElementParser, HeaderParser, JsonParser, TagParser
from tests.support import built_in, markers_of, tool

_NAMES = ("dim", "get_time", "a-b", "_x9", "call", "function", "functions", "json", "to", "self")
_NAMES += ("user", "commentary", "name", "all", "a.b", "functions.dim", "9", "é", "n" * 65)
_NAMES += ("think", "END", "done")
_KEYS = ("room", "pct", "on", "rows", "free", "either", "type", "item", "invoke", "tool_call")
_KEYS += ("name", "parameter", "a-b", "a b", "0", "é", "properties", "call", "END")
_STRINGS = ("den", "the den", "", " ", "\n", "\nx\n", " 7 ", "007", "40", "-1.5e3", "true", "None")
_STRINGS += ("null", "object", "[1]", " [1]", "[1", "{}", "['a']", '"q"', "it's", "a\\b", "a, b=1")
_STRINGS += ("a<b", "a>b", "}", "}}", ")", ")]", "]", "é😀", "\ud800", "\t\r\0", "&amp;", "`")
_STRINGS += ("12345 Main Street, Springfield", "x" * 120, "x" * 230, "\n" * 140, "\u00a01")
_SCALARS = (0, 40, -1, 1.5, 1e21, True, False, None)
_SCHEMAS = {
    "room": "string",
    "pct": "integer",
    "on": "boolean",
    "rows": {
        "type": "array",
        "items": {
            "type": "object",
            "properties": {"pct": {"type": "integer"}, "room": {"type": "string"}},
        },
    },
    "free": {},
    "either": {"type": ["string", "integer", "null"], "enum": ["40", "den", 0, None]},
}
_TOOLS = (
    None,
    [],
    [tool(name, **_SCHEMAS) for name in _NAMES],
    [tool(name, **_SCHEMAS) for name in _NAMES],
    [{"name": name} for name in _NAMES[::2]],
)
_PROSE = ("On it.", "On it.\n", "As in ", "```\n", "`", " ", "{", "[a] b")
_PROSE += ('It says "', "> ", "A\n\n    ", "<pre>", "| a | ", "<tool_response>\n")
_ELEMENT, _A_WORD = "<$key>$value</$key>", {"opener_is_a_word": True}
_NOISE = (" ", "\n", "\n\n\n", "x", "}", "]", ",", '"', "<", "(", " and so on", "0")


# Shapes that only plugins have, in which a name or a key can run into a marker.
_PLUGINS = {
    name: type(name, (grammar,), {"name": name, "form": form, "stop_tokens": "<done>", **more})
    for name, grammar, form, more in [
        ("named", ElementParser, Form("<$name>$arguments</$name>", argument=_ELEMENT), {}),
        ("nested", ElementParser, Form("<call>$name>$arguments</call>", argument=_ELEMENT), {}),
        (
            "keyed",
            TagParser,
            Form("<call>$name\n$arguments</call>", argument="<$key>$value</>"),
            {},
        ),
        ("worded", HeaderParser, Form("CALL $name $arguments END", between="\n"), _A_WORD),
        ("prompted", HeaderParser, Form(">>>$name\n$arguments", prompted=">>>"), _A_WORD),
        ("ids", JsonParser, Form('<c>{"name": "$name", "arguments": $arguments, "id": "$id"}'), {}),
    ]
}


@cache
def pair(name, reasoning=None):
    """Return a parser, and its twin that has only the engine."""
    if name in _PLUGINS:
        style = reasoning and type(callsift.load(None, reasoning).reasoning_style)
        parser, twin = (callsift.Parser(_PLUGINS[name], style) for _ in range(2))
    else:
        parser, twin = (callsift.load(name, reasoning) for _ in range(2))
    twin._reader.stencils = None
    return parser, twin


@cache
def _formats():
    return [one.name for one in built_in("tool")] + [*_PLUGINS] * 2


def exercise(below):
    """Check one output. `below(n)` makes each choice, giving a number under n."""

    def choose(options, usual=0):
        """Take one of the first `usual` options three times in four."""
        return options[below(usual if usual and below(4) else len(options))]

    def value(depth=0):
        kind = below(8 if depth < 3 else 6)
        if kind < 6:
            return choose(_STRINGS, 2) if kind < 4 else choose(_SCALARS)
        return [value(depth + 1) for _ in range(below(3))] if kind == 6 else members(depth + 1)

    def members(depth=0):
        return {choose(_KEYS, 6): value(depth) for _ in range(below(4))}

    name = choose(_formats())
    is_channel = pair(name)[0]._layout.channels
    parser, twin = pair(name, None if is_channel else choose((None, None, "qwen3", "deepseek_r1")))
    forms = parser._writer.forms
    calls = tuple(CallToWrite(choose(_NAMES, 2), members()) for _ in range(choose((1, 2, 3), 1)))
    reply = MessageToWrite(choose(("", *_PROSE), 1), choose(("", "Hm.", "Hm.\n"), 1), calls)
    text = compose(parser._layout, choose(forms.variants), forms.style, reply, None)
    if not (is_channel or name in _PLUGINS or below(4)):
        parser, twin = pair("any")
    pieces = (*_NOISE, *markers_of(parser))
    text += choose(("", *pieces, text), 1)
    for _ in range(choose((0, 1, 2), 1)):
        at = below(len(text) + 1)
        text = text[:at] + choose(("", choose(pieces))) + text[at + below(2) :]
    size = choose((1, 2, 3, 5, 9, 40, 9999))
    check_same(
        parser,
        twin,
        [text[at : at + size] for at in range(0, len(text), size)],
        finish=choose(("stop", "unknown", "length"), 2),
        consult_at=choose((-1, below(len(text) // size + 1)), 1),
        whole_calls=choose(("short", True)),
        tools=choose(_TOOLS),
        prompt=choose((None, "", choose(pieces)), 1),
        thinking=choose((bool(reply.reasoning), None, True), 1),
    )


def check_same(parser, twin, chunks, *, finish, consult_at, whole_calls, **request):
    """Compare the two streams and the two parses. No call may go out sooner than the engine's."""
    about = f"{parser}, {finish=}, {whole_calls=}, {request}, {chunks}"
    streams = [one.stream(whole_calls=whole_calls, **request) for one in (parser, twin)]
    ours, theirs = events = [], []
    for at, chunk in enumerate(chunks):
        for stream, collected in zip(streams, events, strict=True):
            collected += stream.feed(chunk)
        assert _ended(ours) <= _ended(theirs), about
        if at == consult_at:
            assert _state(streams[0]) == _state(streams[1]), about
    for stream, collected in zip(streams, events, strict=True):
        collected += stream.finish(finish)
    assert _joined(ours) == _joined(theirs), about
    assert _state(streams[0]) == _state(streams[1]), about
    if finish != "unknown":
        text = "".join(chunks)
        one, other = (p.parse(text, finish_reason=finish, **request) for p in (parser, twin))
        assert _without_random_ids(one) == _without_random_ids(other), about


def _ended(events):
    return sum(type(event) is CallEnd for event in events)


def _state(stream):
    flags = stream.reasoning_ended, stream.in_reasoning, stream.has_content, stream.settled
    return *flags, stream.format_found, json.dumps([stream.partial_arguments(n) for n in (0, 1)])


def _joined(events):
    """The events, however their text was cut."""
    joined = []
    for event in events:
        is_text = hasattr(event, "text") and type(event) is not callsift.Problem
        if is_text and joined and type(joined[-1]) is type(event):
            joined[-1] = replace(joined[-1], text=joined[-1].text + event.text)
        else:
            joined.append(
                replace(event, id=_fixed(event.id)) if type(event) is CallStart else event
            )
    return joined


def _without_random_ids(message):
    return replace(message, tool_calls=[replace(c, id=_fixed(c.id)) for c in message.tool_calls])


def _fixed(call_id):
    return re.sub(r"call_[0-9a-f]{24}|^[A-Za-z0-9]{9}$", "random", call_id)
