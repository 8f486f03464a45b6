import ast
import sys
import zipfile

import pytest

from tests.support import ROOT, run

MAY_IMPORT = {
    "core": {"core"},
    "parsers": {"core", "parsers"},
    "lint": {"lint"},
    "registry": {"core", "parsers", "lint", "registry"},
    "servers": {"core", "registry", "servers"},
    "testing": {"core", "registry", "testing"},
}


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
    sources = (
        file.relative_to(ROOT).as_posix()
        for f in (*MAY_IMPORT, "cli")
        for file in (ROOT / f).rglob("*.py")
    )
    assert names == {
        "callsift/py.typed",
        *(f"callsift/{name.removeprefix('core/')}" for name in sources),
    }


def test_loading_a_parser_imports_no_tokenizer_library():
    code = "import callsift, sys; callsift.load('hermes').parse('x'); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", code).stdout.split())
    assert loaded & {"tokenizers", "transformers", "huggingface_hub", "callsift.lint"} == set()


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                [node.module] if isinstance(node, ast.ImportFrom) else (a.name for a in node.names)
            )


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_folders_import_only_what_lies_below_them(folder):
    for file in set((ROOT / folder).rglob("*.py")) - {ROOT / "core" / "__init__.py"}:
        for top, second, *_ in (f"{name}.".split(".") for name in imports_of(file)):
            if top == "callsift":
                assert (second if second in (*MAY_IMPORT, "cli") else "core") in MAY_IMPORT[
                    folder
                ], file
            elif folder == "lint":
                assert top in sys.stdlib_module_names, file
