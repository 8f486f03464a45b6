"""Settling `callsift_auto` where the prompts do not come from the tokenizer's chat template.

The flags are rewritten before the engine starts, so that all of its processes agree.
"""

from typing import Any

from vllm.renderers.chat_utils import load_chat_template
from vllm.tokenizers.registry import tokenizer_args_from_config

from callsift import Detection
from callsift.servers._hosts.models import announce, detected, resolved
from callsift.servers._hosts.names import AUTO, PREFIX, own_name

_FLAGS = ("tool_call_parser", "reasoning_parser")
# The tokenizer modes that build prompts in code, each with its tool format and reasoning style.
_MODES = {
    "deepseek_v32": ("deepseek_v32", "deepseek_v3"),
    "deepseek_v4": ("deepseek_v4", "deepseek_v4"),
    "deepseek_v41": ("deepseek_v41", "deepseek_v41"),
    "inkling": ("inkling", "inkling"),
    "kimi_k3": ("kimi_k3", "kimi_k3"),
    "mistral": ("mistral", "mistral"),
}


def settle_auto(args: Any, model_config: Any) -> None:
    mode = tokenizer_args_from_config(model_config)[0]
    if model_config.hf_config.model_type == "gpt_oss":
        found = _known("openai", "openai_gptoss")
    elif mode in _MODES:
        found = _known(*_MODES[mode])
    elif template := getattr(args, "chat_template", None):
        found = detected(load_chat_template(template))
    else:
        return
    tool, reasoning = (own_name(getattr(args, flag, None)) for flag in _FLAGS)
    for flag, asked, name in zip(
        _FLAGS, (tool, reasoning), resolved(tool, reasoning, found), strict=True
    ):
        if asked == AUTO:
            setattr(args, flag, PREFIX + name if name else "")


def _known(tool: str, reasoning: str) -> Detection:
    announce(tool, reasoning)
    return Detection(tool, reasoning, "vLLM builds this family's prompts itself", "")
