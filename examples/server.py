"""A chat server with tools, on a small real model.

python -m examples.server --port 8000

Needs torch, transformers, fastapi and uvicorn. It listens on loopback unless told otherwise.
"""

import argparse
import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

import torch
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from transformers import AutoModelForCausalLM, AutoTokenizer

import callsift
from callsift.servers.openai import ChunkEncoder, async_sse, completion
from examples.hermes_prompt import with_tools

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class Chat(BaseModel):
    messages: list[dict] = Field(min_length=1)
    tools: list[dict] = []
    tool_choice: str | dict = "auto"
    stream: bool = False
    max_tokens: int = Field(256, gt=0, le=4096)
    max_completion_tokens: int | None = Field(None, gt=0, le=4096)


def make_app(name: str = MODEL) -> FastAPI:
    app = FastAPI()
    model = app.state.model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    tokenizers = callsift.TokenizerPool(lambda: AutoTokenizer.from_pretrained(name), size=2)
    with tokenizers.lease() as tokenizer:
        parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(tokenizer))
        end_of_turn = tokenizer.eos_token_id

    def encode(chat: Chat) -> list[int]:
        messages = with_tools(chat.messages, None if chat.tool_choice == "none" else chat.tools)
        with tokenizers.lease() as tokenizer:
            return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    @torch.inference_mode()
    def next_token(ids: list[int], cache: object) -> tuple[list[int], object]:
        output = model(torch.tensor([ids]), past_key_values=cache, logits_to_keep=1)
        return [int(output.logits[0, -1].argmax())], output.past_key_values

    async def generate(ids: list[int], limit: int, request: Request) -> AsyncIterator:
        """Yield ids, then why they ended. A token is computed only while the client waits."""
        cache = None
        for _ in range(limit):
            if await request.is_disconnected():
                yield callsift.Finish("abort")
                return
            ids, cache = await asyncio.to_thread(next_token, ids, cache)
            if ids == [end_of_turn]:
                yield callsift.Finish("stop")
                return
            yield ids
        yield callsift.Finish("length")

    @app.post("/v1/chat/completions")
    async def complete(chat: Chat, request: Request):
        if chat.tool_choice not in ("auto", "none"):
            raise HTTPException(400, "this server has no grammar with which to force a tool choice")
        try:
            prompt = await asyncio.to_thread(encode, chat)
        except (KeyError, TypeError, AttributeError) as error:
            raise HTTPException(400, f"a message or a tool is malformed: {error!r}") from error
        deltas = generate(prompt, chat.max_completion_tokens or chat.max_tokens, request)
        stream = parser.stream(tools=chat.tools, tool_choice=chat.tool_choice, whole_calls=True)
        if chat.stream:
            frames = async_sse(stream, deltas, ChunkEncoder(name, request=chat))
            return StreamingResponse(frames, media_type="text/event-stream")
        events = []
        async with aclosing(deltas):
            async for delta in deltas:
                is_last = isinstance(delta, callsift.Finish)
                events += stream.finish(delta.reason) if is_last else stream.feed_ids(delta)
        return completion(callsift.Message.from_events(events), name, request=chat)

    return app


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--model", default=MODEL)
    arguments.add_argument("--host", default="127.0.0.1")
    arguments.add_argument("--port", type=int, default=8000)
    options = arguments.parse_args()
    uvicorn.run(make_app(options.model), host=options.host, port=options.port)
