"""Repairing a whole reply. A large one gets a process of its own, which runs this module.

A thread would not do: decoding 64 MB is one call into C, during which no other thread runs.
"""

import errno
import json
import logging
import pickle
import sys
from collections import Counter
from contextlib import suppress

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from callsift.servers._proxy.errors import ProxyError, out_of_files
from callsift.servers._proxy.framing import json_object
from callsift.servers._proxy.repairer import ProxySettings, ReportingRepairer
from callsift.servers._reporting.metrics import count_call, count_problem
from callsift.servers._reporting.reporter import label_of
from callsift.servers._reporting.settings import LOG_FORMAT
from callsift.servers._wires.decoded import Wire

_SIZE = 8  # bytes, in which the length of what comes next is sent


def repaired_body(repairer: ReportingRepairer, body: bytes) -> bytes:
    repaired = repairer.completion(given := json_object(body, is_alone=True))
    return body if repaired is given else json.dumps(repaired).encode()


async def repaired_apart(
    settings: ProxySettings, wire: type[Wire], request: bytes, blocks: list[bytes]
) -> list[bytes]:
    """Return the repaired body in blocks, as it is given, so that nothing large is ever copied."""
    head = pickle.dumps((settings, wire, request))
    try:
        process = await anyio.open_process([sys.executable, "-P", "-m", __name__], stderr=None)
    except OSError as refusal:
        raise out_of_files() if refusal.errno == errno.EMFILE else _crash() from None
    try:
        assert process.stdin and process.stdout
        for block in (len(head).to_bytes(_SIZE), head, *blocks):
            await process.stdin.send(block)
        await process.stdin.aclose()
        output = BufferedByteReceiveStream(process.stdout)
        size = int.from_bytes(await output.receive_exactly(_SIZE))
        error, calls, codes = pickle.loads(await output.receive_exactly(size))
        repaired = [block async for block in output]
        if await process.wait():
            raise _crash()
    except (anyio.BrokenResourceError, anyio.IncompleteRead):
        raise _crash() from None
    finally:
        with anyio.CancelScope(shield=True), suppress(ProcessLookupError):
            if process.returncode is None:
                process.kill()
            await process.aclose()
    if error:
        raise error
    count_call(label := label_of(settings.parser), calls)
    for code, count in codes.items():
        count_problem(label, code, count)
    return repaired


def _crash() -> ProxyError:
    return ProxyError(500, "repair_failed", "the process that repairs a large reply has failed")


def _main() -> None:
    logging.basicConfig(format=LOG_FORMAT)
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    settings, wire, request = pickle.loads(source.read(int.from_bytes(source.read(_SIZE))))
    repairer, body, error = ReportingRepairer(settings, wire, json_object(request)), b"", None
    try:
        body = repaired_body(repairer, source.read())
    except ProxyError as raised:
        error = raised
    calls = sum(reporter.calls for reporter in repairer.reporters)
    head = pickle.dumps((error, calls, Counter(problem.code for problem in repairer.problems)))
    sink.writelines((len(head).to_bytes(_SIZE), head, body))


if __name__ == "__main__":
    _main()
