"""Asking on the two wires that have logprobs, and summing up the reply, streamed or whole."""

import json
from typing import NamedTuple

import httpx


class Told(NamedTuple):
    reasoning: str
    content: str
    calls: list
    has_failed: bool = False


def ask(url, wire, tools, stream, **more):
    """Return what the client is told, the codes of the problems, and the body as it came."""
    body = wire.body(tools, stream=stream) | more
    response = httpx.post(url.removesuffix("/v1") + wire.path, json=body, timeout=120)
    lines = (line.removeprefix("data: ") for line in response.text.split("\n"))
    pieces = [json.loads(line) for line in lines if line.startswith("{")]
    reasoning, content, calls, codes = "", "", [], []
    for piece in pieces:
        holder = (piece.get("choices") or [piece])[0]
        message = holder.get("delta") or holder.get("message") or {}
        reasoning += message.get("reasoning") or message.get("thinking") or ""
        content += message.get("content") or ""
        for call in message.get("tool_calls", ()):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            calls.append(
                (name, arguments if isinstance(arguments, dict) else json.loads(arguments))
            )
        codes += [problem["code"] for problem in piece.get("callsift", {}).get("problems", ())]
    has_failed = any("error" in piece for piece in pieces)
    assert response.is_success == (stream or not has_failed)
    return Told(reasoning.strip(), content.strip(), calls, has_failed), codes, response.text
