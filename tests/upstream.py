"""A scripted server that speaks OpenAI's API, and parses nothing."""

import asyncio
import json

from starlette.requests import Request

ENVELOPE = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
USAGE = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
EVENTS = {"content-type": "text/event-stream"}
STALL, DIE = object(), object()


class Pause(float):
    """Among the blocks to send: so many seconds of silence."""


def chunk(delta, reason=None, index=0):
    return ENVELOPE | {"choices": [{"index": index, "delta": delta, "finish_reason": reason}]}


def chunks_of(text, reason="stop", size=3):
    pieces = [chunk({"content": text[at : at + size]}) for at in range(0, len(text), size)]
    usage = ENVELOPE | {"choices": [], "usage": USAGE}
    return [chunk({"role": "assistant"}), *pieces, chunk({}, reason), usage]


def completion_of(text, reason="stop", **more):
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": reason, **more}
    return ENVELOPE | {"object": "chat.completion", "choices": [choice], "usage": USAGE}


def frames_of(chunks):
    return [f"data: {json.dumps(one)}\n\n".encode() for one in chunks]


class Upstream:
    """An ASGI app. `respond` takes a body, and gives a status, headers and blocks to send."""

    def __init__(self):
        self.requests, self.has_been_left = [], False

    def send(self, *blocks, status=200, headers=EVENTS):
        self.respond = lambda body: (status, headers, blocks)

    def say(self, *texts):
        """Answer each request with the next text, and then with the last."""
        waiting = list(texts)

        def respond(body):
            text = waiting.pop(0) if waiting[1:] else waiting[0]
            if json.loads(body).get("stream"):
                return 200, EVENTS, [*frames_of(chunks_of(text)), b"data: [DONE]\n\n"]
            whole = json.dumps(completion_of(text)).encode()
            return 200, {"content-type": "application/json"}, [whole]

        self.respond = respond

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        self.requests.append((request, body := await request.body()))
        self.has_been_left = False
        status, headers, blocks = self.respond(body)
        raw = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": status, "headers": raw})
        for block in blocks:
            if isinstance(block, Pause):
                await asyncio.sleep(block)
                continue
            if block is STALL:
                self.has_been_left = (await receive())["type"] == "http.disconnect"
            if block is STALL or block is DIE:
                return  # with the response unfinished, uvicorn closes the connection
            await send({"type": "http.response.body", "body": block, "more_body": True})
            await asyncio.sleep(0)
        await send({"type": "http.response.body"})
