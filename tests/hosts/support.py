"""Stand-in models, their scripts, and what a client makes of a reply."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from openai_harmony import load_harmony_encoding
from tokenizers import Tokenizer, decoders, pre_tokenizers
from tokenizers.models import WordPiece
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from tests.support import SMOL, all_cases, load, markers_of, tool, written

TOOLS = [tool("dim", room="string", pct="integer"), tool("ping")]
DIM = {"name": "dim", "arguments": {"room": "den", "pct": 40}}
CALL = written("hermes", **DIM)
NAMED = {"type": "function", "function": {"name": "dim"}}
FORCED = pytest.mark.parametrize("tool_choice", ["required", NAMED], ids=["required", "named"])
FAMILIES = [
    ("hermes", "qwen3"),
    ("hermes", None),
    ("llama3_json", None),
    ("functiongemma", None),
    ("pythonic", None),
    ("qwen3_coder", "qwen3"),
    ("mistral", "mistral"),
    ("deepseek_v31", "deepseek_v3"),
    ("deepseek_v4", "deepseek_v4"),
    ("glm47", "glm47"),
    ("kimi_k2", "kimi_k2"),
    ("kimi_k3", "kimi_k3"),
    ("openai", "openai_gptoss"),
    ("gemma4", "gemma4"),
    ("minimax_m2", "minimax_m2"),
]
# For each setting, whether a short broken call has begun to stream, and whether a long one has.
WHOLE_CALL_SETTINGS = [
    ("", (False, False)),
    ("short", (False, True)),
    ("0", (True, True)),
    ("1", (False, False)),
    ("sometimes", (False, False)),
]
EITHER_WAY = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
_CONTROL = re.compile(
    r"<\|[\w\"]+\|?>|<\w+\|>|<｜(?!tool)[\w▁]+｜>|\[/?[A-Z_]{4,}\]|<(?:start|end)_\w+>"
)
# The last message is the end of the prompt, so that each request can choose it.
ECHO_TEMPLATE = "<|im_start|>assistant\n{{ messages[-1].content }}"


def template_with(opener, closer):
    """A chat template that shows Qwen3's reasoning, and JSON calls between two tags."""
    return (
        "{% for m in messages %}{% if m.reasoning_content %}<think>{{ m.reasoning_content }}"
        "</think>{% endif %}{{ m.content }}{% for c in m.tool_calls or [] %}"
        + opener
        + "{{ c.function | tojson }}"
        + closer
        + "{% endfor %}<|im_end|>{% endfor %}"
    )


def cases_of(parser, reasoning):
    """The fixtures of a family that have tools, with or without its reasoning parser."""
    return [
        case
        for case in all_cases()
        if case.parser == parser and case.reasoning in (reasoning, None) and case.tools
        if case.reasoning == reasoning or "<think>" not in case.text
    ]


def prompt_for(case, parser, reasoning):
    """The end of a prompt after which the family's parsers read the case as its own do."""
    style = load(parser, reasoning).reasoning_style
    is_read_without_style = reasoning and not case.reasoning and parser != "kimi_k3"
    is_opened = style and style.starts_inside != "no" and not is_read_without_style
    return case.prompt_tail or (style.compiled.starts[0] if is_opened else "")


@dataclass
class Script:
    """What a scripted model is to say, and what the engine saw of the request."""

    text: str = ""
    tokens_per_delta: int = 1
    finish: str = "stop"
    ids: list | None = None
    write: Callable[[str], str] | None = None  # gives the text for the rendered prompt
    is_enforced: bool = False  # the output ends at a token that the host's grammar refuses
    seconds: float = 0  # for each delta
    is_refused: bool = False
    prompt: str = ""
    requests: list = field(default_factory=list)

    def output_ids(self, tokenizer, prompt_ids):
        self.prompt = tokenizer.decode(prompt_ids)
        text = self.write(self.prompt) if self.write else self.text
        ids = list(self.ids or tokenizer.encode(text, add_special_tokens=False))
        return ids + [tokenizer.eos_token_id] * (self.finish == "stop")


def allows(mask_row, token_id):
    return bool(int(mask_row[token_id >> 5]) >> (token_id & 31) & 1)


def stand_in_model(folder, parser, reasoning, template=ECHO_TEMPLATE, more_tokens=()):
    """Save SmolLM2's tokenizer and config, with a format's control tokens added.

    With a real template, tags such as `<think>` are not special, as in the real vocabularies.
    """
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    markers = markers_of(load(parser, reasoning))
    whole = [m for m in markers if m.count("<") == 1 == m.count(">") and m[0] + m[-1] == "<>"]
    special = [m for m in whole if " " not in m and not m.startswith(("<co>", "</co>"))]
    if template != ECHO_TEMPLATE:
        special = [m for m in special if f"{m[:-1]}:opensource>" not in special]  # as Hunyuan's
        tokenizer.add_tokens([m for m in special if not _CONTROL.search(m) and "DSML" not in m])
        tokenizer.add_tokens(["｜DSML｜", "<assistant>"])  # the hosts' own parsers look for these
        tokenizer.init_kwargs["token_suffix"] = ":opensource"
        special = sorted(set(_CONTROL.findall("\n".join((*markers, template)))))
    tokenizer.add_special_tokens({"extra_special_tokens": [*special, *more_tokens]})
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    AutoConfig.from_pretrained(SMOL, vocab_size=len(tokenizer)).save_pretrained(folder)
    return tokenizer


def gpt_oss_stand_in(folder, template=None):
    """Save gpt-oss's real vocabulary, in which the hosts' Harmony code writes prompts."""
    harmony, letters = load_harmony_encoding("HarmonyGptOss"), bytes_to_unicode()
    spellings = (harmony._inner.decode_bytes([i]) for i in range(200_019))
    vocab = {"".join(letters[byte] for byte in one): i for i, one in enumerate(spellings)}
    backend = Tokenizer(WordPiece(vocab, unk_token="!", continuing_subword_prefix=""))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens([token for token, i in vocab.items() if i >= 199_998])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|call|>")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    config = AutoConfig.for_model("gpt_oss", vocab_size=len(vocab), eos_token_id=vocab["<|call|>"])
    config.architectures = ["LlamaForCausalLM"]  # gpt-oss's own would import GPU kernels
    config.save_pretrained(folder)
    return tokenizer


def reply_of(message, reasoning_key="reasoning"):
    """A client's view of a message, in a fixture's shape. Calls that do not parse are not run."""
    calls = []
    for call in message.get("tool_calls") or ():
        try:
            arguments = json.loads(call["function"]["arguments"])
        except ValueError:
            continue
        calls.append({"name": call["function"]["name"], "arguments": arguments})
    content, reasoning = message.get("content") or None, message.get(reasoning_key) or None
    return {"content": content, "reasoning": reasoning, "tool_calls": calls}


def expected_of(case):
    return {key: case.expected[key] for key in ("content", "reasoning", "tool_calls")}
