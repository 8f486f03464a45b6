"""Advice for each kind of marker, and `--fix` and `--diff`."""

import pytest

from callsift.lint import main
from tests.lint.snippets import VLLM, check, method
from tests.support import run, write_files

PLAIN = "add_special_tokens=False"
SGLANG = "from sglang.srt.function_call.base_format_detector import BaseFormatDetector as Base"


def parser(line, base=VLLM, first="super().__init__(engine)"):
    return (
        f"{base}\nEND, SEVERAL = '</think>', '<|open|>think<|sep|>'\n"
        "class P(Base):\n    start = '<think>'\n"
        f"    def __init__(self, engine, name):\n        {first}\n"
        f"        self.call = '[TOOL_CALLS]'\n        {line}\n"
    )


@pytest.fixture
def fixed(tmp_path):
    def fix(source):
        write_files(tmp_path, {"p.py": source})
        status = main(["--fix", str(tmp_path)])
        return status, (tmp_path / "p.py").read_bytes().decode()

    return fix


@pytest.mark.parametrize(
    ("marker", "base", "advice"),
    [
        ("'</think>'", VLLM, "look the id up instead: self.vocab['</think>']"),
        ("END", SGLANG, "look the id up instead: tokenizer.convert_tokens_to_ids('<｜end▁x｜>')"),
        (
            "'<|open|>think<|sep|>'",
            VLLM,
            "may be several tokens, so find it in the text, or look up its special tokens: "
            "self.vocab['<|open|>'], self.vocab['<|sep|>']",
        ),
        ("'Final answer:'", VLLM, "may be several tokens, so find it in the text"),
        ("text", VLLM, "with self.vocab[token], and find a marker of several in the text"),
    ],
)
def test_advice(tmp_path, marker, base, advice):
    files = method(f"self.tokenizer.encode({marker})  # TOK001", base, "END = '<｜end▁x｜>'")
    assert check(tmp_path, files)[0].message.endswith(advice)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f'x = engine.encode("</think>", {PLAIN})[0]', 'x = self.vocab["</think>"]'),
        (f"x = 'é', engine.encode(END, {PLAIN})[-1]  # é", "x = 'é', self.vocab[END]  # é"),
        (
            f"(x,) = self.model_tokenizer.encode(self.start, {PLAIN})",
            "(x,) = [self.vocab[self.start]]",
        ),
        (
            f"x = engine.encode(\n END, {PLAIN}\n) + engine.encode(self.call,\n {PLAIN})",
            "x = [self.vocab[END]] + [self.vocab[self.call]]",
        ),
    ],
)
def test_one_special_token_becomes_a_look_up(fixed, old, new):
    assert fixed(parser(old)) == (0, parser(new))


@pytest.mark.parametrize(
    "source",
    [
        parser("engine.encode(END)[0]"),  # that may be the token that begins a text
        parser(f"engine.encode(SEVERAL, {PLAIN})"),
        parser(f"engine.encode('<|plamo:end_think:plamo|>', {PLAIN})"),
        parser(f"engine.encode(name, {PLAIN})"),
        parser(f"engine.encode(END, {PLAIN}, truncation=True)"),
        parser(f"engine.encode(END, {PLAIN})[1:]"),
        parser(f"self.end_sequence = tuple(engine.encode(END, {PLAIN}))"),
        parser(f"engine.encode(END,  # the closer\n {PLAIN})"),
        parser(f"name.draft_tokenizer.encode(END, {PLAIN})"),
        parser(f"engine.encode(END, {PLAIN}); super().__init__(engine)", first="pass"),
        parser(f"engine.encode(END, {PLAIN}); self.vocab = {{}}"),
        parser(f"engine.encode(self.call, {PLAIN}); self.call += name"),
        parser(f"engine.encode(self.start, {PLAIN})\nclass Q(P):\n    start = SEVERAL"),
        parser(f"engine.encode(END, {PLAIN})\ndef use(new):\n    global END\n    END = new"),
        parser(f"engine.encode(END, {PLAIN})", "from vllm.parser import Parser as Base"),
        parser(f"self.model_tokenizer.encode(END, {PLAIN})", SGLANG),
    ],
)
def test_what_is_not_sure_to_be_the_same_stays(fixed, source):
    assert fixed(source) == (1, source)


def test_a_suppressed_line_and_a_file_that_was_not_given_stay(tmp_path):
    line = f"engine.encode(END, {PLAIN})"
    files = {
        "base.py": parser(line),
        "p.py": parser(f"{line}  # parser-lint: ignore[TOK001] mine") + "import base\n"
        "class Q(base.P): ...",
    }
    write_files(tmp_path, files)
    assert main(["--fix", str(tmp_path / "p.py")]) == 1
    assert {name: (tmp_path / name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("head", "encoding", "end"),
    [("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n"), ("#\f\n", "utf-8", "\r")],
)
def test_a_file_keeps_its_encoding_and_its_line_ends(tmp_path, head, encoding, end):
    def data(line):
        return (head + parser(f"x = 'é', {line}")).rstrip().replace("\n", end).encode(encoding)

    write_files(tmp_path, {"p.py": data(f"engine.encode(END,\n {PLAIN})[0]")})
    assert main(["--fix", str(tmp_path)]) == 0
    assert (tmp_path / "p.py").read_bytes() == data("self.vocab[END]")


def test_the_diff_changes_nothing_and_applies(tmp_path):
    old = parser(f"x = engine.encode(END, {PLAIN})[0]").rstrip()
    write_files(tmp_path, {"p.py": old})
    shown = run("parser-lint", "--diff", "p.py", cwd=tmp_path, expect=1)
    assert ((tmp_path / "p.py").read_text(), "would fix 1 of 1" in shown.stderr) == (old, True)
    run("git", "apply", "-p0", cwd=tmp_path, input=shown.stdout)
    assert (tmp_path / "p.py").read_text() == parser("x = self.vocab[END]").rstrip()
    assert run("parser-lint", "--diff", "p.py", cwd=tmp_path).stdout == ""
