"""Mutated outputs, and what must hold for any of them."""

import re
from functools import cache

import callsift
from callsift import Limits, Request
from callsift.testing import check_output
from tests.meant import QUOTES
from tests.support import all_cases, markers_of, streamed

WITNESS = "Ω"  # part of no marker, so every one must come out somewhere
_PIECES = (
    *(WITNESS, WITNESS, "\n", " ", "\r\n", "\0", "\ud800", "é", "x", "0", "-", ".", "NaN", "null"),
    *"{}[]()<>\"'\\,:;=|",
    *('"name"', '"arguments"', "\\u00", "True", "dim", "to=", "'''", '{"a": [1, {"b": "c"}]}'),
    "[" + "1, " * 80,
    *("`", "``", "```", "\n```\n", "\n```json\n", "\n~~~\n", "\n\n", "](", "<tools>", "</tools>"),
    *("</function_invocation>", "<parameter>", '{"name": "dim", "arguments": {}}', "call:dim{"),
    *("\n> ", "\n\n    ", "\n|---|---|\n", "“", "”", '"""', "<pre>", "</pre>", "<!--", "-->", "- "),
    *("<tool_response>", '{"tool_calls": [', "\\d", ",}", 'dim(a="b")', " so", "\n[dim(a=1)]\n"),
)
_QUOTES = (("A\n```\n", ""), ("On it.\n", ""), ("```\n", "\n```"), ('It says "', ""))
_QUOTES += tuple(around.partition("{}")[::2] for around, _ in QUOTES.values())
_CITATION = re.compile(r"</?co: [^<>\n]*>")
_TYPES = ({"type": "integer"}, {"enum": ["DEN", "paris"]}, {"type": "string"})
_LIMITS = (None, None, None, Limits(60, 12, 2), Limits(200, 40, 3), Limits(3, 1, 1))


@cache
def _load(parser, reasoning, limits):
    loaded = callsift.load(parser, reasoning, limits=limits)
    return loaded, markers_of(loaded)


def _retyped(tools, schema):
    """The same tools, with one schema for every argument, so that some need mending."""
    parameters = {"additionalProperties": schema}
    return [{"name": one["name"], "parameters": parameters} for one in Request(tools).functions]


def _check_filters(parser, chunks, finish, request, whole_calls):
    options = {"request": request, "schemas": "fit"}
    whole = parser.parse("".join(chunks), finish_reason=finish, **options)
    split = streamed(parser, chunks, finish, whole_calls=whole_calls, **options)
    calls = [[(call.name, call.arguments) for call in one.tool_calls] for one in (whole, split)]
    assert (whole.content, whole.problems, calls[0]) == (split.content, split.problems, calls[1]), (
        chunks,
        whole_calls,
    )


def exercise(below):
    """Check one mutated fixture. `below(n)` makes each choice, giving a number under n."""

    def choose(options):
        return options[below(len(options))]

    case = choose(all_cases())
    limits = choose(_LIMITS)
    parser, markers = _load(case.parser, case.reasoning, limits)
    if not below(4):
        parser, _ = _load("any", None, limits)
    text, style = case.text, parser._layout.reasoning
    for _ in range(below(3)):
        # A part of the case, or all of it, is quoted, drafted, or put inside one of its own values.
        part = choose((case.text, case.text[: below(len(case.text) + 1)]))
        draft = (style.compiled.starts[0], style.compiled.ends[0]) if style else ("", "")
        before, after = choose((choose(_QUOTES), draft, ("", "")))
        start = choose((0, len(text), below(len(text) + 1)))
        text = text[:start] + before + part + after + choose((text[start:], ""))
    for _ in range(below(6)):
        start = below(len(text) + 1)
        copied = below(len(text) + 1)
        piece = choose((choose(_PIECES), choose(markers), "", text[copied : copied + below(80)]))
        text = text[:start] + piece + text[start + choose((0, 0, 1, below(30))) :]
    text = text[: choose((len(text), len(text), below(len(text) + 1)))]
    size = choose((1, 1, 2, 3, 7, 40))
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    tools = choose((case.tools, case.tools, None))
    prompt = choose((case.prompt_tail, case.prompt_tail, "", choose(markers)))
    finish = choose(("stop", "stop", "length"))
    message = check_output(parser, chunks, tools=tools, prompt_tail=prompt, finish=finish)
    if tools and message.tool_calls:
        choice = choose(("auto", "auto", {"name": choose(message.tool_calls).name}))
        request = Request(_retyped(tools, choose(_TYPES)), choice, prompt=prompt)
        _check_filters(parser, chunks, finish, request, choose((False, "short")))
    kept = [message.content or "", message.reasoning or "", *(p.text for p in message.problems)]
    kept += [call.name + call.arguments for call in message.tool_calls]
    text = _CITATION.sub("", text)  # which is markup, whatever it holds
    assert "".join(kept).count(WITNESS) >= text.count(WITNESS), f"{case}: text is lost: {text!r}"
