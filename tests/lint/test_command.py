import json
import re
from importlib.metadata import version

import pytest

from callsift.lint import main
from callsift.lint._rules import RULES
from tests.support import run, write_files

BAD = """import re
from vllm.tool_parsers import ToolParser
class P(ToolParser):
    def run(self):
        "é", self.tokenizer.encode("<a>")
        re.compile("a")
"""


@pytest.fixture
def lint(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"p.py": BAD})

    def call(*arguments):
        status = main(arguments)
        printed = capsys.readouterr()
        return status, printed.out + re.sub(r"parser-lint: checked .*\n\Z", "", printed.err)

    return call


def codes(lint, *arguments):
    return [finding["code"] for finding in json.loads(lint("--format", "json", *arguments)[1])]


def test_the_three_formats(lint):
    message = (
        "tokenizer.encode is called on the request path; look the id up instead: self.vocab['<a>']"
    )
    assert lint("--select", "TOK", "p.py") == (1, f"p.py:5:14: TOK001 {message}\n")
    record = {"path": "p.py", "line": 5, "column": 14, "code": "TOK001", "message": message}
    assert json.loads(lint("--format", "json", "p.py")[1])[0] == record
    assert lint("--format", "github", ".")[1].startswith(
        "::error file=p.py,line=5,col=14,title=TOK001::"
    )


def test_settings_and_flags(lint, tmp_path):
    assert codes(lint, "--ignore", "TOK001", ".") == ["REG001"]
    write_files(tmp_path, {"pyproject.toml": '\ufeff[tool.parser-lint]\r\nignore = ["REG"]'})
    assert (codes(lint, "."), codes(lint, "--select", "REG001", ".")) == (["TOK001"], ["REG001"])
    write_files(tmp_path, {"pyproject.toml": '[tool.parser-lint]\nexclude = ["p*.py"]'})
    assert lint(".") == (0, "")
    write_files(tmp_path, {"pyproject.toml": '[tool.parser-lint]\nselect = "TOK"'})
    status, printed = lint(".")
    assert (status, "select must be a list" in printed) == (2, True)


def test_the_settings_name_further_parsers(lint, tmp_path):
    write_files(tmp_path, {"p.py": BAD.replace("(ToolParser)", "")})
    assert codes(lint, ".") == []
    for key in ("bases", "classes"):
        write_files(tmp_path, {"pyproject.toml": f'[tool.parser-lint]\n{key} = ["p.P"]'})
        assert codes(lint, ".") == ["TOK001", "REG001"]
    write_files(tmp_path, {"pyproject.toml": '[tool.parser-lint]\nbases = ["p:P"]'})
    assert (lint(".")[0], "names such as" in lint(".")[1]) == (2, True)


@pytest.mark.parametrize(
    "arguments", [[], ["missing.py"], ["--select", "X", "."], ["--explain", "X"]]
)
def test_misuse(lint, arguments):
    status, printed = lint(*arguments)
    assert (status, printed.count("\n")) == (2, 1)


@pytest.mark.parametrize("code", RULES)
def test_explain(lint, code):
    assert lint("--explain", code) == (0, f"{code}: {RULES[code].__doc__}")


@pytest.mark.parametrize(
    "data",
    [
        BAD.encode("utf-8-sig"),
        BAD.replace("\n", "\r\n").encode(),
        f"# coding: latin-1\n{BAD}".encode("latin-1"),
    ],
)
def test_encodings(lint, tmp_path, data):
    write_files(tmp_path, {"p.py": data})
    assert codes(lint, ".") == ["TOK001", "REG001"]


@pytest.mark.parametrize("data", [b"def (", b"\xff\xfe", b"a\0", b"# coding: nope", b"(" * 500])
def test_a_file_that_does_not_parse_is_a_finding_and_the_run_goes_on(lint, tmp_path, data):
    write_files(tmp_path, {"a.py": data})
    assert codes(lint, ".") == ["SYN001", "TOK001", "REG001"]


def test_the_code_is_never_run(lint, tmp_path):
    write_files(tmp_path, {"p.py": "open('ran', 'w')\n" + BAD})
    assert (lint(".")[0], (tmp_path / "ran").exists()) == (1, False)


@pytest.mark.sweep(0)
def test_the_pre_commit_hook(repository, tmp_path):
    revision = run("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()
    config = {
        "repos": [{"repo": str(repository), "rev": revision, "hooks": [{"id": "parser-lint"}]}]
    }
    env = {"PRE_COMMIT_HOME": str(tmp_path / "cache")}
    project = tmp_path / "project"

    def commit(files, expect):
        write_files(project, files)
        run("git", "add", "-A", cwd=project)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return run(
            "git", *identity, "commit", "-m", "Change", cwd=project, env=env, expect=expect
        ).stderr

    run("git", "init", "-q", project)
    run("pre-commit", "install", cwd=project, env=env)
    good = {
        ".pre-commit-config.yaml": json.dumps(config),
        "pkg/__init__.py": "",
        "pkg/helper.py": "def ids(thing):\n    return thing.get_vocab()\n",
        "pkg/parser.py": BAD.partition('        "é"')[0]
        + "        ids(self.tokenizer)\nfrom .helper import ids\n",
    }
    assert "Passed" in commit(good, 0)
    assert "pkg/helper.py:2:12: TOK001" in commit(
        {"pkg/helper.py": "def ids(thing):\n    return thing('a')\n"}, 1
    )
    assert "pkg/parser.py:5:14: TOK001" in commit({**good, "pkg/parser.py": BAD}, 1)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"p.py": BAD}, "1 parser in 1 file"),
        ({"a.py": "", "b.py": "x = 1"}, "0 parsers in 2 files"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--diff"], ["--format", "json"]])
def test_it_ends_by_saying_how_much_it_checked(tmp_path, capsys, files, said, options):
    write_files(tmp_path, files)
    main([*options, str(tmp_path)])
    printed = capsys.readouterr()
    assert (printed.err.endswith(f"checked {said}\n"), "checked" in printed.out) == (True, False)


def test_its_version(lint):
    assert lint("--version") == (0, f"{version('callsift')}\n")
