"""Serving on loopback, and joining a streamed reply as a client does."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import uvicorn
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.upstream import Upstream


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(app, **options):
    """Run an ASGI app on a free loopback port, and yield its base URL."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", **options))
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


@contextmanager
def serving_upstream(base_path="/v1"):
    """Run a scripted back end, and yield it with its `origin` and its `url`."""
    with serving(server := Upstream()) as origin:
        server.origin, server.url = origin, origin + base_path
        yield server


@contextmanager
def proxy(upstream, *options, log=None, **process_options):
    """Run `callsift proxy` on a free port, and yield its base URL and its process."""
    command = [sys.executable, "-m", "callsift.cli", "proxy", upstream, "--port", "0", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=log, text=True, **process_options
    ) as process:
        try:
            yield process.stdout.readline().split()[1], process
        finally:
            process.kill()


def assemble(chunks, choice=0):
    """Join chunks with the openai client's own accumulator, and return a choice as a dict."""
    state = ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[choice].model_dump(warnings=False)
