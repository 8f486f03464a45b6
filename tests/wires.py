"""Replies of a back end on each wire, and what that wire's client makes of a stream.

A reply is a list of blocks: `("text", text)`, `("reasoning", text)`, `("call", name, arguments)`,
or `("other", fields)` for one that callsift does not know.
"""

import json
from contextlib import suppress
from functools import cache
from typing import ClassVar

import anthropic
import httpx2
import jiter
import ollama
import openai
from anthropic.types import Message, RawMessageStreamEvent
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.serving import assemble
from tests.upstream import ENVELOPE, USAGE, chunk, completion_of, frames_of

QUESTION = [{"role": "user", "content": "Dim them."}]


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def sse(events):
    return [f"event: {one['type']}\ndata: {json.dumps(one)}\n\n".encode() for one in events]


def summary(blocks):
    """Return the reasoning, the text and the calls."""
    texts = (
        "".join(b[1] for b in blocks if b[0] == kind) or None for kind in ("reasoning", "text")
    )
    return *texts, [block[1:] for block in blocks if block[0] == "call"]


@cache
def _answering(client_class, http):
    """A client, and the list of bytes with which it is answered."""
    answer = []
    transport = http.MockTransport(lambda _: http.Response(200, content=b"".join(answer)))
    options = {"api_key": "none", "base_url": "http://127.0.0.1", "max_retries": 0}
    return client_class(http_client=http.Client(transport=transport), **options), answer


class Chat:
    path, label, other = "/v1/chat/completions", "text/event-stream", None

    def frames(self, events):
        return [*frames_of(events), b"data: [DONE]\n\n"]

    def body(self, tools, **more):
        return {"model": "m", "messages": QUESTION, "tools": tools, **more}

    def whole(self, blocks, is_cut=False):
        _, content, calls = summary(blocks)
        whole = completion_of(content, self._reason(calls, is_cut))
        if calls:
            whole["choices"][0]["message"]["tool_calls"] = [
                self._member(at, *call) for at, call in enumerate(calls)
            ]
        return whole

    def _reason(self, calls, is_cut):
        return "length" if is_cut else "tool_calls" if calls else "stop"

    def _member(self, at, name, arguments):
        function = {"name": name, "arguments": arguments}
        return {"id": f"own_{at}", "type": "function", "function": function}

    def stream(self, blocks, size=3, is_cut=False):
        _, content, calls = summary(blocks)
        deltas = [{"role": "assistant"}, *({"content": one} for one in pieces(content or "", size))]
        for at, (name, arguments) in enumerate(calls):
            members = [self._member(at, name, "")]
            members += [{"function": {"arguments": one}} for one in pieces(arguments, size)]
            deltas += [{"tool_calls": [{"index": at} | member]} for member in members]
        last = chunk({}, self._reason(calls, is_cut))
        return [*map(chunk, deltas), last, ENVELOPE | {"choices": [], "usage": USAGE}]

    def through_client(self, events):
        client, answer = _answering(openai.OpenAI, httpx2)
        answer[:] = self.frames(events)
        return list(client.chat.completions.create(model="m", messages=[], stream=True))

    def blocks(self, completion):
        message = completion["choices"][0]["message"]
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        found = [("call", call["name"], json.loads(call["arguments"])) for call in calls]
        return [("text", message["content"] or ""), *found]

    def read(self, events):
        return self.blocks({"choices": [assemble(self.through_client(events))]})

    def ask(self, url, body, stream):
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
        return client.chat.completions.create(**body, stream=stream)


class Responses:
    path, label, frames = "/v1/responses", "text/event-stream", staticmethod(sse)
    other: ClassVar = {
        "id": "ws_1",
        "type": "web_search_call",
        "status": "completed",
        "action": {"type": "search", "query": "q"},
    }

    def body(self, tools, **more):
        return {
            "model": "m",
            "input": QUESTION,
            "tools": [{"type": "function", **t["function"]} for t in tools],
            **more,
        }

    def whole(self, blocks, is_cut=False):
        details = {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "novel": 1,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "status": "incomplete" if is_cut else "completed",
            "output": [self._item(at, *block) for at, block in enumerate(blocks)],
            "usage": {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3, **details},
        }

    def _item(self, at, kind, text, arguments=None):
        common = {"id": f"item_{at}", "status": "completed", "novel": at}
        if kind == "text":
            part = {"type": "output_text", "text": text, "annotations": []}
            return common | {"type": "message", "role": "assistant", "content": [part]}
        if kind == "reasoning":
            return common | {
                "type": kind,
                "summary": [],
                "content": [{"type": "reasoning_text", "text": text}],
            }
        if kind == "call":
            return common | {
                "type": "function_call",
                "call_id": f"own_{at}",
                "name": text,
                "arguments": arguments,
            }
        return text

    def stream(self, blocks, size=3, is_cut=False):
        response = self.whole(blocks, is_cut)
        events = [
            (
                "created",
                {"response": response | {"status": "in_progress", "output": [], "usage": None}},
            )
        ]
        for at, (block, item) in enumerate(zip(blocks, response["output"], strict=True)):
            place = {"output_index": at, "item_id": item["id"]}
            empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
            events.append(
                (
                    "output_item.added",
                    {"output_index": at, "item": item | empty | {"status": "in_progress"}},
                )
            )
            if block[0] == "call":
                events += [
                    ("function_call_arguments.delta", place | {"delta": one})
                    for one in pieces(block[2], size)
                ]
                events.append(("function_call_arguments.done", place | {"arguments": block[2]}))
            elif block[0] == "other":
                events.append(("web_search_call.searching", place))
            else:
                (part,), place = item["content"], place | {"content_index": 0}
                more = {"logprobs": []} if block[0] == "text" else {}
                events.append(("content_part.added", place | {"part": part | {"text": ""}}))
                events += [
                    (f"{part['type']}.delta", place | more | {"delta": one})
                    for one in pieces(block[1], size)
                ]
                events.append((f"{part['type']}.done", place | more | {"text": block[1]}))
                events.append(("content_part.done", place | {"part": part}))
            events.append(("output_item.done", {"output_index": at, "item": item}))
        events.append((response["status"], {"response": response}))
        return [
            {"type": f"response.{kind}", "sequence_number": n, **fields}
            for n, (kind, fields) in enumerate(events)
        ]

    def blocks(self, response):
        Response.model_validate(response)
        found = []
        for item in response["output"]:
            if item["type"] == "function_call":
                found.append(("call", item["name"], json.loads(item["arguments"])))
            elif item["type"] in ("message", "reasoning") and item.get("content"):
                kind = "text" if item["type"] == "message" else "reasoning"
                found += [(kind, part.get("text")) for part in item["content"]]
            else:
                found.append(("other", item))
        return found

    def read(self, events):
        """Check every event, and that all agree. Return the blocks that the client has."""
        deltas, done = {}, []
        for number, event in enumerate(events):
            _adapter(ResponseStreamEvent).validate_python(event)
            assert event["sequence_number"] == number
            key = event.get("item_id"), event.get("content_index")
            if "delta" in event:
                deltas[key] = deltas.get(key, "") + event["delta"]
            elif event["type"].endswith(("_text.done", "arguments.done", "input.done")):
                assert deltas.pop(key, "") == event.get(
                    "text", event.get("arguments", event.get("input"))
                )
            elif event["type"] == "response.output_item.done":
                assert event["output_index"] == len(done)
                done.append(event["item"])
        assert (deltas, done) == ({}, events[-1]["response"]["output"])
        assert len({item["id"] for item in done}) == len(done)
        assert len(self.through_client(events)) == len(events)
        return self.blocks(events[-1]["response"])

    def through_client(self, events):
        client, answer = _answering(openai.OpenAI, httpx2)
        answer[:] = sse(events)
        with client.responses.stream(model="m", input="") as stream:
            return list(stream)

    def ask(self, url, body, stream):
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
        return client.responses.create(**body, stream=stream)


class Messages:
    path, label, frames = "/v1/messages", "text/event-stream", staticmethod(sse)
    other: ClassVar = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}}

    def body(self, tools, **more):
        tools = [
            {"name": t["function"]["name"], "input_schema": t["function"]["parameters"]}
            for t in tools
        ]
        return {"model": "m", "max_tokens": 99, "messages": QUESTION, "tools": tools, **more}

    def whole(self, blocks, is_cut=False):
        reason = "tool_use" if summary(blocks)[2] else "end_turn"
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "novel": 1,
            "content": [self._block(at, *block) for at, block in enumerate(blocks)],
            "stop_reason": "max_tokens" if is_cut else reason,
            "stop_sequence": None,
            "usage": {"input_tokens": 1, "output_tokens": 2},
        }

    def _block(self, at, kind, text, arguments=None):
        if kind == "call":
            given = {}
            with suppress(ValueError):  # a back end closes what was cut
                given = jiter.from_json(arguments.encode(), partial_mode="trailing-strings")
            return {"type": "tool_use", "id": f"own_{at}", "name": text, "input": given}
        thinking = {"type": "thinking", "thinking": text, "signature": "signed"}
        return {"text": {"type": "text", "text": text}, "reasoning": thinking}.get(kind, text)

    def stream(self, blocks, size=3, is_cut=False):
        message = self.whole(blocks, is_cut)
        events = [
            {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        ]
        for at, (block, content) in enumerate(zip(blocks, message["content"], strict=True)):
            kind, key = {"text": ("text", "text"), "reasoning": ("thinking", "thinking")}.get(
                block[0], ("input_json", "partial_json")
            )
            text = '{"query": "q"}' if block[0] == "other" else block[-1]
            deltas = [{"type": f"{kind}_delta", key: one} for one in pieces(text, size)]
            deltas += (
                [{"type": "signature_delta", "signature": "signed"}]
                if "signature" in content
                else []
            )
            empty = {
                k: type(content[k])()
                for k in ("text", "thinking", "signature", "input")
                if k in content
            }
            events.append(
                {"type": "content_block_start", "index": at, "content_block": content | empty}
            )
            events += [{"type": "content_block_delta", "index": at, "delta": one} for one in deltas]
            events.append({"type": "content_block_stop", "index": at})
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        return [
            *events,
            {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 2}},
            {"type": "message_stop"},
        ]

    def blocks(self, message):
        Message.model_validate(message)
        found = []
        for block in message["content"]:
            if block["type"] == "tool_use":
                found.append(("call", block["name"], block["input"]))
            elif kind := {"text": "text", "thinking": "reasoning"}.get(block["type"]):
                found.append((kind, block[block["type"]]))
            else:
                found.append(("other", block | {"input": {}}))
        if message["stop_reason"] in ("tool_use", "end_turn"):
            assert (message["stop_reason"] == "tool_use") == bool(summary(found)[2])
        return found

    def read(self, events):
        begun, is_open = 0, False
        for event in (one for one in events if one != {"type": "ping"}):
            _adapter(RawMessageStreamEvent).validate_python(event)
            begun += event["type"] == "content_block_start"
            if "index" in event:
                assert (event["index"], is_open) == (
                    begun - 1,
                    event["type"] != "content_block_start",
                )
                is_open = event["type"] != "content_block_stop"
        return self.blocks(self.through_client(events).to_dict())

    def through_client(self, events):
        client, answer = _answering(anthropic.Anthropic, httpx2)
        answer[:] = sse(events)
        with client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
            return stream.get_final_message()

    def ask(self, url, body, stream):
        client = anthropic.Anthropic(
            base_url=url.removesuffix("/v1"), api_key="none", max_retries=0
        )
        return client.messages.create(**body, stream=stream)


class Ollama:
    path, label, other = "/api/chat", "application/x-ndjson", None

    def frames(self, events):
        return [json.dumps(one).encode() + b"\n" for one in events]

    def body(self, tools, **more):
        return {"model": "m", "messages": QUESTION, "tools": tools, **more}

    def _line(self, done=False, **message):
        return {
            "model": "m",
            "message": {"role": "assistant", "content": "", **message},
            "done": done,
            "novel": 1,
        }

    def whole(self, blocks, is_cut=False):
        thinking, content, calls = summary(blocks)
        fields = {"content": content or ""} | ({"thinking": thinking} if thinking else {})
        if calls:
            fields["tool_calls"] = [
                {"function": {"name": n, "arguments": json.loads(a or "{}")}} for n, a in calls
            ]
        return self._line(True, **fields) | {
            "done_reason": "length" if is_cut else "stop",
            "eval_count": 2,
        }

    def stream(self, blocks, size=3, is_cut=False):
        lines = []
        for block in blocks:
            if block[0] == "call":
                lines.append(self._line(**self.whole([block])["message"]))
            else:
                key = "content" if block[0] == "text" else "thinking"
                lines += [self._line(**{key: one}) for one in pieces(block[1], size)]
        return [*lines, self.whole([], is_cut)]

    def blocks(self, reply):
        message = ollama.ChatResponse(**reply).message
        calls = [("call", c.function.name, c.function.arguments) for c in message.tool_calls or ()]
        return [("reasoning", message.thinking or ""), ("text", message.content or ""), *calls]

    def read(self, events):
        assert [event["done"] for event in events] == [False] * (len(events) - 1) + [True]
        return [block for event in events for block in self.blocks(event)]

    def ask(self, url, body, stream):
        return ollama.Client(url.removesuffix("/v1")).chat(**body, stream=stream)


_adapter = cache(TypeAdapter)
CHAT, RESPONSES, MESSAGES, OLLAMA = Chat(), Responses(), Messages(), Ollama()
WIRES = {"responses": RESPONSES, "messages": MESSAGES, "ollama": OLLAMA}


def as_dict(one):
    return one.model_dump(exclude_unset=True, by_alias=True)


def answer(upstream, wire, *replies):
    """Have a scripted upstream give each list of blocks in turn, and then the last."""
    waiting = list(replies)

    def respond(body):
        blocks = waiting.pop(0) if waiting[1:] else waiting[0]
        if json.loads(body).get("stream"):
            return 200, {"content-type": wire.label}, wire.frames(wire.stream(blocks))
        return 200, {"content-type": "application/json"}, [json.dumps(wire.whole(blocks)).encode()]

    upstream.respond = respond
