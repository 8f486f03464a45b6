"""Keeping the outputs that had a problem, as lines that `callsift parse --jsonl` replays."""

import json
import os
import stat
from contextlib import suppress

from callsift import Event, Parser, Request
from callsift.servers._reporting.given import as_records
from callsift.servers._reporting.settings import capture_bytes, capture_path, schemas, warn_once

CAPTURE_VERSION = 2


def capture(
    parser: Parser,
    request: Request,
    request_id: str | None,
    text: str,
    reason: str,
    codes: list[str],
    given: list[Event],
) -> None:
    """Append one output to the operator's file. Whatever goes wrong, the request goes on.

    `given` is all that a back end gave, if the output is one that was repaired.
    """
    tool, style = parser.tool_format, parser.reasoning_style
    record: dict[str, object] = {
        "version": CAPTURE_VERSION,
        "id": request_id,
        "parser": tool and tool.name,
        "reasoning": style and style.name,
        "problems": codes,
        "text": text,
        "finish_reason": reason,
        "prompt_tail": request.prompt and _shortest_tail(parser, request.prompt),
        "thinking": request.thinking,
        "tool_choice": _choice_of(request) if parser.reads_calls else "none",
        "parallel_tool_calls": not request.is_single,
        "schemas": schemas(),
        "tools": request.toolset.as_json(),
    }
    if given:
        record["back_end"] = list(as_records(given))
    if request.stored:
        record["stored"] = request.stored
    if request.has_answer_format:  # that there is one is all that bears on the reading
        record["response_format"] = {"type": "json_object"}
    try:
        _append(capture_path(), json.dumps(record, default=str).encode() + b"\n")
    except (OSError, ValueError, RecursionError, ImportError) as error:
        warn_once(f"callsift cannot write to CALLSIFT_CAPTURE: {error}")


def _choice_of(request: Request) -> object:
    if request.allowed is None:
        return "required" if request.mode == "required" else "auto"
    if request.allowed:
        return {"type": "allowed_tools", "mode": request.mode, "tools": request.allowed}
    return "none"


def _shortest_tail(parser: Parser, prompt: str) -> str:
    """Keep no more of the conversation than shows how the output begins."""

    def state(tail: str) -> tuple[bool, bool]:
        stream = parser.stream(prompt=tail)
        return stream.in_reasoning, stream.reasoning_ended

    tails = (prompt[-size:] for size in (32, 256, len(prompt)))
    return next(tail for tail in tails if state(tail) == state(prompt))


def _append(path: str, line: bytes) -> None:
    import fcntl  # which Windows lacks, where the proxy can run

    # Neither follow a link that someone else has put there, nor wait for a pipe's reader.
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
    file = os.open(path, flags, 0o600)
    try:
        fcntl.flock(file, fcntl.LOCK_EX)  # a host may have several processes
        status = os.fstat(file)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is not an ordinary file")
        if status.st_size + len(line) > capture_bytes():
            raise OSError(f"{path} is full; remove it, or raise CALLSIFT_CAPTURE_BYTES")
        os.fchmod(file, 0o600)
        try:
            while line:
                line = line[os.write(file, line) :]
        except OSError:
            with suppress(OSError):  # half a line would spoil the next
                os.ftruncate(file, status.st_size)
            raise
    finally:
        os.close(file)
