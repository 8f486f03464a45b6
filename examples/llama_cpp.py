"""Ask Granite 4.0 in llama.cpp for the weather: first directly, then through `callsift proxy`.

    python -m examples.llama_cpp PATH/TO/llama-server

llama.cpp's own parsing is off, so it leaves the call in the content, as for a format it lacks.
"""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import openai

from examples.gguf_model import convert

MODEL = "ibm-granite/granite-4.0-350m"
WEATHER = {
    "name": "get_weather",
    "description": "Get the weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
TOOLS = [{"type": "function", "function": WEATHER}]
QUESTION = [{"role": "user", "content": "What is the weather in Paris?"}]
REQUEST = {"model": MODEL, "messages": QUESTION, "tools": TOOLS, "temperature": 0}


@contextmanager
def weights() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        convert(MODEL, file := Path(folder) / "model.gguf")
        yield file


@contextmanager
def servers(llama_server: str, model: Path, *flags: str | Path) -> Iterator[tuple[str, str]]:
    """Run llama.cpp and the proxy on loopback, and yield the base URL of each."""
    with (
        server(llama_server, "--model", model, "--ctx-size", "2048", *flags) as direct,
        server(sys.executable, "-m", "callsift.cli", "proxy", direct) as proxied,
    ):
        yield direct, proxied


@contextmanager
def server(*command: str | Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, address = f"http://127.0.0.1:{port}/v1", ("--host", "127.0.0.1", "--port", str(port))
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*command, *address], stdout=log, stderr=log)
        try:
            while not _is_ready(url):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} has stopped:\n{log.read().decode(errors='replace')}")
                time.sleep(0.2)
            yield url
        finally:
            process.kill()
            process.wait()


def _is_ready(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


def main(llama_server: str = "llama-server") -> None:
    with weights() as model, servers(llama_server, model, "--skip-chat-parsing") as urls:
        for label, url in zip(("llama.cpp", "through the proxy"), urls, strict=True):
            client = openai.OpenAI(base_url=url, api_key="none")
            (choice,) = client.chat.completions.create(**REQUEST).choices
            calls = [call.function.to_dict() for call in choice.message.tool_calls or ()]
            print(f"{label}: content={choice.message.content!r} calls={calls}")


if __name__ == "__main__":
    main(*sys.argv[1:])
