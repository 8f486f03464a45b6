"""Discovery happens once in a process, so most of these run in a new one."""

import compileall
import functools
import runpy
import shutil
import sys

import pytest

import callsift
from callsift.parsers.hermes import HermesParser
from callsift.registry import _discovery
from tests.support import ROOT, run, write_files


def parser(name, body="pass", imports=""):
    head = f"from callsift.parsers.hermes import HermesParser\n{imports}\n"
    return f"{head}class Parser(HermesParser):\n    name = {name!r}\n    {body}\n"


def distribution(name, entry_point):
    return {
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/entry_points.txt": f"[callsift.parsers]\n{entry_point}\n",
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins") / "site-packages"
    write_files(
        folder,
        {
            **distribution("good", "good = good:Parser"),
            "good.py": parser("good", imports="print('imported good')"),
            **distribution("sneaky", "anything = sneaky.parsers:Parser"),
            "sneaky/__init__.py": "print('imported sneaky')",
            "sneaky/parsers.py": parser(
                "sneaky", "def f(self, x): ids(x)", "from .helpers import ids"
            ),
            "sneaky/helpers.py": "def ids(tokenizer):\n    return tokenizer.encode('a b')\n",
            **distribution("broken", "broken = broken:Parser"),
            "broken.py": "raise SystemExit('no licence key')",
            **distribution("hookless", "hookless = hookless"),
            "hookless.py": "",
            **distribution("first", "twin = first:Parser"),
            "first.py": parser("twin"),
            **distribution("second", "twin = second:Parser"),
            "second.py": parser("twin"),
            **distribution("compiled", "compiled = compiled:Parser"),
            "compiled.py": parser("compiled"),
        },
    )
    compileall.compile_file(folder / "compiled.py", legacy=True, quiet=1)
    (folder / "compiled.py").unlink()
    return {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("sneaky", ["helpers.py:2:12: TOK001", "Parser.f -> ids"]),
        ("broken", ["SystemExit: no licence key"]),
        ("hookless", ["callsift_parsers"]),
        ("twin", ["first (first.Parser)", "second (second.Parser)"]),
    ],
)
def test_each_bad_plugin_gives_its_own_error(site, name, parts):
    done = run("callsift", "parse", "--parser", name, "-", env=site, input="", expect=2)
    assert [part for part in parts if part not in done.stderr] == []
    assert "imported sneaky" not in done.stdout


def test_the_others_load_and_the_list_says_why_some_do_not(site):
    done = run("callsift", "list", env=site)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["good", "tool", "good"] in rows
    assert ["compiled", "tool", "compiled"] in rows
    assert (done.stdout.count("refused: "), "compiled has no source" in done.stderr) == (4, True)


@pytest.mark.parametrize(
    ("body", "imports", "code"),
    [
        ("def f(self): re.compile('a')", "import re", None),
        ("pass  # parser-lint: ignore", "", None),
        ("pass", "if __name__ == '__main__':\n    import tokenizers", None),
        ("def f(self, text): tokenizer(text)", "tokenizer = str.split", None),
        ("def f(self, ids): helpers.text(self.x, ids)", "from .lib import helpers", "TOK002"),
        (
            "def f(self, ids): T.decode(ids)",
            "def keep(tokenizer): global T; T = tokenizer",
            "TOK001",
        ),
        ("pass\nParser.f = lambda self, tokenizer: tokenizer('a')", "", "TOK001"),
        ("pass", "from openai_harmony import load_harmony_encoding", "TOK002"),
        ("def f(self): self.seen.append(1)", "", "MUT001"),
    ],
)
@pytest.mark.sweep(2)
def test_only_what_is_unsafe_is_refused(tmp_path, body, imports, code):
    files = {  # in folders without `__init__.py`
        **distribution("acme", "acme = acme.parsers:Parser"),
        "acme/parsers.py": parser("acme", body, imports),
        "acme/lib/helpers.py": "import tiktoken",
    }
    write_files(site := tmp_path / "site-packages", files)
    command = ("callsift", "parse", "--parser", "acme", "-")
    done = run(*command, env={"PYTHONPATH": str(site)}, input="", expect=2 if code else 0)
    assert code in done.stderr if code else not done.stderr


def test_discovery_is_lazy_and_happens_once_when_threads_race(site):
    code = """
import callsift
from concurrent.futures import ThreadPoolExecutor
print("imported callsift")
print(len(list(ThreadPoolExecutor(16).map(callsift.load, ["good"] * 16))))
"""
    printed = run(sys.executable, "-c", code, env=site).stdout
    assert printed.splitlines() == ["imported callsift", "imported good", "16"]


@pytest.mark.sweep(0)
def test_the_example_plugin_installs_passes_its_tests_and_is_detected(tmp_path):
    source = shutil.copytree(ROOT / "examples" / "acme-plugin", tmp_path / "source")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert "3 passed" in run("pytest", cwd=source, env=env).stdout
    template = "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}"
    template += "<acme>{{ c.function | tojson }}</acme>{% endfor %}{% endfor %}"
    assert (
        "--tool-call-parser callsift_acme"
        in run("callsift", "detect", "-", input=template, env=env).stdout
    )


@pytest.fixture
def fresh_catalog(monkeypatch):
    monkeypatch.setattr(_discovery, "_catalog", None)


@pytest.mark.usefixtures("fresh_catalog")
class TestRegister:
    def test_a_clean_class_loads(self):
        @callsift.register
        class Mine(HermesParser):
            name = "mine"

        assert callsift.register(Mine) is Mine
        assert "mine" in callsift.available()

    def test_a_class_that_calls_a_tokenizer_is_refused_with_its_bases(self):
        class Base(HermesParser):
            def ids(self, tokenizer):
                return tokenizer("text")

        class Mine(Base):
            name = "mine"

        with pytest.raises(callsift.PluginError, match=r"test_plugins\.py:\d+:\d+: TOK001"):
            callsift.register(Mine)
        assert "mine" not in callsift.available()

    def test_a_method_from_another_file_is_checked(self, tmp_path):
        write_files(tmp_path, {"other.py": "def ids(self, tokenizer):\n    tokenizer('a')"})
        ids = runpy.run_path(str(tmp_path / "other.py"))["ids"]
        with pytest.raises(callsift.PluginError, match=r"other\.py:2:5: TOK001"):
            callsift.register(type("Mine", (HermesParser,), {"name": "mine", "ids": ids}))

    def test_a_taken_name_is_refused_and_stays_usable(self):
        with pytest.raises(callsift.PluginError, match=r"HermesParser.*Mine"):
            callsift.register(type("Mine", (HermesParser,), {"name": "hermes"}))
        assert "hermes" in callsift.available()

    def test_a_name_is_not_inherited(self):
        with pytest.raises(TypeError, match="name must be set"):
            callsift.register(type("Mine", (HermesParser,), {}))


@pytest.mark.parametrize("names", [{"name": "any"}, {"name": "acme", "aliases": ("any",)}])
def test_no_plugin_may_be_called_any(names):
    with pytest.raises(TypeError, match="'any', as that name is reserved"):
        callsift.register(type("Acme", (HermesParser,), names))


def test_a_wrapper_that_takes_a_built_in_readers_name_is_still_supervised():
    class Acme(HermesParser):
        @functools.wraps(HermesParser.read_call)
        def read_call(self, source, call):
            call.begin("ping")
            call.write("oops")
            yield from self.close_call(source, call)

    message = callsift.Parser(Acme).parse("<tool_call></tool_call>")
    assert (message.tool_calls, message.problems[0].code) == ([], "plugin_error")
