"""Every example in the docs runs, and the format tables name every parser."""

import inspect
import re
import shutil
import sys
import tomllib
from operator import attrgetter
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest

import callsift
from callsift import grammars
from callsift.lint._rules import RULES
from callsift.parsers.hermes import HermesParser
from tests.manual import PAGES, blocks
from tests.support import ROOT, run, write_files, written

README = ROOT / "README.md"
# These build environments, start servers or need a GPU. The host tests and CI cover them.
NOT_RUN = ("make ", "pip ", "vllm ", "python -m sglang", "callsift proxy", "pytest")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_python_examples(page, tmp_path):
    examples = [block for block in blocks(page, "python") if not block.startswith("# Needs torch")]
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    (tmp_path / "example.py").write_text("\n".join(examples), encoding="utf-8")
    run(sys.executable, "example.py", cwd=tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda p: p.name
)
@pytest.mark.sweep(1)
def test_shell_examples(page, tmp_path):
    for folder in ("examples", "fixtures", "parsers"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line and not line.startswith(NOT_RUN):
            run("bash", "-o", "pipefail", "-c", line, cwd=tmp_path)


def test_the_readme_shows_what_its_example_prints():
    printed = run(sys.executable, "-c", blocks(README, "python")[0]).stdout
    assert re.sub(r"call_\w{24}", "call_…", printed) == blocks(README, "text")[0]


def test_the_demo_streams_a_call():
    printed = run(sys.executable, ROOT / "examples" / "demo.py").stdout
    assert "CallArguments(index=0, text='Paris')" in printed
    assert printed.endswith("Finish(reason='tool_calls')\n")


def test_the_readmes_plugin_loads_until_it_encodes(tmp_path):
    ((group, points),) = tomllib.loads(blocks(README, "toml")[0])["project"]["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    plugin = blocks(README, "python")[1]
    files = {"callsift_acme.py": plugin, "acme-1.dist-info/entry_points.txt": "\n".join(lines)}
    write_files(tmp_path, files | {"acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n"})
    output = re.search("`(.+)`", plugin)[1]
    parse = f"import callsift; print(callsift.load('acme').parse({output!r}).tool_calls[0].name)"
    assert run(sys.executable, "-c", parse, cwd=tmp_path).stdout == "dim\n"
    run("parser-lint", "callsift_acme.py", cwd=tmp_path)

    change = re.sub(r"(?m)^\+", "", blocks(README, "diff")[0])
    write_files(tmp_path, {"callsift_acme.py": plugin + change})
    found = run("parser-lint", "callsift_acme.py", cwd=tmp_path, expect=1).stdout
    assert found.startswith(blocks(README, "text")[1].removesuffix("...\n"))
    assert "TOK001" in run(sys.executable, "-c", parse, cwd=tmp_path, expect=1).stderr


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        links = re.findall(r"(?<!\(\))\]\(([^)#:]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))
        for path, anchor in links:
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {path}#{anchor}"


def test_every_parser_and_rule_is_documented():
    formats, lint = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("formats.md", "lint.md")
    )
    tools, reasoning = formats.split("## Reasoning parsers")
    assert [name for name in callsift.available() if f"`{name}`" not in tools] == []
    assert [name for name in callsift.available_reasoning() if f"`{name}`" not in reasoning] == []
    assert [code for code in RULES if code not in lint] == []


def public_names(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


def missing_from(page, names):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return sorted(name for name in names if not re.search(rf"`(\w+\.)?{name}[`(]", text))


def test_every_attribute_of_a_declaration_is_documented():
    exported = [getattr(grammars, name) for name in grammars.__all__]
    bases = [one for one in exported if inspect.isclass(one) and one.__name__.endswith("Parser")]
    classes = (*bases, callsift.ReasoningParser, callsift.Form)
    names = {name for cls in classes for name in (cls.__name__, *public_names(cls))}
    assert missing_from("declarations.md", names) == []


def test_everything_for_a_grammars_author_is_documented():
    of_the_engine = {"choices", "describes_members", "keys_like", "listed_strings", "near_keys"}
    of_the_engine |= {"takes_only_as_text", "tuple_size"}
    names = members_of(grammars.Source) | members_of(grammars.Call)
    names |= public_names(grammars.Schema) - of_the_engine
    functions = {name for name in grammars.__all__ if not name.endswith(("Parser", "Form"))}
    assert missing_from("writing-a-grammar.md", names | functions) == []


def members_of(protocol):
    return public_names(protocol) | set(protocol.__annotations__)


def rows_under(page, heading):
    """The names in the first column of the tables in one section."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.M)
    return set(re.findall(r"`([\w.]+)", " ".join(cells)))


def test_the_names_that_the_manual_shows_exist():
    seen = {}

    class Spy(HermesParser):
        def read_call(self, source, call):
            seen.update(Source=source, Call=call)
            return super().read_call(source, call)

    callsift.Parser(Spy).parse(written("hermes", "ping", {}))
    for name, given in seen.items():
        shown = rows_under("writing-a-grammar.md", f"`{name}`")
        assert shown == members_of(getattr(grammars, name))
        assert [member for member in shown if member not in dir(given)] == []
    values = SimpleNamespace(**vars(grammars), schema=seen["Call"].schema)
    values.read_raw_value = grammars.read_raw_value
    attrgetter(*rows_under("writing-a-grammar.md", "Values"))(values)

    manual = "".join(
        page.read_text(encoding="utf-8") for page in PAGES if page.name != "CHANGELOG.md"
    )
    for name in set(re.findall(r"(?<![\w/.\"-])callsift(?:\.[A-Za-z]\w*)+", manual)):
        resolve_name(name.removesuffix(".handler"))  # which takes LiteLLM, and has tests with it
    for owner in (callsift.Parser, callsift.Stream):
        used = re.findall(rf"(?i)(?<![\w.-]){owner.__name__}\.(\w+)\(", manual)
        assert used and [name for name in used if not hasattr(owner, name)] == []


def test_everything_for_an_adapters_author_is_documented():
    names = set().union(*map(public_names, (callsift.Parser, callsift.Stream, callsift.Request)))
    pages = ("api.md", "your-server.md", "thread-safety.md", "grammars.md")
    assert set.intersection(*(set(missing_from(page, names)) for page in pages)) == set()
