"""Tokens per CPU second of vLLM's whole API server, with our parsers and with its own.

This is the figure that an operator sees: HTTP, the chat template, detokenizing, parsing and the
streamed JSON, all in one process. The model is scripted, so it costs nothing. `make bench-server`.
"""

import http.client
import json
import logging
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean, median
from time import process_time, thread_time

from benchmarks import peers  # noqa: F401  (it switches vLLM's usage reports and logs off)
from benchmarks.timing import join, pieces_of
from benchmarks.workloads import FORMATS, TOOLS, tokenizer, workload
from tests.hosts.support import ECHO_TEMPLATE, Script, stand_in_model
from tests.hosts.vllm_server import vllm_server

KINDS = ("prose", "small call", "10 KB", "100 rows")
_ROUNDS = 41
_TOKENS_PER_ROUND = 250
_SLOW_SECONDS = 6  # a cell that has taken this long gets no more rounds
_BODY = json.dumps(
    {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": TOOLS, "stream": True}
)


def ask(server, work, requests: int) -> float:
    """Return the server's CPU seconds for each token. The last reply is checked."""
    url, engine = server
    engine.script, headers = Script(ids=work.ids), {"Content-Type": "application/json"}
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        began = process_time() - thread_time()  # this thread is the client
        for _ in range(requests):
            connection.request("POST", "/v1/chat/completions", _BODY, headers)
            reply = connection.getresponse().read()
        seconds = process_time() - thread_time() - began
    if not work.is_answered_by(*join(_pieces(reply))):
        raise SystemExit(f"a wrong reply in {work.format.name}: {reply[-500:]}")
    return seconds / requests / len(work.ids)


def _pieces(reply: bytes):
    for line in reply.splitlines():
        if line.startswith(b"data: {"):
            yield from pieces_of(json.loads(line[6:]))


def ratio(ours, stock, work) -> float:
    """Return the median of rounds in which the two take turns."""
    ratios, began = [], process_time()
    requests = -(-_TOKENS_PER_ROUND // len(work.ids))
    while len(ratios) < 3 or (len(ratios) < _ROUNDS and process_time() < began + _SLOW_SECONDS):
        own, other = (ask(server, work, requests) for server in (ours, stock))
        ratios.append(other / own)
    return median(ratios)


def main() -> None:
    logging.disable(logging.CRITICAL)
    print("| Format |", " | ".join(KINDS), "|")
    print("|---|" + "--:|" * len(KINDS))
    rows = []
    for format in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            stand_in_model(folder, format.name, None)
            tokenizer(format).save_pretrained(folder)  # the one that cut the workloads
            (Path(folder) / "chat_template.jinja").write_text(ECHO_TEMPLATE)
            with (
                vllm_server(folder, f"callsift_{format.name}", None) as ours,
                vllm_server(folder, format.name, None) as stock,
            ):
                rows.append([ratio(ours, stock, workload(format, kind)) for kind in KINDS])
        shown = (f"{cell:.2f}" for cell in rows[-1])
        print(f"| `{format.name}` |", " | ".join(shown), "|", flush=True)
    means = (f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
    print("| Geometric mean |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
