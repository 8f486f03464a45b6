"""The calls that each parser invents and loses: `python -m benchmarks.meant`.

The hosts' parsers read whole outputs, in the formats for which they have one. Exits 1 if callsift,
given the format's name, invents or loses a call.
"""

import json
import logging
import signal
from collections import defaultdict
from functools import cache
from itertools import cycle, islice
from random import Random

from tqdm import tqdm

from benchmarks import peers
from benchmarks.workloads import Format
from tests import meant, real_prose
from tests.samples import FORMATS, NOT_IN_ANY
from tests.support import calls_of, load

FILE_FORMATS = ("hermes", "llama3_json", "pythonic", "qwen3_coder")  # they take turns
READMES = 200  # outputs for each format
SECONDS_CAP = 10  # for a host, whose patterns stall on some files


@cache
def _format(name: str) -> Format:
    """With a token for each of its tags, which the hosts' parsers look up."""
    tags = (marker for marker in load(name).markers if marker[0] in "<[" and marker[-1] in ">]")
    return Format(name, " ".join(tag for tag in tags if len(tag.split()) == 1))


def named(sample) -> list:
    return calls_of(sample.parse())


def unnamed(sample) -> list:
    return calls_of(sample.parse("any"))


def vllm(sample) -> list:
    parser_class, shared = peers.vllm_setup(_format(sample.format), False)
    request = peers.vllm_request(sample.tools)
    switches = {"thinking": False, "enable_thinking": False}
    parser = parser_class(shared, request.tools, chat_template_kwargs=switches)
    _, _, calls = parser.parse(sample.text, request, enable_auto_tools=True)
    return [(call.name, json.loads(call.arguments)) for call in calls or ()]


def sglang(sample) -> list:
    _, calls = peers.sglang_calls(_format(sample.format), sample.tools).parse_non_stream(
        sample.text
    )
    return [(call.name, json.loads(call.parameters)) for call in calls]


CONTENDERS = {"callsift": named, "`any`": unnamed, "vLLM": vllm, "SGLang": sglang}


def outcome(contender, sample) -> list | None:
    if contender in (named, unnamed):
        return contender(sample)
    signal.alarm(SECONDS_CAP)
    try:
        return contender(sample)
    except Exception:
        return None  # a host that raises or stalls gives no call
    finally:
        signal.alarm(0)


def print_delays(joined) -> None:
    """A call without a marker is left out, as it always waits after prose."""
    marked = [one for one in joined if one.sample.calls and meant.has_marker(one.sample.format)]
    for where, is_in_a_block in (("outside", False), ("inside", True)):
        samples = [one.sample for one in marked if one.is_in_a_block == is_in_a_block]
        delayed = sum(map(real_prose.is_delayed, samples))
        print(f"Delayed to the end, {where} Markdown's blocks: {delayed:,} of {len(samples):,}")


def _give_up(*_) -> None:
    raise TimeoutError


def main() -> int:
    signal.signal(signal.SIGALRM, _give_up)
    logging.disable(logging.CRITICAL)
    files = [*map(meant.source_file, meant.source_paths()), *meant.readmes()]
    joined = [
        one for name in FORMATS for one in islice(real_prose.joined(name, Random(name)), READMES)
    ]
    mentions = [one for name in FORMATS for one in meant.mentions(name)]
    kinds = {
        "Invented: quoted": [one for name in FORMATS for one in meant.quoted(name)],
        "Invented: in a sentence": [one for name in FORMATS for one in meant.in_sentences(name)],
        "Invented: files": [
            one._replace(format=name) for one, name in zip(files, cycle(FILE_FORMATS))
        ],
        "Invented: in a README's code": [one for one, _ in joined if not one.calls],
        "Lost: after our prose": [one for name in FORMATS for one in meant.after_prose(name)],
        "Lost: after a README": [one for one, _ in joined if one.calls],
        "Lost: after a mention of a marker": [one for one in mentions if one.calls],
    }
    # A host counts only in the formats whose plain call it reads here.
    plain = [meant.plain(name) for name in FORMATS]
    readable = {
        title: {one.format for one in plain if outcome(contender, one) == one.calls}
        for title, contender in CONTENDERS.items()
    }
    readable["`any`"] -= set(NOT_IN_ANY)
    print("| Calls |", " | ".join(CONTENDERS), "|\n|---|" + "--:|" * len(CONTENDERS))
    print("| Formats read |", " | ".join(str(len(names)) for names in readable.values()), "|")
    wrong = defaultdict(list)
    for kind, samples in kinds.items():
        cells = []
        for title, contender in CONTENDERS.items():
            tried = [one for one in samples if one.format in readable[title]]
            failed = [
                one
                for one in tqdm(tried, leave=False, disable=None)
                if (outcome(contender, one) or []) != one.calls
            ]
            wrong[title] += failed
            cells.append(f"{len(failed):,} of {len(tried):,}")
        print(f"| {kind} |", " | ".join(cells), "|", flush=True)
    print_delays(joined)
    for title in ("callsift", "`any`"):
        for sample in wrong[title]:
            print(f"{title} is wrong on {sample.format}: {sample.label}")
    return bool(wrong["callsift"])


if __name__ == "__main__":
    raise SystemExit(main())
