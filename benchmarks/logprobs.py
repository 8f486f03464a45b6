"""What `--read-logprobs` costs Granite 4.0 350M in a real Ollama, on the CPU.

The same request goes through a proxy without the flag and one with it, in turns.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from examples.llama_cpp import TOOLS, weights
from tests.ollama.server import create, serving_ollama
from tests.serving import free_port, proxy

ROUNDS, TOKENS = 7, 150
TEMPLATE = (
    "<|start_of_role|>system<|end_of_role|>Tools: {{ .Tools }}<|end_of_text|>\n"
    "{{ range .Messages }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}"
    "{{ if .ToolCalls }}<tool_call>{{ .ToolCalls }}</tool_call>{{ end }}<|end_of_text|>\n{{ end }}"
    "<|start_of_role|>assistant<|end_of_role|>"
)
QUESTION = [{"role": "user", "content": "Write a long story about a lighthouse."}]


def milliseconds_for_a_token(url: str) -> float:
    body = {"model": "m", "messages": QUESTION, "tools": TOOLS, "max_tokens": TOKENS}
    began = time.perf_counter()
    reply = httpx.post(f"{url}/chat/completions", json=body | {"temperature": 0}, timeout=600)
    used = reply.raise_for_status().json()["usage"]["completion_tokens"]
    assert used > TOKENS // 2, reply.text
    return (time.perf_counter() - began) / used * 1000


def main() -> None:
    with (
        weights() as file,
        tempfile.TemporaryDirectory() as home,
        serving_ollama(Path(home), free_port()) as origin,
        proxy(f"{origin}/v1") as (plain, _),
        proxy(f"{origin}/v1", "--read-logprobs") as (reading, _),
    ):
        create(origin, "m", file, {"template": TEMPLATE}, num_thread=len(os.sched_getaffinity(0)))
        milliseconds_for_a_token(plain)  # which loads the model
        times = {plain: [], reading: []}
        for url in [*times] * ROUNDS:
            times[url].append(milliseconds_for_a_token(url))
    without, with_flag = map(statistics.median, times.values())
    print(f"A token takes {without:.1f} ms, and {with_flag:.1f} ms with --read-logprobs:", end=" ")
    print(f"{with_flag / without - 1:.0%} more.")


if __name__ == "__main__":
    main()
