"""What the adapter costs inside vLLM, beside vLLM's own parsers: `make bench-hosts`."""

import gc
import tempfile
from dataclasses import replace
from functools import partial
from time import process_time

from benchmarks import peers
from benchmarks.workloads import FORMATS, TOOLS, tokenizer, workload

REASONING = [format for format in FORMATS if format.reasoning]
LENGTHS = (10, 100, 1_000, 10_000)  # tokens of reasoning, before a small call
_ROUNDS = 5
_JSON = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
CONSTRAINTS = {
    "response_format": {"response_format": _JSON, "tool_choice": "none"},
    "required": {"tool_choice": "required"},
}


def best(*preparers):
    """Return each side's least CPU seconds. A preparer returns the function that is timed."""
    times = [[] for _ in preparers]
    for _ in range(_ROUNDS):
        for prepare, taken in zip(preparers, times, strict=True):
            if sum(taken) < 3:
                run = prepare()
                gc.collect()
                began = process_time()
                run()
                taken.append(process_time() - began)
    return [min(taken) for taken in times]


def reasoning_of(format, length):
    """The reasoning workload, with its prose cut or repeated to `length` tokens."""
    work = workload(format, "reasoning")
    prose = len(tokenizer(format).encode(work.reasoning, add_special_tokens=False))

    def resized(tokens):
        return (tokens[:prose] * (length // prose + 1))[:length] + tokens[prose:]

    return replace(work, ids=resized(work.ids), texts=resized(work.texts))


def with_running_usage(work, prefix):
    """Parse and count after every token, as vLLM does under `continuous_usage_stats`."""
    parser_class, shared = peers.vllm_setup(work.format, True, prefix)
    request, prompt = peers.vllm_request(TOOLS), shared.encode(work.prompt)
    switches = {"thinking": True, "enable_thinking": True}
    copies = -(-1000 // len(work.ids))
    parsers = [
        parser_class(shared, request.tools, chat_template_kwargs=switches) for _ in range(copies)
    ]

    def run():
        for parser in parsers:
            so_far = []
            for text, token_id in zip(work.texts, work.ids, strict=True):
                so_far.append(token_id)
                is_last = len(so_far) == len(work.ids)
                parser.parse_delta(text, [token_id], request, prompt, finished=is_last)
                parser.count_reasoning_tokens(so_far)

    return run


def scheduler_steps(engine, ids):
    request = engine.schedule()

    def run():
        assert all(engine.step(request, token_id) for token_id in ids)

    return run


def scheduler_costs(format):
    """Microseconds for each step inside reasoning, under each constraint: ours, and vLLM's."""
    from tests.hosts.support import Script
    from tests.hosts.vllm_server import running

    names, work = (format.name, format.reasoning), workload(format, "reasoning")
    switches = {"chat_template_kwargs": {"thinking": True, "enable_thinking": True}}
    with (
        tempfile.TemporaryDirectory() as folder,
        running(f"{folder}/a", *names) as ours,
        running(f"{folder}/b", *names, names) as theirs,
    ):
        ids = ours.engine.tokenizer.encode(work.reasoning, add_special_tokens=False)[:1000]
        for options in CONSTRAINTS.values():
            sides = []
            for server in (ours, theirs):
                script = Script(".")
                server.ask(script, False, format.opener, TOOLS, extra_body=switches, **options)
                if script.requests[0][0].structured_outputs:
                    sides.append(partial(scheduler_steps, server.engine, ids))
            yield [seconds / len(ids) * 1e6 for seconds in best(*sides)]


def cell(ours, theirs=None):
    return f"{ours:.1f} ({'no grammar' if theirs is None else format(theirs, '.1f')})"


def main():
    print("| Format |", " | ".join(f"{n:,}" for n in LENGTHS), "|", " | ".join(CONSTRAINTS), "|")
    print("|---|" + "--:|" * (len(LENGTHS) + len(CONSTRAINTS)))
    for format in REASONING:
        cells = []
        for work in (reasoning_of(format, length) for length in LENGTHS):
            sides = [partial(with_running_usage, work, prefix) for prefix in ("callsift_", "")]
            tokens = len(work.ids) * -(-1000 // len(work.ids))
            cells.append([seconds / tokens * 1e6 for seconds in best(*sides)])
        cells += scheduler_costs(format)
        row = " | ".join(cell(*costs) for costs in cells)
        print(f"| `{format.name}` | {row} |", flush=True)


if __name__ == "__main__":
    main()
