"""Calls after prose that nobody here wrote: installed packages' READMEs, cut where a line ends.

Each call has a real file as its argument, and is joined to the prose as its format's writer joins
them. markdown-it-py judges whether it then stands in code.
"""

import re
from functools import cache
from random import Random
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from callsift import CallStart
from callsift._write.compose import compose
from callsift._write.reply import CallToWrite, MessageToWrite
from tests.meant import Sample, has_marker, readmes, source_paths
from tests.support import calls_of, load, tool, written

TOOLS = [tool("write_file", path="string", content="string")]

_CALL, _END, _PROSE = "XXCALLXX", "XXENDXX", "XXPROSEXX."
_LONGEST_PROSE, _LONGEST_FILE, _LONGEST_SEQUEL = 3000, 1500, 400
_QUOTING_ELEMENT = re.compile(r"(?i)<(/?)(?:pre|code|blockquote|t[dh])\b|<!--|(-)->")
_FENCE_CLOSER = re.compile(r"\n *(?:```+|~~~+)\Z")
_ONLY_MARKS = re.compile(r"\n[ >]+\Z")  # so that the call would be all that is quoted
_BLOCKS = {"open fence", "fence", "code_block", "blockquote", "table"}
_markdown = MarkdownIt("commonmark").enable("table")


class Joined(NamedTuple):
    sample: Sample
    is_in_a_block: bool  # so that only the end of the turn can show that it was meant


def joined(name, random):
    """Yield outputs of a format without end."""
    while True:
        prose, sequel = _cut(random)
        arguments = {"path": "a.md", "content": _lines(random.choice(_files()), _LONGEST_FILE)}
        text, calls = _written(name, arguments), [("write_file", arguments)]
        alone = Sample("", name, text, calls, tools=TOOLS)
        if calls_of(alone.parse()) != calls:
            continue  # the format cannot hold that file
        joint = text.removeprefix(_PROSE).removesuffix(written(name, *calls[0]))
        if joint.strip() or not has_marker(name) or random.random() < 0.5:
            sequel = ""  # after a wrapper or a message, or where a call must end the turn
        is_glued = not (joint or _FENCE_CLOSER.search(prose))
        places = _places(prose + ("" if is_glued else "\n") + _CALL + sequel)
        is_meant = _is_meant(places, prose, is_glued=is_glued) if sequel else True
        if is_meant is not None and not (is_glued and _ONLY_MARKS.search(prose)):
            text = text.replace(_PROSE, prose) + sequel
            sample = alone._replace(label=prose[-60:], text=text, calls=calls if is_meant else [])
            yield Joined(sample, bool(places & _BLOCKS) or _is_in_an_element(prose))


def is_delayed(sample):
    """Whether its call has not begun to go out when all the text is there, but not its end."""
    options = {"tools": sample.tools, "prompt": sample.prompt, "thinking": False}
    return CallStart not in map(type, load(sample.format).stream(**options).feed(sample.text))


def _is_meant(places, prose, *, is_glued):
    """Judge a call with text after it. Return None where Markdown and the rules leave it open."""
    if "fence" in places or "code_block" in places:
        return False
    if places & {"code_inline", "open fence"} or _is_in_an_element(prose):
        return None
    return None if is_glued and places & _BLOCKS else True


def _places(text):
    """Return the kinds of the nodes in which the call stands."""
    tree = SyntaxTreeNode(_markdown.parse(f"{text}\n\n{_END}"))
    node = next((one for one in [*tree.walk()][::-1] if one.token and _CALL in one.content), None)
    if node is None:  # in a link's definition, or past a table's last column
        return {"table"}
    if node.type == "fence" and not _is_closed(node, text):
        return {"open fence"}
    places = set()
    while node:
        places.add(node.type)
        node = node.parent
    return places


def _is_closed(fence, text):
    last = text.split("\n")[fence.map[1] - 1 : fence.map[1]]
    return bool(last) and last[0].strip(" >").startswith(fence.markup) and _CALL not in last[0]


def _is_in_an_element(prose):
    return sum(-1 if any(found) else 1 for found in _QUOTING_ELEMENT.findall(prose)) > 0


def _written(name, arguments):
    parser = load(name)
    reply = MessageToWrite(content=_PROSE, calls=(CallToWrite("write_file", arguments),))
    return compose(parser._layout, *parser._writer.forms[:2], reply, None)


def _cut(random):
    """Return a page up to the end of a paragraph or a line, and the lines that follow."""
    while True:
        page = random.choice(_pages())
        pattern = random.choice([r"\S(?=\n\n)", r"\S(?=\n)"])
        if ends := [found.end() for found in re.finditer(pattern, page[:_LONGEST_PROSE])]:
            end = random.choice(ends)
            return page[:end].lstrip(), _lines(page[end:], _LONGEST_SEQUEL).rstrip()


def _lines(text, size):
    return text[: text.rfind("\n", 0, size) + 1]


@cache
def _pages():
    return [sample.text for sample in readmes()]


@cache
def _files():
    """Markdown has fences, and source code has quotation marks."""
    sources = Random(0).sample(source_paths(), 100)
    return _pages() + [path.read_text(encoding="utf-8", errors="replace") for path in sources]
