"""Real Codex with an MCP tool, in each of its ways to declare tools."""

import json
import sys
from pathlib import Path

import pytest

from tests.agents.agents import Codex
from tests.serving import proxy
from tests.support import written
from tests.wires import RESPONSES

# Only the tool's schema tells that the first is a string, and the second is none.
NOTE = {"text": "10", "copies": 3}
SCRIPT = f"await tools.mcp__notes__save_note({json.dumps(NOTE)});"


def leaked(name, arguments):
    return "text", written("qwen3_coder", name, arguments)


SEARCH = leaked("tool_search", {"query": "save a note"})


@pytest.fixture(scope="module")
def url(upstream):
    with proxy(upstream.url) as (address, _):
        yield address


def places_of_tools(body):
    places = {item["type"] for item in body["input"] if item.get("tools")}
    return places | ({"tools"} if body.get("tools") else set())


@pytest.mark.parametrize(
    ("model", "places", "turns"),
    [
        ("m", {"tools"}, [leaked("save_note", NOTE)]),
        ("m", {"tools"}, [("call", "mcp__notes__save_note", json.dumps(NOTE))]),
        ("gpt-5.5", {"tools", "tool_search_output"}, [SEARCH, leaked("save_note", NOTE)]),
        (
            "gpt-5.5",
            {"tools", "tool_search_output"},
            [SEARCH, leaked("mcp__notes.save_note", NOTE)],
        ),
        ("gpt-6-sol", {"additional_tools"}, [leaked("exec", {"input": SCRIPT})]),
        ("gpt-6-sol", {"additional_tools"}, [("call", "exec", SCRIPT)]),
    ],
    ids=["listed", "listed-own", "searched", "searched-in-full", "additional", "additional-own"],
)
def test_the_tool_is_called(upstream, url, tmp_path, model, places, turns):
    note, bodies = tmp_path / "note", []
    server = [str(Path(__file__).with_name("notes_server.py")), str(note)]
    notes = f"""
        [mcp_servers.notes]
        command = {json.dumps(sys.executable)}
        args = {json.dumps(server)}
        required = true
        default_tools_approval_mode = "approve"
    """

    def respond(raw):
        block = turns[len(bodies)] if len(bodies) < len(turns) else ("text", "Done.")
        bodies.append(json.loads(raw))
        return 200, {"content-type": RESPONSES.label}, RESPONSES.frames(RESPONSES.stream([block]))

    upstream.respond = respond
    print(Codex(model, notes).run(url, tmp_path / "home", tmp_path, 30))
    assert places_of_tools(bodies[-1]) == places
    assert note.read_text(encoding="utf-8") == "101010"
