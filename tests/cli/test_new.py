"""`callsift new`, from the command to a package that is installed and passes."""

import json
import os
import shutil
import sys

import pytest

from callsift.cli import main
from tests.chat_templates import NEW_FORMATS, replaced, template
from tests.response_templates import named
from tests.response_templates import template as response_template
from tests.support import ROOT, run, write_files

CHAT, CALL = NEW_FORMATS["an id before the name"]
RAW_BODY = {"function": {"name": "{name}", "arguments": {"room": "{content}"}}}
DESCRIBED = response_template(named(r"<run=(?P<name>\w+)>", "</run>", "text", RAW_BODY))
INSTRUCTED = template(
    "", system='Call as <tool_call>{"name": <name>, "arguments": <it>}</tool_call>'
)


@pytest.mark.parametrize(
    ("files", "call"),
    [
        ({}, '<call>{"name": "dim", "arguments": {"room": "den"}}</call>'),
        ({"m/chat_template.jinja": CHAT}, CALL),
        (
            {"m/tokenizer_config.json": json.dumps({"response_template": DESCRIBED})},
            "<run=dim>den</run>",
        ),
        ({"m": INSTRUCTED}, '<tool_call>{"name": "dim", "arguments": {"room": "den"}}</tool_call>'),
    ],
    ids=["no model", "a chat template", "a response template", "an example in the instructions"],
)
@pytest.mark.sweep(0)
def test_the_package_installs_and_passes_as_it_is(tmp_path, files, call):
    write_files(tmp_path, files)
    run("callsift", "new", "acme-2.1", *(["--from", "./m"] if files else []), cwd=tmp_path)
    package, site = tmp_path / "callsift-acme-2.1", tmp_path / "site"
    env = {"PYTHONPATH": str(site)}
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package)
    assert " passed" in run("pytest", cwd=package, env=env).stdout
    parsed = run("callsift", "parse", "--parser", "acme-2.1", "--json", "-", input=call, env=env)
    (made,) = json.loads(parsed.stdout)["tool_calls"]
    assert json.loads(made["function"]["arguments"]) == {"room": "den"}


@pytest.mark.sweep(0)
def test_the_hook_needs_no_environment_and_a_build_leaves_nothing_to_commit(tmp_path, repository):
    run("callsift", "new", "acme", "--into", ".", cwd=(package := tmp_path))
    config = package / ".pre-commit-config.yaml"
    config.write_text(replaced(config.read_text(), ROOT.as_uri(), repository.as_uri()))
    run("git", "init", "-q", cwd=package)
    run("git", "add", "-A", cwd=package)
    outside = os.pathsep.join(
        one for one in os.get_exec_path() if not shutil.which("parser-lint", path=one)
    )
    env = {"PATH": outside, "PRE_COMMIT_HOME": str(repository.parent / "hooks")}
    hook = (sys.executable, "-m", "pre_commit", "run", "--all-files")
    assert "Passed" in run(*hook, cwd=package, env=env).stdout
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", ".venv", ".", cwd=package)
    assert "??" not in run("git", "status", "--short", cwd=package).stdout


@pytest.mark.sweep(0)
def test_the_cases_follow_an_edited_form_and_ones_own_are_kept(tmp_path):
    run("callsift", "new", "acme", "--into", "package", cwd=tmp_path)
    package, env = tmp_path / "package", {"PYTHONPATH": str(tmp_path / "site")}
    update = ("callsift", "new", "acme", "--update-cases")
    assert "install its package" in run(*update, cwd=package, expect=2).stderr
    module, cases = package / "callsift_acme.py", package / "cases.jsonl"
    module.write_text(replaced(module.read_text(), "call>", "use>"))
    own = '{"id": "mine", "parser": "acme", "text": "Hé", "expected": {"content": "Hé"}}'
    cases.write_text(f"{own}\r\n{cases.read_text()}", encoding="utf-8-sig")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", package)
    run("pytest", "-k", "test_case", cwd=package, env=env, expect=1)
    assert "kept 1" in run(*update, cwd=package, env=env).stdout
    run("pytest", cwd=package, env=env)
    assert cases.read_text(encoding="utf-8").startswith(own + "\n")


def test_it_says_when_a_registered_parser_fits(callsift):
    hermes = template("<tool_call>{{ c | tojson }}</tool_call>")
    assert "parser hermes already fits" in callsift("new acme --from m", {"m": hermes})[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["acme"], "README.md exists already"),
        (["acme", "--into", "link"], "pyproject.toml exists already"),
        (["../acme"], "is no name"),
        (["Hermes"], "already"),
        (["auto"], "already"),
        (["other", "--from", "plain.jinja"], "renders no tool calls"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    write_files(tmp_path, {"callsift-acme/README.md": "Mine", "plain.jinja": template("")})
    (tmp_path / "link").mkdir()
    (tmp_path / "link" / "pyproject.toml").symlink_to(tmp_path / "nowhere")
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    assert (main(["new", *arguments]), cause in capsys.readouterr().err) == (2, True)
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / "callsift-acme" / "README.md").read_text() == "Mine"
