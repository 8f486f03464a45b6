"""What a trace and token ids cost, and 20,000 rollouts through `datasets.map`."""

import os
import tempfile
from functools import partial
from random import Random
from statistics import median
from time import perf_counter, process_time

import callsift
from benchmarks.workloads import FORMATS, TOOLS, Format, cut, prose, tokenizer, workload
from tests.support import written

ROLLOUTS = 20_000
KINDS = ("small call", "prose", "reasoning", "10 KB", "array")


def load(format: Format) -> callsift.Parser:
    vocab = callsift.Vocab.from_tokenizer(tokenizer(format))
    return callsift.load(format.name, format.reasoning, vocab=vocab)


def best(*runs) -> list[float]:
    """Return each one's least CPU time, in rounds that take turns."""
    times = [[] for _ in runs]
    for _ in range(7):
        for run, own in zip(runs, times, strict=True):
            count, began = 0, process_time()
            while (spent := process_time() - began) < 0.01 or not count:
                for _ in range(5):
                    run()
                count += 5
            own.append(spent / count)
    return [min(own) for own in times]


def rollout(format: Format, random: Random) -> dict:
    """Some 250 tokens of reasoning or prose, then a call. One call in ten is cut off."""
    start = random.randrange(4000)
    text = prose(9000)[start : start + 1000].strip() + (format.closer if format.reasoning else "\n")
    arguments = {"city": "Buenos Aires", "units": "metric", "days": random.randrange(9)}
    ids = cut(format, text + written(format.name, "get_forecast", arguments))["ids"]
    is_cut = random.random() < 0.1
    return {"ids": ids[:-4] if is_cut else [*ids, tokenizer(format).eos_token_id]}


def stream_of(parser, texts, request):
    stream = parser.stream(**request)
    for text in texts:
        stream.feed(text)
    stream.finish()


def costs(format: Format, kind: str) -> tuple[float, float, float] | None:
    parser = load(format)
    if kind == "rollout":
        ids = rollout(format, Random(0))["ids"][:-1]
        texts, prompt = cut(format, parser.spell(ids))["texts"], "assistant\n" + format.opener
    elif work := workload(format, kind):
        ids, texts, prompt = work.ids, work.texts, work.prompt
    else:
        return None
    text, request = "".join(texts), {"tools": TOOLS, "prompt": prompt}
    ids = [*ids, tokenizer(format).eos_token_id]
    stream, trace, with_ids, from_text, from_ids = best(
        lambda: stream_of(parser, texts, request),
        lambda: parser.trace(text, **request),
        lambda: parser.trace(token_ids=ids, **request),
        lambda: parser.parse(text, **request),
        lambda: parser.parse(token_ids=ids, **request),
    )
    return trace / stream, with_ids / stream, from_ids / from_text


def judge(parser, row):
    trace = parser.trace(token_ids=row["ids"], tools=TOOLS, thinking=True)
    return {"is_exact": trace.is_exact}


def through_datasets() -> None:
    import datasets

    datasets.disable_progress_bars()
    format, random = FORMATS[0], Random(0)
    rows = [rollout(format, random) for _ in range(ROLLOUTS)]
    print(f"{ROLLOUTS:,} rollouts of {median(len(row['ids']) for row in rows):.0f} tokens")
    with tempfile.TemporaryDirectory() as folder:
        datasets.Dataset.from_list(rows).save_to_disk(f"{folder}/all")
        rollouts, most = datasets.load_from_disk(f"{folder}/all"), max(os.cpu_count() or 2, 2)
        for label, processes, cached in (
            ("one process", None, False),
            (f"{most} processes", most, False),
            ("again, from the cache", most, True),
        ):
            if not cached:
                rollouts.cleanup_cache_files()
            began = perf_counter()
            judged = rollouts.map(partial(judge, load(format)), num_proc=processes)
            seconds = perf_counter() - began
            print(f"  {label}: {seconds:.1f} s, {sum(judged['is_exact']):,} exact")


if __name__ == "__main__":
    print("median and worst of the formats: trace / stream, with ids, parse from ids / from text")
    for kind in ("rollout", *KINDS):
        columns = zip(*filter(None, (costs(format, kind) for format in FORMATS)), strict=True)
        print(f"{kind:>12}", *(f"{median(one):6.2f} {max(one):5.2f}" for one in columns))
    through_datasets()
