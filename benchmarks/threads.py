"""The shared-tokenizer race, and the same load on callsift: `python -m benchmarks.threads`."""

import gc
import sys
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import tokenizers
from tokenizers.decoders import DecodeStream

import callsift
from benchmarks.speed import best
from benchmarks.timing import Driver, assemble_events
from benchmarks.workloads import FORMATS, TOOLS, tokenizer, workload

THREADS, REQUESTS = 32, 100_000
HERMES = FORMATS[0]
PROMPT = "Please tell me what the weather will be like in Buenos Aires over the next five days."
MARKER = "call the function now"


def load_test(request) -> Counter:
    def outcome(number: int) -> str:
        try:
            return "right" if request(number) else "wrong"
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def share(thread: int) -> Counter:
        return Counter(map(outcome, range(thread, REQUESTS, THREADS)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(THREADS) as threads:
            return sum(threads.map(share, range(THREADS)), Counter())
    finally:
        sys.setswitchinterval(interval)


def race() -> None:
    """Each request truncates its prompt, as a server does, and then has its output parsed."""
    shared, work = tokenizer(HERMES), workload(HERMES, "small call")
    prompt_ids, marker_ids = shared.encode(PROMPT), shared.encode(MARKER)
    parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(shared))
    pool = callsift.TokenizerPool(lambda: shared, size=4)

    def with_a_parser_that_encodes(number: int) -> bool:
        prompt = shared.encode(PROMPT, truncation=True, max_length=2)
        return (prompt, shared.encode(MARKER)) == (prompt_ids[:2], marker_ids)

    def with_callsift(number: int) -> bool:
        with pool.lease() as own:
            prompt = own.encode(PROMPT, truncation=True, max_length=2)
        stream = parser.stream(tools=TOOLS)
        events = [*(stream.feed_ids([token]) for token in work.ids), stream.finish()]
        return prompt == prompt_ids[:2] and work.is_answered_by(*assemble_events(events))

    for request in (with_a_parser_that_encodes, with_callsift):
        print(f"{request.__name__.replace('_', ' ')}: {dict(load_test(request))}")


def abandoned_streams() -> None:
    parser, text = callsift.load("hermes"), "".join(workload(HERMES, "small call").texts[:20])
    parser.parse(text, tools=TOOLS)
    gc.disable()  # dropping the last reference must be enough
    tracemalloc.start()
    for count in range(1, REQUESTS + 1):
        parser.stream(tools=TOOLS).feed(text)
        if count in (1000, REQUESTS):
            held, _ = tracemalloc.get_traced_memory()
            print(f"held after {count:,} abandoned streams: {held} bytes")
    tracemalloc.stop()
    gc.enable()


def detokenizing() -> None:
    backend = tokenizer(HERMES).backend_tokenizer
    parser = callsift.load("hermes", vocab=callsift.Vocab.from_tokenizer(backend))

    def feed_ids(work) -> Driver:
        stream = parser.stream(tools=TOOLS)
        return Driver(stream.feed_ids, [[i] for i in work.ids], stream.finish, assemble_events)

    def decode_then_feed(work) -> Driver:
        stream, step = parser.stream(tools=TOOLS), DecodeStream(skip_special_tokens=False).step
        feed = stream.feed
        return Driver(
            lambda i: feed(step(backend, i) or ""), work.ids, stream.finish, assemble_events
        )

    for kind in ("prose", "10 KB"):
        own, other = best(
            *((contender, workload(HERMES, kind)) for contender in (feed_ids, decode_then_feed))
        )
        print(f"{kind}, us a token: feed_ids {own:.2f}, DecodeStream and feed {other:.2f}")


if __name__ == "__main__":
    print(f"tokenizers {tokenizers.__version__}, {THREADS} threads, {REQUESTS:,} requests")
    detokenizing()
    abandoned_streams()
    race()
