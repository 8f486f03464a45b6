"""Rendering an untrusted chat template under limits of time, memory and size.

transformers' sandbox keeps a template away from Python, but not from a loop that never ends. So the
rendering is done by another process, which all templates share and which exits once it is idle.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_SECONDS = 2.0
_SECONDS_EARNED_PER_RENDERING = 0.05
_MEGABYTES = 256
_CHARACTERS = 500_000
_EXCESSES = {
    "time": f"takes more than {_SECONDS:g} s of CPU time",
    "memory": f"takes more than {_MEGABYTES} MB of memory",
    "size": f"has or prints more than {_CHARACTERS:,} characters",
}


class TemplateError(ValueError):
    """The template could not render one conversation. It may yet render another."""


class TemplateRefused(ValueError):
    """The template went past a limit, and is not tried again."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"the template is refused: it {_EXCESSES[limit]}")


class Template:
    """A chat template's text, with its account of the CPU time that it may still use."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"expected a chat template's text, not {type(text).__name__}")
        if len(text) > _CHARACTERS:
            raise TemplateRefused("size")
        self.text, self._seconds = text, _SECONDS

    def render(self, messages: list[Any], clock: int = 0, **options: Any) -> str:
        """Take the options of transformers' `render_jinja_template`.

        The template's clock stands still, so many seconds past noon.
        """
        arguments = {"conversations": [messages], "chat_template": self.text, **options}
        limits = {"seconds": self._seconds, "memory": _MEGABYTES << 20, "size": _CHARACTERS}
        answer = _renderer.ask({"arguments": arguments, "clock": clock, **limits})
        if "limit" in answer:
            raise TemplateRefused(answer["limit"])
        left = max(self._seconds - answer["seconds"], 0)
        self._seconds = min(left + _SECONDS_EARNED_PER_RENDERING, _SECONDS)
        if "error" in answer:
            raise TemplateError(answer["error"])
        return str(answer["text"])


class _Renderer:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked process must not share its parent's pipes."""
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: dict[str, Any]) -> Any:
        with self._lock:
            while True:
                is_new = self._process is None
                try:
                    if line := self._exchange([sys.path, request] if is_new else [request]):
                        return json.loads(line)
                except BaseException:  # or the next request would get this one's answer
                    self.close()
                    raise
                status = self.close()
                if sys.platform == "win32" and is_new:
                    return {"limit": "time"}
                if sys.platform != "win32" and status == -signal.SIGPROF:
                    return {"limit": "time"}
                if is_new:  # else it had been idle for too long
                    raise OSError(f"the process that renders templates ended with status {status}")

    def close(self) -> int | None:
        if (process := self._process) is None:
            return None
        self._process = None
        with suppress(OSError), process:
            process.kill()
        return process.wait()

    def _exchange(self, lines: list[Any]) -> bytes:
        process = self._process = self._process or _start()
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError):  # it has ended, and so gives no answer
            process.stdin.writelines(f"{json.dumps(one, default=str)}\n".encode() for one in lines)
            process.stdin.flush()
        return process.stdout.readline()


def _start() -> "subprocess.Popen[bytes]":
    if not (find_spec("transformers") and find_spec("jinja2")):
        raise ImportError("chat templates need the extra: callsift[transformers]")
    command = [sys.executable, "-P", str(Path(__file__).with_name("_renderer.py"))]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


_renderer = _Renderer()
atexit.register(_renderer.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renderer.forget)
