"""The program that renders chat templates, in a process of its own. `_sandbox` starts it.

Each line of its input is one request in JSON, and each line of its output one answer. The kernel
enforces the limits, as a template can spend them inside one call of C code, such as `9 ** 9 ** 9`.
"""

import faulthandler
import json
import mmap
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

_IDLE_SECONDS = 20  # it then exits. Where there is no CPU timer, this is also the time limit


class _Clock(NamedTuple):
    seconds_past_noon: int

    def now(self) -> datetime:
        noon = datetime.now().replace(hour=12, minute=0, second=0, microsecond=0)
        return noon + timedelta(seconds=self.seconds_past_noon)


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    sys.path[:] = json.loads(sys.stdin.readline())
    modules: dict[str, Any] = sys.modules
    modules["torch"] = None  # transformers would take seconds to import it
    from transformers.utils import chat_template_utils as templates

    while True:
        faulthandler.dump_traceback_later(_IDLE_SECONDS, exit=True)
        if not (line := sys.stdin.readline()):
            return
        faulthandler.dump_traceback_later(_IDLE_SECONDS, exit=True)
        began = time.process_time()
        request = json.loads(line)
        templates.datetime = _Clock(request.pop("clock"))  # which `strftime_now` asks
        answer = _answer(templates.render_jinja_template, **request)
        print(json.dumps({**answer, "seconds": time.process_time() - began}), file=answers)
        answers.flush()


def _answer(
    render: Callable[..., Any],
    arguments: dict[str, Any],
    seconds: float,
    memory: int,
    size: int,
) -> dict[str, str]:
    _limit_memory(memory)
    _limit_time(seconds)
    try:
        text = str(render(**arguments)[0][0])
    except MemoryError:
        return {"limit": "memory"}
    except Exception as error:  # a template may raise anything
        return {"error": f"{type(error).__name__}: {error}"[:500]}
    finally:
        _limit_time(0)
    return {"text": text} if len(text) <= size else {"limit": "size"}


def _limit_time(seconds: float) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, signal.SIG_DFL)  # which ends the process
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _limit_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):  # there is no /proc, or a lower limit holds already
            used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
            highest = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (used + more, highest))


if __name__ == "__main__":
    main()
