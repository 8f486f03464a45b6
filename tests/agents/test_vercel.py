"""Vercel's AI SDK behind the proxy, through a loop of two turns."""

import json

import pytest

from tests.agents.agents import PROGRAMS, run_apart
from tests.manual import recipe
from tests.serving import proxy
from tests.support import written
from tests.wires import CHAT, RESPONSES

LOOP = """
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const schema = { type: "object", properties: { pct: { type: "integer" } } };
const dim = tool({ inputSchema: jsonSchema(schema), execute: ({ pct }) => `Dimmed to ${pct}.` });
const ask = process.argv[2] === "streamed" ? streamText : generateText;
const reply = await ask({ model, prompt: "Dim it.", tools: { dim }, stopWhen: stepCountIs(2) });
console.log(await reply.text);
"""


@pytest.fixture
def run(upstream, tmp_path):
    """Return a function that runs the recipe, and gives what it prints and the requests."""

    def run(wire, way, change=str):
        bodies = []

        def respond(raw):
            bodies.append(body := json.loads(raw))
            text = "Done." if bodies[1:] else "On it.\n" + written("hermes", "dim", {"pct": 40})
            if body.get("stream"):
                return 200, {"content-type": wire.label}, wire.frames(wire.stream([("text", text)]))
            whole = json.dumps(wire.whole([("text", text)])).encode()
            return 200, {"content-type": "application/json"}, [whole]

        with proxy(upstream.url) as (url, _):
            upstream.respond = respond
            script = tmp_path / "loop.mjs"
            script.write_text(change(recipe("Vercel's AI SDK", "js", url)) + LOOP, encoding="utf-8")
            (tmp_path / "node_modules").symlink_to(PROGRAMS / "node_modules")
            return run_apart(["node", script, way], {}, tmp_path, tmp_path), bodies

    return run


@pytest.mark.parametrize("way", ["whole", "streamed"])
def test_the_second_turn_has_the_leaked_call_and_its_result(run, way):
    printed, (_, second) = run(CHAT, way)
    _, called, result = second["messages"]
    (call,) = called["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"pct": 40}
    assert (result["tool_call_id"], result["content"]) == (call["id"], "Dimmed to 40.")
    assert printed.splitlines()[-1] == "Done."


def test_without_chat_it_refers_to_items_that_a_local_server_has_not_stored(run):
    _, (_, second) = run(RESPONSES, "whole", lambda script: script.replace(".chat(", "("))
    assert "item_reference" in [item.get("type") for item in second["input"]]
