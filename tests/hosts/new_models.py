"""A stand-in for a model whose format no registered parser reads."""

from tests.chat_templates import JSON, NAME, template
from tests.hosts.support import DIM, stand_in_model
from tests.response_templates import named
from tests.response_templates import template as response_template

TEMPLATE = template(f"<|call|>{NAME}<|with|>{JSON}<|done|>")
OUTPUT = '<plan>Hm</plan><|call|>dim<|with|>{"room": "den", "pct": 40}<|done|>'
MEANT = {"content": None, "reasoning": "Hm", "tool_calls": [DIM]}
CASES = [
    ("callsift_auto", False),
    ("callsift_auto", True),
    ("callsift_hf", True),
    ("callsift_response_template", True),
]
"""A name for both flags, and whether the checkpoint has a response template."""

_TOKENS = ("<|call|>", "<|with|>", "<|done|>", "<plan>", "</plan>")
_DESCRIPTION = response_template(
    named(r"<\|call\|>(?P<name>\w+)<\|with\|>", r"<\|done\|>"),
    {"open": "<plan>", "close": "</plan>"},
    anchor="<|turn|>assistant\n",
)


def new_model(folder, is_described, chat_template=TEMPLATE):
    tokenizer = stand_in_model(folder, None, None, chat_template, _TOKENS)
    tokenizer.response_template = _DESCRIPTION if is_described else None
    tokenizer.save_pretrained(folder)
    return tokenizer
