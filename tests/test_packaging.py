import ast
import re
import sys
import zipfile
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module

import pytest

import callsift
from tests.support import ROOT, built_in, run


def architecture_table(heading):
    """Return its rows, with the names that each cell has in backticks."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = page.partition(f"| {heading} |")[2].partition("\n\n")[0]
    rows = (row.split("|")[1:-1] for row in table.splitlines()[2:])
    return [[re.findall(r"`([\w.]+)/?`", cell) for cell in row] for row in rows]


MAY_IMPORT = {row[0][0]: set(row[3]) for row in architecture_table("Folder")}
CORE_ORDER = [part for row in architecture_table("In `core/`") for part in row[0]]
SOURCES = [file for folder in MAY_IMPORT for file in (ROOT / folder).rglob("*.py")]


@pytest.mark.sweep(0)
def test_the_wheel_holds_every_module_under_one_name(repository, tmp_path):
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "-w",
        tmp_path,
        f"git+file://{repository}",
    )
    names = {
        n for n in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist() if "dist-info" not in n
    }
    sources = (file.relative_to(ROOT).as_posix() for file in SOURCES)
    assert names == {
        "callsift/py.typed",
        *(f"callsift/{name.removeprefix('core/')}" for name in sources),
    }


def test_loading_a_parser_imports_no_tokenizer_library():
    code = "import callsift, sys; callsift.load('hermes').parse('x'); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", code).stdout.split())
    assert loaded & {"tokenizers", "transformers", "huggingface_hub", "callsift.lint"} == set()
    assert loaded & {"callsift._ebnf", "callsift._write"} == set()


def module_name(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(["callsift", *(part for part in parts if part not in ("core", "__init__"))])


def modules_used_by(file, modules):
    """A name that comes from `callsift` itself counts for the module that defines it."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if (submodule := f"{node.module}.{alias.name}") in modules:
                yield submodule
            elif node.module == "callsift":
                yield getattr(getattr(callsift, alias.name), "__module__", node.module)
            else:
                yield node.module


@pytest.fixture(scope="module")
def imports():
    files = {module_name(file): file for file in SOURCES}
    return {name: set(modules_used_by(file, files)) for name, file in files.items()}


def folder_of(module):
    second = module.split(".")[1]
    return second if second in MAY_IMPORT else "core"


def own_imports(imports):
    """Yield each module, but for the one that re-exports, with each of ours that it imports."""
    for module, used in imports.items():
        if module != "callsift":
            yield from ((module, other) for other in used if other.startswith("callsift."))


def test_folders_import_just_what_the_architecture_says(imports):
    found = {folder: set() for folder in MAY_IMPORT}
    for module, other in own_imports(imports):
        found[folder_of(module)] |= {folder_of(other)} - {folder_of(module)}
    assert found == MAY_IMPORT


def test_each_part_of_the_core_imports_only_those_above_it(imports):
    def rank(module):
        return CORE_ORDER.index(module.split(".")[1])

    in_core = [pair for pair in own_imports(imports) if folder_of(pair[0]) == "core"]
    assert [(module, other) for module, other in in_core if rank(other) > rank(module)] == []


def test_the_linter_needs_only_the_standard_library(imports):
    used = [imports[module] for module in imports if module.startswith("callsift.lint")]
    tops = {name.partition(".")[0] for name in set().union(*used)}
    assert tops - sys.stdlib_module_names == {"callsift"}


def test_no_import_circle_even_for_types_or_inside_a_function(imports):
    assert imports.keys() <= set(TopologicalSorter(imports).static_order())


def test_no_two_classes_share_a_name():
    trees = (ast.parse(file.read_bytes()) for file in SOURCES)
    names = [n.name.lstrip("_") for tree in trees for n in tree.body if isinstance(n, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_top_of_the_core_can_be_taken_in_at_a_glance():
    assert len([file for file in (ROOT / "core").iterdir() if file.is_file()]) <= 12


@pytest.mark.parametrize("folder", ["servers", "parsers"])
def test_adapters_and_formats_need_only_public_names(folder):
    """The repairer and the wires are no adapters: they read and write JSON as the core does."""
    inner = {*(ROOT / folder).glob("_repair/*"), *(ROOT / folder).glob("_wires/**/*")}
    for file in set((ROOT / folder).rglob("*.py")) - inner:
        for node in ast.walk(ast.parse(file.read_bytes())):
            module = getattr(node, "module", None) if isinstance(node, ast.ImportFrom) else None
            if module and module.startswith("callsift") and f".{folder}" not in module:
                exported = getattr(import_module(module), "__all__", ())
                assert [alias.name for alias in node.names if alias.name not in exported] == [], (
                    file
                )


def test_the_engine_holds_no_models_tokens():
    tokens = {
        token
        for declaration in built_in("tool") + built_in("reasoning")
        for token in (*declaration().compiled.every_marker, *declaration.turn_tokens)
        if len(token) > 3 and not token[0].isalnum()
    }
    for file in (ROOT / "core" / "_engine").glob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        texts = [
            str(n.value) for n in nodes if isinstance(n, ast.Constant) and id(n) not in docstrings
        ]
        assert [token for token in tokens if any(token in text for text in texts)] == [], file
