"""Helpers that several test modules share."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest

import callsift
from callsift import Message
from callsift._write.compose import compose
from callsift._write.reply import CallToWrite, MessageToWrite
from callsift.registry._discovery import catalog
from callsift.testing import load_cases

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GRANITE = "ibm-granite/granite-4.0-350m"

ONE_OF_EACH = (
    *("hermes", "llama3_json", "functiongemma", "qwen3_coder", "glm47", "deepseek_v32", "kimi_k2"),
    *("gemma4", "pythonic", "openai", "minimax_m3"),
)
"""A format for each grammar, and for each way in which one is used."""
# In a channel format, the prompt begins the first message and a stop token ends the last.
_AROUND_A_MESSAGE = {
    **dict.fromkeys(("openai", "beam"), ("<|start|>assistant", "<|call|>")),
    **dict.fromkeys(("muse", "musespark"), ("<|start|>assistant", "<|eom|>")),
    "inkling": ("<|message_model|>", ""),
    "functionary_v32": (">>>", ""),
    "solar_open": ("<|begin|>assistant", "<|calls|>"),
}

load = cache(callsift.load)


@cache
def all_cases():
    return load_cases(FIXTURES)


def built_in(kind):
    """The built-in parser classes, one for each format."""
    return [e.parser for e in catalog().entries if e.owner == "callsift" and e.kind == kind]


def markers_of(parser):
    return sorted(parser._layout.declared_markers)


def written(parser_name, name, arguments):
    """One call as a format writes it, even if it is past a limit or cannot be read back."""
    parser = load(parser_name)
    forms, reply = parser._writer.forms, MessageToWrite(calls=(CallToWrite(name, arguments),))
    start, end = _AROUND_A_MESSAGE.get(parser_name, ("", ""))
    if parser_name == "kimi_k3":  # only the calls, without the elements that end its turn
        forms = forms._replace(style=callsift.Form())
    return start + compose(parser._layout, *forms[:2], reply, None).strip("\n") + end


def tool(name, /, **properties):
    """A tool in the chat shape. A property is a schema, or the name of a type."""
    schemas = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    parameters = {"type": "object", "properties": schemas}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def calls_of(message):
    return [(call.name, json.loads(call.arguments)) for call in message.tool_calls]


def codes_of(message):
    return [problem.code for problem in message.problems]


def streamed(parser, chunks, finish="stop", **request):
    stream = parser.stream(**request)
    events = [event for chunk in chunks for event in stream.feed(chunk)]
    return Message.from_events(events + stream.finish(finish))


def random_chunks(text, random, longest=8):
    start = 0
    while start < len(text):
        end = start + random.randint(1, longest)
        yield text[start:end]
        start = end


def templates_folder():
    """The official chat templates, which are not part of the project."""
    if not (folder := os.environ.get("CALLSIFT_TEMPLATES")):
        pytest.skip("set CALLSIFT_TEMPLATES to a folder of chat templates")
    return Path(folder)


def run(*command, expect=0, env=None, **options):
    """Run a command, finding this environment's scripts first, and check its exit status."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **(env or {})}
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=env, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
