"""Outputs cut at real token boundaries: SmolLM2's vocabulary, plus each format's control tokens."""

import inspect
import json
import re
import tarfile
import typing
from dataclasses import dataclass
from functools import cache
from importlib.metadata import metadata
from pydoc_data.topics import topics

from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer

from tests.support import SMOL, tool, written


@dataclass(frozen=True)
class Format:
    name: str
    tokens: str
    reasoning: str | None = None
    opener: str = "<think>"
    closer: str = "</think>"


FORMATS = [
    Format("hermes", "<tool_call> </tool_call>", "qwen3", "<think>\n", "\n</think>\n\n"),
    Format("llama3_json", "<|python_tag|>"),
    Format("functiongemma", "<start_function_call> <end_function_call> <escape>"),
    Format("qwen3_coder", "<tool_call> </tool_call>", "qwen3", "<think>\n", "\n</think>\n\n"),
    Format(
        "glm47", "<tool_call> </tool_call> <arg_key> </arg_key> <arg_value> </arg_value>", "glm47"
    ),
    Format("deepseek_v32", "｜DSML｜", "deepseek_v3", closer="</think>\n\n"),
    Format(
        "kimi_k2",
        "<|tool_calls_section_begin|> <|tool_calls_section_end|> <|tool_call_begin|> "
        "<|tool_call_argument_begin|> <|tool_call_end|>",
        "kimi_k2",
    ),
    Format(
        "gemma4",
        '<|tool_call> <tool_call|> <|"|> <|channel> <channel|> <|turn> <|tool_response>',
        "gemma4",
        "<|channel>thought\n",
        "<channel|>",
    ),
]
KINDS = ("prose", "Markdown", "reasoning", "small call", "1 KB", "10 KB", "100 KB", "array")

_ROW = {"type": "object", "properties": {"id": {"type": "integer"}, "label": {"type": "string"}}}
TOOLS = [
    tool("get_forecast", city="string", units="string", days="integer"),
    tool("save_file", path="string", text="string"),
    tool("insert", rows={"type": "array", "items": _ROW}),
]
_SMALL_CALL = ("get_forecast", {"city": "Buenos Aires", "units": "metric", "days": 5})


@dataclass(frozen=True)
class Workload:
    format: Format
    prompt: str
    content: str
    reasoning: str
    calls: list
    texts: list[str]
    ids: list[int]

    def is_answered_by(self, content: str, reasoning: str, calls: list) -> bool:
        """Peers differ in the whitespace that they keep, so the ends are not compared."""
        try:
            parsed = [(name, json.loads(arguments)) for name, arguments in calls]
        except ValueError:
            return False
        return (content.strip(), reasoning.strip(), parsed) == (
            self.content,
            self.reasoning,
            self.calls,
        )


@cache
def tokenizer(format: Format):
    loaded = AutoTokenizer.from_pretrained(SMOL, model_max_length=10**9)
    loaded.add_tokens([*format.tokens.split(), "<think>", "</think>"])
    return loaded


@cache
def _words() -> list[str]:
    return re.findall(r"(?<= )[A-Za-z]+[,.]?(?= )", " ".join(topics.values()))[:1800]


@cache
def _markdown() -> str:
    """Real text is full of lines, quotes and code, which plain words are not."""
    readmes = (str(metadata(name).json["description"]) for name in ("tokenizers", "tqdm", "pluggy"))
    return "\n\n".join(readme[:4000].strip() for readme in readmes)


def prose(size: int) -> str:
    return " ".join(_words())[:size].strip()


def source_code(size: int) -> str:
    code = "".join(inspect.getsource(module) for module in (tarfile, typing))
    code = code[code.index("class _Stream") :]
    return (code * (size // len(code) + 1))[:size].strip()


@cache
def workload(format: Format, kind: str) -> Workload | None:
    """None where the format has no reasoning. `N KB` is source code, and `N rows` an array."""
    content = reasoning = ""
    words, calls = " ".join(_words()), [_SMALL_CALL]
    if kind == "prose":
        content, calls = words, []
    elif kind == "Markdown":
        content, calls = _markdown(), []
    elif kind == "reasoning":
        if not format.reasoning:
            return None
        reasoning = words
    elif kind == "array" or kind.endswith(" rows"):
        labels = _words()[: 1000 if kind == "array" else int(kind.split()[0])]
        rows = [{"id": n, "label": word.strip(",.")} for n, word in enumerate(labels)]
        calls = [("insert", {"rows": rows})]
    elif kind.endswith(" KB"):
        calls = [
            ("save_file", {"path": "lib/archive.py", "text": source_code(int(kind[:-3]) * 1000)})
        ]
    text = content + (reasoning and reasoning + format.closer)
    text += "".join(written(format.name, *call) for call in calls)
    prompt = "assistant\n" + (format.opener if reasoning else "")
    return Workload(format, prompt, content, reasoning, calls, **cut(format, text))


def cut(format: Format, text: str) -> dict[str, list]:
    ids = tokenizer(format).encode(text, add_special_tokens=False)
    decoder, backend = DecodeStream(skip_special_tokens=False), tokenizer(format).backend_tokenizer
    return {"ids": ids, "texts": [decoder.step(backend, token) or "" for token in ids]}
