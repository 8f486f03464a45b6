"""Running Ollama on loopback, with a home of its own. `OLLAMA` names the program."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import ollama

_WRITTEN_CALLS = """{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}"""
_THOUGHT = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"


def _template(turn):
    return {"template": "{{ .Tools }}{{ range .Messages }}" + turn + "{{ end }}"}


# Ollama derives a parser from a template, or has one of its own by a name.
PARSERS = {
    "hermes": _template("{{ .Content }}" + _WRITTEN_CALLS),
    "thinking": _template(_THOUGHT + "{{ .Content }}" + _WRITTEN_CALLS),
    "coder": {"renderer": "qwen3-coder", "parser": "qwen3-coder"},
    "qwen3.5": {"renderer": "qwen3.5", "parser": "qwen3.5"},
    "harmony": {"template": "{{ .Prompt }}", "parser": "harmony"},
}


@contextmanager
def serving_ollama(home, port):
    origin = f"http://127.0.0.1:{port}"
    environment = {"HOME": str(home), "OLLAMA_HOST": origin, "OLLAMA_NO_CLOUD": "1"}
    with (home / "log").open("w") as log:
        command = [os.environ["OLLAMA"], "serve"]
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not _answers(origin):
            assert process.poll() is None, (home / "log").read_text()
            time.sleep(0.02)
        yield origin
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with the runners that it has started
        process.wait()


def _answers(origin):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(origin).port)) == 0


def create(origin, name, weights, how, **parameters):
    digest = ollama.Client(origin).create_blob(weights)
    model = {"model": name, "files": {weights.name: digest}, "stream": False, **how}
    greedy = {"parameters": {"temperature": 0, "repeat_penalty": 1, **parameters}}
    httpx.post(f"{origin}/api/create", json=model | greedy, timeout=120).raise_for_status()
