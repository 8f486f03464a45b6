"""`callsift new`, from the command to a package that is installed and passes."""

import json
import sys

import pytest

from callsift.cli import main
from tests.chat_templates import NEW_FORMATS, template
from tests.response_templates import named
from tests.response_templates import template as response_template
from tests.support import run, write_files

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
    run("git", "init", "-q", cwd=package)
    run("git", "add", "-A", cwd=package)
    env = {"PYTHONPATH": str(site), "PRE_COMMIT_HOME": str(tmp_path / "cache")}
    assert "Passed" in run("pre-commit", "run", "--all-files", cwd=package, env=env).stdout
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package)
    assert " passed" in run("pytest", cwd=package, env=env).stdout
    parsed = run("callsift", "parse", "--parser", "acme-2.1", "--json", "-", input=call, env=env)
    (made,) = json.loads(parsed.stdout)["tool_calls"]
    assert json.loads(made["function"]["arguments"]) == {"room": "den"}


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
