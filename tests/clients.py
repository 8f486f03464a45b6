"""Clients that complete partial JSON, reading server-sent events."""

from contextlib import suppress
from functools import cache

import httpx
import jiter
from langchain_openai import ChatOpenAI


@cache
def _langchain():
    """A chat model, and the list of frames with which each of its requests is answered."""
    frames = []
    transport = httpx.MockTransport(lambda _: httpx.Response(200, text="".join(frames)))
    client = httpx.Client(transport=transport)
    model = ChatOpenAI(
        model="m", api_key="none", base_url="http://127.0.0.1/v1", http_client=client
    )
    return model, frames


def would_run(frames):
    """The arguments that LangChain would run, and those that Anthropic's JSON parser would.

    That is if they read on past an error, at which both really stop.
    """
    model, answer = _langchain()
    answer[:] = [frame for frame in frames if not frame.startswith('data: {"error"')]
    first, *rest = model.stream("Hi")
    message = sum(rest, first)
    completed = []
    for chunk in message.tool_call_chunks:
        with suppress(ValueError):
            completed.append(jiter.from_json(chunk["args"].encode(), partial_mode=True))
    return [call["args"] for call in message.tool_calls], completed
