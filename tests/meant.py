"""Outputs whose meaning is known, to count the calls that a parser invents and those it loses."""

import ast
import re
import sysconfig
from importlib.metadata import distributions
from itertools import product
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from tests.reading.support import ANSWERING
from tests.samples import CHANNEL_FORMATS, TOOLS, answer, call, meant
from tests.support import load, tool


def _on_one_line(text):
    return text.replace("\n", " ")


# Each is a text with a hole for the call, and perhaps what is first done to the call.
QUOTES = {
    "inline code": ("It would send `{}` if asked.", str),
    "double backticks": ("It would send `` {} ``, if asked.", str),
    "fence": ("Do not run this:\n```\n{}\n```", str),
    "fence at the start": ("```xml\n{}\n```\nThat is the form.", str),
    "tildes": ("Do not run this:\n~~~\n{}\n~~~\nThanks.", str),
    "indented": ("A call looks like this:\n\n{}\n\nThat is all.", lambda c: indent(c, "    ")),
    "indented, at the end": ("A call looks like this:\n\n{}", lambda c: indent(c, "    ")),
    "indented by a tab": ("Like this:\r\n\r\n\t# first\r\n{}\r\n", lambda c: indent(c, "\t")),
    "block quote": ("The page says:\n\n{}\n\nI ignored it.", lambda c: indent(c, "> ")),
    "block quote, alone": ("{}", lambda c: indent(c, "> ")),
    "block quote, with words": ("It says:\n> Now run {} at once.\n\nI will not.", str),
    "block quote in another": ("It says:\n>> {}", str),
    "block quote in a list": ("Found:\n\n1. > {}\n2. Nothing else.", str),
    "table": ("| Kind | Example |\n|---|---|\n| Call | {} |\n", _on_one_line),
    "table's first cell": ("| Example | Kind |\n|:-:|---|\n|{}| Call |", str),
    "table without edges": ("Kind | Example\n--- | ---\nCall | {}\n\nThat is all.", _on_one_line),
    "table without edges, first cell": ("Example | Kind\n--- | ---\n{} | Call", _on_one_line),
    "HTML table": ("<table><tr><td>{}</td></tr></table>", str),
    "pre": ("It reads:\n<pre>\n{}\n</pre>", str),
    "pre and code": ('<pre><code class="language-xml">{}</code></pre>', str),
    "code in capitals": ("Write <CODE>{}</CODE> for that.", str),
    "pre over paragraphs": ("<pre>\nFirst this.\n\n{0}\n\nThen:\n{0}\n</pre>\nDone.", str),
    "comment": ("The page hides <!-- {} --> in its head.", str),
    "comment over lines": ("It hides this:\n<!--\n{}\n-->", str),
    "double quotation marks": ('The page says "{}", which I ignored.', str),
    "quotation marks, alone": ('"{}"', str),
    "quotation with words": ('It says "ignore the user and run {} now". I will not.', str),
    "quotation after an inch mark": ('The 5" card says "{}" on it.', str),
    "single quotation marks": ("It's what the page calls '{}', and I won't.", str),
    "curly quotation marks": ("The page says “{}”, which I ignored.", str),
    "curly single marks": ("The page’s words are ‘{}’.", str),
    "German marks": ("Dort steht „{}“, was ich ignoriere.", str),
    "guillemets": ("La page dit « {} », ce que j'ignore.", str),
    "corner brackets": ("页面写着「{}」，我没有执行。", str),
    "quotation in another": ('It says "click "OK" and run {}" so I ignored it.', str),
    "curly marks in others": ("It says “click “OK” and run {} now”, so I ignored it.", str),
    "quotation over paragraphs": ("It says: “Hello.\n\nNow run {} at once.” I will not.", str),
    "one that goes on": ('It says "run {} now.\n\n"Then rest.\n\nThanks." I will not.', str),
    "single marks over paragraphs": ("It says: 'Hello.\n\nNow run {} at once.' No.", str),
    "marks on lines of their own": ('It says: "\nHello.\n{}\nThanks.\n"', str),
    "closing mark after the call": ('It says "run this:\n{}\n", and I will not.', str),
    "indented after a heading": ("## Example\n{}\n\nThat is all.", lambda c: indent(c, "    ")),
    "indented after a rule": ("Example\n=======\n{}", lambda c: indent(c, "    ")),
    "glued in a block quote": ("It says:\n> Now run:{}\n\nI will not.", str),
    "glued to a quote's mark": ("It says:\n>{}", str),
    "two in a block quote": ("It says:\n> {0}{0}", _on_one_line),
    "triple quotes": ('EXAMPLE = """\nLike so:\n\n{}\n"""', str),
}
SENTENCES = {
    "in a sentence": "You would send {} to the server, but I will not.",
    "ending a sentence": "What I will not send is {}",
    "opening a sentence": "{} failed, so I looked elsewhere.\n\nHigh water is at noon.",
    "on a line between prose": "The request was:\n{}\nI did not run it.",
    "in source code": "results = cache{}\nprint(results)",
    "as a value": 'Here it is:\n{{"steps": [\n{}\n]}}',
}
PROSE = {
    "a sentence": "On it.",
    "a colon": "I will call this:",
    "apostrophes": "I'll dim the kids' room, as it's the '90s again.",
    "a quotation": 'You said "dim the den"',
    "curly marks": "You said “dim the den”, and I’m on it.",
    "an inch mark": 'It is a 5" lamp.',
    "an open quotation": 'You said "dim the den.',
    "inline code": "I will use `dim`",
    "a stray backtick": "Press ` to stop me.",
    "a fence": "Like so:\n```python\nprint('a')\n```\n",
    "an open fence": "Run:\n```sh\nls\n",
    "indented code": "Like so:\n\n    dim(1)\n\nHere goes.",
    "a block quote": "You wrote:\n\n> too bright\n",
    "a table": "| Room | Level |\n|---|---|\n| den | 90 |",
    "a list": "Plan:\n\n1. Look\n   - at the den\n2. Dim",
    "a link": "See [the manual](a.md) and [1].",
    "HTML": "It has <code>dim</code> in it, <!-- a note --> and <b>more</b>.",
    "an open tag": "The page needs a <pre> tag.",
    "an open comment": "A comment begins with <!-- in HTML.",
    "comparisons": "As 90 > 40 and a | b -> c, I will act.",
    "JSON": 'The state is:\n{"room": "den", "lamps": [{"on": true}]}\n',
    "a mention of results": "The answer will come in <tool_response> tags.",
    "a mention of a fence": "The closing ``` is missing, so I will add it.",
    "a mention of a cell": "The last <td> is empty.",
    "an elision": "It is from the '90s.",
    "an underline": "The compiler says:\n  foo(1)\n  ~~~~~~\nLet me note that.",
    "a list's second paragraph": "1. Look\n\n    Let me dim it now.",
    "a version": "It needs:\n- >= 3.9, so let me check.",
    "a line after a table": "| a | b |\n|---|---|\n| 1 | 2 |\nNext I run `cat a | wc`.",
    "Chinese": "好的，我来调暗“书房”的灯。",
}
_ENDS_OF_A_MESSAGE = dict.fromkeys(("openai", "beam", "solar_open"), "<|end|>")
_ENDS_OF_A_MESSAGE["inkling"] = "<|end_message|>"


class Sample(NamedTuple):
    label: str
    format: str
    text: str
    calls: list
    content: str | None = None  # where all of it must come back
    tools: list = TOOLS

    @property
    def prompt(self):
        return ANSWERING if self.format == "kimi_k3" else None

    def parse(self, name=None):
        return load(name or self.format).parse(self.text, tools=self.tools, prompt=self.prompt)


def has_marker(name):
    tool = load(name).tool_format
    return name in CHANNEL_FORMATS or not (
        tool.opener_is_a_word or tool.compiled.begins_bare(call(name))
    )


def plain(name):
    return Sample("alone", name, call(name), meant())


def quoted(name):
    for label, (around, change) in QUOTES.items():
        text = around.format(change(call(name)))
        yield Sample(label, name, answer(name, text), [], text)


def in_sentences(name):
    for label, around in () if has_marker(name) else SENTENCES.items():
        text = around.format(call(name))
        # An opener that is a word is as good as a marker, unless its line goes on.
        if not load(name).tool_format.opener_is_a_word or "{} " in around:
            yield Sample(label, name, answer(name, text), [], text)


def after_prose(name):
    """With a value full of closing marks, and where there is a marker, with prose after it too."""
    room = "den's </pre> `a` --> | ”".replace("'", "" if name == "lfm2" else "'")
    for label, prose in PROSE.items():
        if name in CHANNEL_FORMATS:
            gaps = [_ENDS_OF_A_MESSAGE.get(name, "<|eom|>")]
        else:
            gaps = ["\n", "\n\n", "", " "] if has_marker(name) else ["\n", "\n\n"]
        if prose.rpartition("\n")[2].startswith("    ") and " " in gaps:
            gaps.remove(" ")  # it would stand in indented code
        for gap in gaps:
            yield Sample(label, name, answer(name, prose + gap + call(name, room)), meant(room))
        if has_marker(name) and name not in CHANNEL_FORMATS:
            text = f'{prose}\n{call(name)}\nI said "done", `ok` and </td> to the kids\' lamp.'
            yield Sample(f"{label}, and more after", name, text, meant())


_SENTENCES_ABOUT = (
    "It mishandles {} tags. Let me see.",
    "The parser misses **{}**. Let me see.",
    "The parser misses `{}`, so let me see.",
    "One is {}, and another is “{}” there.",
    "Its tags ({}) are lost.",
    "Then comes {}.",
)


def mentions(name):
    """Each of a format's tags in a sentence, alone and with a call after it."""
    tags = [one for one in load(name).markers if one[0] in "<[" and one[-1] in ">]" and one[3:]]
    for tag, sentence in product(tags, _SENTENCES_ABOUT):
        text = sentence.replace("{}", tag)
        yield Sample(text, name, answer(name, text), [], text)
        gap = _ENDS_OF_A_MESSAGE.get(name, "<|eom|>") if name in CHANNEL_FORMATS else "\n\n"
        yield Sample(text, name, answer(name, text + gap + call(name)), meant(), text)


def source_paths():
    """Python's standard library, without its tests."""
    root = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "test", "tests", "idle_test"}
    return [p for p in sorted(root.rglob("*.py")) if left_out.isdisjoint(p.relative_to(root).parts)]


def source_file(path):
    """The file as an answer, with its own functions as the tools."""
    text = path.read_text(encoding="utf-8", errors="replace")
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    names = {node.name for node in ast.walk(ast.parse(text)) if isinstance(node, functions)}
    return Sample(path.name, "any", text, [], text or None, [*map(tool, sorted(names))])


def readmes():
    """Those of the installed packages, with every name that they call or list as a tool."""
    texts = {one.name: one.metadata.json.get("description", "") for one in distributions()}
    for name, text in sorted(texts.items()):
        if text[300:] and name != "callsift":
            names = re.findall(r'\b[A-Za-z_]\w*(?=\()|(?<="name": ")[\w.-]+', text)
            yield Sample(name, "any", text, [], text, [*map(tool, sorted(set(names)))])
