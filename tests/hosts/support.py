"""Serving on loopback, stand-in models, and reading replies as a client does."""

import json
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from transformers import AutoConfig, AutoTokenizer

from tests.support import SMOL, all_cases, load, markers_of

FAMILIES = [
    ("hermes", "qwen3"),
    ("hermes", None),
    ("llama3_json", None),
    ("functiongemma", None),
    ("pythonic", None),
    ("qwen3_coder", "qwen3"),
    ("mistral", "mistral"),
    ("deepseek_v31", "deepseek_v3"),
    ("deepseek_v4", "deepseek_v4"),
    ("glm47", "glm47"),
    ("kimi_k2", "kimi_k2"),
    ("kimi_k3", "kimi_k3"),
    ("openai", "openai_gptoss"),
    ("gemma4", "gemma4"),
    ("minimax_m2", "minimax_m2"),
]
# For each setting, whether a client sees the start of a short broken call, and of a long one.
WHOLE_CALL_SETTINGS = [
    ("", (False, True)),
    ("short", (False, True)),
    ("0", (True, True)),
    ("1", (False, False)),
    ("sometimes", (False, True)),
]
# The last message is the end of the prompt, so that each request can choose it.
ECHO_TEMPLATE = "<|im_start|>assistant\n{{ messages[-1].content }}"


def cases_of(parser, reasoning):
    """The fixtures of a family that have tools, with or without its reasoning parser."""
    return [
        case
        for case in all_cases()
        if case.parser == parser and case.reasoning in (reasoning, None) and case.tools
        if reasoning or not case.reasoning
    ]


def stand_in_model(folder, parser, reasoning, template=ECHO_TEMPLATE):
    """Save SmolLM2's tokenizer and config, with a format's control tokens added as special ones."""
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    markers = markers_of(load(parser, reasoning))
    whole = [m for m in markers if m.count("<") == 1 == m.count(">") and m[0] + m[-1] == "<>"]
    tokenizer.add_special_tokens({"extra_special_tokens": [m for m in whole if " " not in m]})
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    AutoConfig.from_pretrained(SMOL, vocab_size=len(tokenizer)).save_pretrained(folder)
    return tokenizer


@contextmanager
def serving(app):
    """Run an ASGI app on a free loopback port, and yield its base URL."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(30)


def reply_of(message, reasoning_key="reasoning"):
    """A client's view of a message, in a fixture's shape. Calls that do not parse are not run."""
    calls = []
    for call in message.get("tool_calls") or ():
        try:
            arguments = json.loads(call["function"]["arguments"])
        except ValueError:
            continue
        calls.append({"name": call["function"]["name"], "arguments": arguments})
    content, reasoning = message.get("content") or None, message.get(reasoning_key) or None
    return {"content": content, "reasoning": reasoning, "tool_calls": calls}


def expected_of(case):
    return {key: case.expected[key] for key in ("content", "reasoning", "tool_calls")}


def assemble(chunks):
    """Join chunks with the openai client's own accumulator, and return the choice as a dict."""
    from openai.lib.streaming.chat import ChatCompletionStreamState

    state = ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0].model_dump(warnings=False)
