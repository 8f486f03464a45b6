"""Decoding grammars beside the hosts': `python -m benchmarks.grammars`."""

import argparse
import json
from contextlib import suppress
from functools import partial
from random import Random
from time import process_time

import jsonschema
import xgrammar
from fastapi.openapi.models import OpenAPI
from tqdm import tqdm
from transformers import AutoTokenizer
from xgrammar.builtin_structural_tag import get_model_structural_tag

import callsift
from benchmarks import peers
from benchmarks.workloads import FORMATS
from callsift import Parser
from callsift.testing import _sample_tools
from callsift.testing._grammars import examine
from callsift.testing._round_trips import markers_of
from callsift.testing._walks import Walker
from tests.samples import FORMATS as EVERY_FORMAT
from tests.support import SMOL, load
from tests.writing.test_round_trips import STYLES, message

TOOLS = [{"type": "function", "function": {**t, "strict": True}} for t in _sample_tools.TOOLS]
SCHEMAS = {tool["name"]: tool["parameters"] for tool in _sample_tools.TOOLS}
TURNS = [[call] for call in _sample_tools.CALLS] + [list(dict(_sample_tools.CALLS).items())]
BUILT_IN = {
    "hermes": "qwen_3",
    "llama3_json": "llama",
    "qwen3_coder": "qwen_3_coder",
    "glm47": "glm_4_7",
    "deepseek_v32": "deepseek_v3_2",
    "kimi_k2": "kimi",
    "gemma4": "gemma_4",
    "openai": "harmony",
}


def ours(format):
    parser = load(format.name)

    def read(text):
        parsed = parser.parse(text, tools=TOOLS)
        return [] if parsed.problems else [(c.name, c.arguments) for c in parsed.tool_calls]

    return parser.structural_tag(TOOLS, "required"), read


def vllm(format):
    parser_class, shared = peers.vllm_setup(format, False)
    request = peers.vllm_request(TOOLS)
    request.tool_choice = "required"

    def half():
        return parser_class.tool_parser_cls(shared, request.tools)

    def read(text):
        calls = half().extract_tool_calls(text, request).tool_calls
        return [(call.function.name, call.function.arguments) for call in calls]

    tag = half().get_structural_tag(request)
    return tag and tag.model_dump(), read


def sglang(format):
    def read(text):
        return [
            (c.name, c.parameters)
            for c in peers.sglang_calls(format, TOOLS).parse_non_stream(text)[1]
        ]

    kind, tag = peers.sglang_calls(format, TOOLS).get_structure_constraint("required")
    if kind == "full_assistant_ebnf":
        return {"type": "structural_tag", "format": {"type": "grammar", "grammar": tag}}, read
    return (tag.model_dump(by_alias=True) if kind == "structural_tag" else None), read


def is_valid(read, text) -> bool:
    with suppress(Exception):  # a parser that raises has given no call
        calls = read(text)
        for name, arguments in calls:
            jsonschema.validate(json.loads(arguments), SCHEMAS[name])
        return bool(calls)
    return False


def agreement(side, format, walks: int) -> str:
    """The share of walks that give valid calls, and how many written turns the grammar accepts."""
    parser = load(format.name)
    try:
        tag, read = side(format)
        if tag is None:
            return "none"
        if "structures" in tag:  # SGLang's older shape
            items = [xgrammar.StructuralTagItem(**one) for one in tag["structures"]]
            whole = xgrammar.StructuralTag.from_legacy_structural_tag(items, tag["triggers"])
            whole.format.at_least_one = tag.get("at_least_one", False)
            tag = whole.model_dump()
        walker, random = Walker(tag, markers_of(parser), is_harsh=False), Random(0)
    except peers.Unsupported:
        return "none"
    texts = [text for _ in range(walks) if (text := walker.walk(random)) is not None]
    share = sum(is_valid(read, text) for text in texts) / len(texts)
    accepted = sum(walker.accepts(parser.write(message(*turn))) for turn in TURNS)
    return f"{share:.1%}, {accepted} of {len(TURNS)}"


def many_tools(count: int) -> list[dict]:
    """Tools with three to six arguments, whose keys differ from tool to tool."""
    kinds = [
        *({"type": "string"}, {"type": "integer", "minimum": 0}, {"type": "boolean"}),
        *(
            {"enum": ["low", "high"]},
            {"type": "array", "items": {"type": "string"}},
            {"type": "number"},
        ),
    ]
    tools = []
    for n in range(count):
        properties = {f"field_{n}_{k}": dict(kinds[(n + k) % 6]) for k in range(3 + n % 4)}
        schema = {"type": "object", "properties": properties, "required": list(properties)[:2]}
        tools.append(
            {
                "type": "function",
                "function": {"name": f"tool_{n}", "strict": True, "parameters": schema},
            }
        )
    return tools


def milliseconds(run) -> float:
    times = []
    for _ in range(3):
        began = process_time()
        run()
        times.append(process_time() - began)
    return min(times) * 1000


def compiler(vocabulary):
    return xgrammar.GrammarCompiler(vocabulary, max_threads=1, cache_enabled=False)


def building(name: str, tools: list[dict]) -> float:
    """With parsers that have built another grammar, but not this one."""
    parsers = [callsift.load(name) for _ in range(3)]
    for parser in parsers:
        parser.structural_tag(["f"], "required")
    return milliseconds(lambda: parsers.pop().structural_tag(tools))


def nested(count: int) -> dict:
    def part(number: int) -> dict:
        kinds = ("string", "integer", "boolean", "number") * 2
        keys = {f"field_{number}_{k}": {"type": kind} for k, kind in enumerate(kinds)}
        return {"type": "object", "properties": keys, "required": list(keys)[:1]}

    return {"type": "object", "properties": {f"part_{n}": part(n) for n in range(count)}}


def large(schema: dict, vocabulary) -> list[str]:
    """Return the worst of the formats' times to build and to compile, and xgrammar's own."""
    tools = [{"name": "f", "strict": True, "parameters": schema}]
    tags = [json.dumps(load(name).structural_tag(tools, "required")) for name in BUILT_IN]
    times = (
        max(building(name, tools) for name in BUILT_IN),
        max(milliseconds(partial(compiler(vocabulary).compile_structural_tag, t)) for t in tags),
        milliseconds(lambda: compiler(vocabulary).compile_json_schema(json.dumps(schema))),
    )
    return [f"{one:,.0f}" for one in times]


def speed(name: str, vocabulary, tools: list[dict]) -> list[str]:
    def compiling(tag: str) -> float:
        return milliseconds(lambda: compiler(vocabulary).compile_structural_tag(tag))

    cells = [f"{building(name, tools):.0f}"]
    for choice in ("required", "auto"):
        built_in = get_model_structural_tag(BUILT_IN[name], tools, choice, reasoning=False)
        own = json.dumps(load(name).structural_tag(tools, choice))
        cells.append(f"{compiling(own):.0f}; {compiling(built_in.model_dump_json()):.0f}")
    return cells


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--walks", type=int, default=300, help="for each cell and each format")
    walks = arguments.parse_args().walks
    print("| Format | callsift | vLLM | SGLang |\n|---|--:|--:|--:|")
    for format in FORMATS:
        cells = [agreement(side, format, walks) for side in (ours, vllm, sglang)]
        print(f"| {format.name} | {' | '.join(cells)} |", flush=True)
    print("\n| Format | Build | Compile, `required` | Compile, `auto` |\n|---|--:|--:|--:|")
    vocabulary = xgrammar.TokenizerInfo.from_huggingface(AutoTokenizer.from_pretrained(SMOL))
    for name in BUILT_IN:
        print(f"| {name} | {' | '.join(speed(name, vocabulary, many_tools(100)))} |", flush=True)
    print("\n| Schema | Build | Compile | xgrammar's own JSON |\n|---|--:|--:|--:|")
    schemas = {"60": nested(60), "100": nested(100), "OpenAPI": OpenAPI.model_json_schema()}
    for label, schema in schemas.items():
        print(f"| {label} | {' | '.join(large(schema, vocabulary))} |", flush=True)
    for build, is_harsh in (
        (Parser.structural_tag, False),
        (Parser.gbnf, False),
        (Parser.structural_tag, True),
    ):
        found = {
            name: examine(
                load(name, STYLES.get(name)), None, (), walks, 0, is_harsh=is_harsh, build=build
            )
            for name in tqdm(EVERY_FORMAT, disable=None)
        }
        total, unsound = (
            sum(f.walks for f in found.values()),
            {n: len(f.unsound) for n, f in found.items()},
        )
        worst = max(unsound, key=unsound.get)
        print(
            f"\n{'Harsh' if is_harsh else 'Ordinary'} walks through {build.__name__}: "
            f"{sum(unsound.values())} of {total} unsound, at most {unsound[worst]} in {worst}; "
            f"{sum(len(f.incomplete) for f in found.values())} written turns refused"
        )


if __name__ == "__main__":
    main()
