"""Outputs of models that loop, for every grammar."""

from functools import partial

from tests.support import load, markers_of, tool, written

TOOLS = [tool("f", text="string", count="integer", rows="array")]
_HOLE = "HOLE"
_UNITS = (
    "\n",
    " ",
    "<",
    "{",
    "[",
    "\\",
    "7",
    '"',
    "'",
    "a",
    "\0",
    "\ud800",
    "NaN,",
    '{"',
    "[f(",
    "[{a:1,",
    "{a:1},",
    ",",
)
REASONING = {"hermes": "qwen3", "qwen3_coder": "qwen3", "glm47": "glm45", "gemma4": "gemma4"}


_LINES = (
    "[{",
    "[{\n",
    '{"\n',
    "\n[f(",
    '\n{"name": "f", ',
    "f()\n",
    "\nto=",
    "\n> ",
    "|",
    "<pre>",
    "'a' ",
)


def loops(name, reader=None):
    """Yield (label, parser, what comes first, what then repeats) for one format."""
    write = partial(written, name)
    parser = load(name, REASONING.get(name))
    call = write("f", {"text": "a"})
    places = {
        "prose": "",
        "name": write(_HOLE, {}).partition(_HOLE)[0],
        "key": write("f", {_HOLE: 1}).partition(_HOLE)[0],
        "string": write("f", {"text": _HOLE}).partition(_HOLE)[0],
        "number": write("f", {"count": 987}).partition("987")[0],
        "array": write("f", {"rows": [987]}).partition("987")[0],
        "after a call": call,
        "a fence": "So:\n```\n",
        "a quotation": 'It says "',
        "a block quote": "> ",
    }
    unfinished = places["string"]
    if style := parser._layout.reasoning:
        places["reasoning"] = style.compiled.starts[0]
    markers = [m for m in markers_of(parser) if len(m) > 2 and " " not in m.strip()[:-1]]
    units = [
        *_UNITS,
        *_LINES,
        *markers,
        *(marker[:-1] for marker in markers),
        call,
        call[:-12],
        call[: len(call) // 2],
        *("`", "```x\n", f"`{unfinished}` ", f"\n```\n{unfinished}\n```\n", f"\n~~~x\n{call}"),
        *(
            f"{call} so",
            write("f", {"text": unfinished}),
            write("f", {"text": call}),
            '{"parameters":',
        ),
    ]
    for place, start in places.items():
        for unit in units:
            label = f"{name}{f' under {reader}' if reader else ''}: {unit!r} in {place}"
            yield label, load(reader) if reader else parser, start, unit
