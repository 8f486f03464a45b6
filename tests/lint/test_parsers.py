"""Which code is a parser's, in whatever folders it lies."""

import pytest

from callsift.lint._parsers import Declared
from callsift.lint._project import Project
from callsift.lint._search import users_of
from tests.lint.snippets import VLLM, check, method
from tests.support import write_files

USE = "self.tokenizer.decode(ids)"
PADDING = "#" * 2_100_000  # among so much, only the files whose text suggests a parser are read


@pytest.mark.parametrize(
    "patch",
    [
        "P.count = count",
        "setattr(P, 'count', functools.cache(count))",
        "for cls in (P, str):\n    cls.count = count",
        "def install():\n    P.count = count",
        "def install():\n    from vllm import tool_parsers as t\n    t.ToolParser.count = count",
        "def install(cls):\n    cls.count = count\ninstall(P)",
        "def counting(cls):\n    cls.count = count\n    return cls\n@counting\nclass Q(P): ...",
        "class Q(P):\n    size = property(count)",
    ],
)
def test_a_function_that_is_assigned_onto_a_parser(tmp_path, patch):
    helpers = f"def count(self, ids):\n    {USE}  # TOK001\ndef unused(self, ids):\n    {USE}"
    files = method("pass", before=helpers)
    check(tmp_path, {"p.py": f"{files['p.py']}\n{patch}"})


def test_an_assigned_function_gets_the_parser_as_self(tmp_path):
    files = {
        "p.py": f"{VLLM}\nclass Mine(Base):\n    def __init__(self, t):\n        self.backend = t",
        "patch.py": "import p\np.Mine.size = lambda me, text: me.backend(text)  # TOK001",
    }
    check(tmp_path, files)


@pytest.mark.parametrize(
    ("head", "methods", "is_parser"),
    [
        ("Anything", ["parse_streaming_increment"], True),
        ("Anything", ["extract_tool_calls"], True),
        ("OutputParser", ["feed"], True),
        ("ReplyDetector", ["process_chunk"], True),
        ("Splitter", ["feed", "finish", "tool_calls"], True),
        ("Splitter", ["feed", "finish"], False),
        ("DatasetParser", ["parse"], False),
        ("PromptRenderer", ["render", "tool_calls"], False),
    ],
)
def test_a_class_without_a_known_base(tmp_path, head, methods, is_parser):
    body = "".join(f"\n    def {name}(self): ..." for name in methods)
    mark = "  # TOK001" * is_parser
    check(
        tmp_path, {"p.py": f"class {head}:{body}\n    def _text(self, ids):\n        {USE}{mark}"}
    )


def test_a_function_that_runs_a_parser_over_a_whole_output(tmp_path):
    source = """
        class OutputParser:
            def feed(self, ids): ...
        def parse_text(tokenizer, text):
            return OutputParser().feed(tokenizer.encode(text))  # TOK001
        def test_parse(tokenizer):
            assert OutputParser().feed(tokenizer.encode("a"))
    """
    check(tmp_path, {"p.py": source})


@pytest.mark.parametrize(
    ("declared", "found"),
    [
        (Declared(), ""),
        (Declared(bases=["Reader"]), "ab"),
        (Declared(bases=["pkg.Reader", "server.Handler"]), "abc"),
        (Declared(bases=["elsewhere.Reader"]), ""),
        (Declared(classes=["pkg.a.Reader"]), "a"),
    ],
)
def test_the_settings_name_further_parsers(tmp_path, declared, found):
    heads = {
        "a": "class Reader:",
        "b": "from .a import Reader as R\nclass Mine(R):",
        "c": "import server.base\nclass Mine(server.base.Handler):",
    }
    files = {
        f"pkg/{name}.py": f"{head}\n def {name}(self, ids): {USE}" + "  # TOK001" * (name in found)
        for name, head in heads.items()
    }
    check(tmp_path, {"pkg/__init__.py": "", **files}, declared=declared)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_base_outside_the_given_folder(tmp_path, is_large):
    files = {
        "pkg/__init__.py": "",
        "pkg/base.py": "import vllm\nclass A(vllm.ToolParser): ...\nclass B(A): ...",
        "pkg/own/p.py": f"from ..base import B\nclass C(B):\n def f(self, ids): {USE}  # TOK001",
        "pkg/own/data.py": PADDING * is_large,
    }
    check(tmp_path, files, "pkg/own")


@pytest.mark.parametrize("is_large", [False, True])
def test_a_base_under_other_names(tmp_path, is_large):
    files = {
        "data.py": PADDING * is_large,
        "a.py": "import vllm.tool_parsers as t\nFirst = t.ToolParser",
        "b.py": "from a import First as Second\nclass Third(Second): ...",
        "c.py": f"import b\nclass Fourth(b.Third):\n def run(self, ids): {USE}  # TOK001",
    }
    check(tmp_path, files)


@pytest.mark.parametrize("marker", ["acme/__init__.py", "pyproject.toml"])
@pytest.mark.parametrize("lint", [".", "acme/srt", "acme/srt/parser/p.py", "acme/util/text.py"])
@pytest.mark.parametrize(
    "way",
    [
        "from acme.util.text import text_of",
        "from ...util.text import *",
        "import acme.util.text\ntext_of = acme.util.text.text_of",
        "from acme.util import text as t\ntext_of = t.text_of",
    ],
)
def test_folders_need_no_init_file(tmp_path, marker, lint, way):
    files = {
        marker: "",
        "acme/srt/parser/p.py": method("text_of(self.tokenizer)", before=way)["p.py"],
        "acme/util/text.py": "def text_of(thing):\n    return thing.decode([1])  # TOK001",
    }
    check(tmp_path, files, lint)


def test_a_package_of_the_projects_own_does_not_hide_a_library(tmp_path):
    files = method("tokenizers.Tokenizer(1).decode(ids)  # TOK001", before="import tokenizers")
    folders = {"pkg/__init__.py": "", "pkg/tokenizers/__init__.py": "", "tokenizers/data.py": ""}
    check(tmp_path, {**folders, "pkg/tokenizers/p.py": files["p.py"]})


@pytest.mark.parametrize("steps", [2, 15])
def test_a_helper_that_is_many_files_away_from_its_parser(tmp_path, steps):
    files = {f"h{n}.py": f"import h{n + 1}\ndef f(x): h{n + 1}.f(x)" for n in range(steps)}
    files[f"h{steps}.py"] = "def f(x): x.decode([1])  # TOK001"
    check(tmp_path, files | method("h0.f(self.tokenizer)", before="import h0"), f"h{steps}.py")


@pytest.mark.parametrize("padding", ["", PADDING])
def test_a_function_of_mlx_lm_and_a_class_of_lmdeploy(tmp_path, padding):
    in_mlx = """
        def _names(text, tokenizer):
            return tokenizer.encode(text)  # TOK001
        def parse_tool_call(text, tools=None):
            return _names(text, tools)
        def set_up(tokenizer):
            return tokenizer.encode("a")
    """
    in_lmdeploy = f"""
        from lmdeploy.serve.parsers import ResponseParser
        class Mine(ResponseParser):
            def __init__(self, request):
                self.words = request.encode(1)
            def count(self, ids):
                return {USE}  # TOK001
    """
    check(tmp_path, {"a.py": in_mlx, "b.py": in_lmdeploy, "c.py": padding})


@pytest.mark.parametrize("imports", ["from helper import keep, show", "from helper import *"])
def test_a_helper_that_is_given_its_tokenizer_by_another_of_its_functions(tmp_path, imports):
    helper = """
        def keep(x):
            global _kept
            _kept = x
        def show(ids):
            return _kept.decode(ids)  # TOK001
    """
    parser = method("keep(self.tokenizer); show([1])", before=imports)
    check(tmp_path, {"helper.py": helper} | parser, "helper.py")


def test_only_the_users_of_a_helpers_open_function_are_read(tmp_path):
    files = {
        "helper.py": "def show(x): x.decode([1])\ndef add(a): return a + 1\ndef both(x): show(x)",
        "shows.py": "from helper import both",
        "adds.py": "from helper import add",
        "other/helper.py": "",
        "other/__init__.py": "from .helper import *",
        "__init__.py": "",
    }
    write_files(tmp_path, files)
    project = Project()
    users = users_of(project, project.module(tmp_path / "helper.py"), {"show"})
    assert list(users) == [str(tmp_path / "shows.py")]
