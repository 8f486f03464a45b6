"""Settling `callsift_auto` where the prompts do not come from the tokenizer's chat template.

All of the server's processes must agree. So before the engine starts, the flags are rewritten to
the names that were found. A parser that has no name is found again by each, from the same template.
"""

import os
from typing import Any

from vllm.renderers.chat_utils import load_chat_template
from vllm.tokenizers.registry import tokenizer_args_from_config

from callsift import ModelSnapshot, Selection
from callsift.servers._hosts.models import announce
from callsift.servers._hosts.names import AUTO, PREFIX, own_name

_TEMPLATE_FLAG = "_CALLSIFT_VLLM_CHAT_TEMPLATE"  # the engine's process is not given the flag
_FLAGS = ("tool_call_parser", "reasoning_parser")
# The tokenizer modes that build prompts in code, each with its tool format and reasoning style.
_MODES = {
    "deepseek_v32": ("deepseek_v32", "deepseek_v3"),
    "deepseek_v4": ("deepseek_v4", "deepseek_v4"),
    "deepseek_v41": ("deepseek_v41", "deepseek_v41"),
    "ergo": ("ergo", "ergo"),
    "inkling": ("inkling", "inkling"),
    "kimi_k3": ("kimi_k3", "kimi_k3"),
    "mistral": ("mistral", "mistral"),
    "qwen4": ("qwen4", "qwen4"),
}


def settle_auto(args: Any, model_config: Any) -> None:
    os.environ.pop(_TEMPLATE_FLAG, None)
    mode = tokenizer_args_from_config(model_config)[0]
    if model_config.hf_config.model_type == "gpt_oss":
        choice = Selection("openai", "openai_gptoss")
    elif mode in _MODES:
        choice = Selection(*_MODES[mode])
    elif template := getattr(args, "chat_template", None):
        choice = ModelSnapshot(None, chat_template=load_chat_template(template)).selection()
        if choice.note:  # the tokenizer may have more to say
            os.environ[_TEMPLATE_FLAG] = str(template)
            return
    else:
        return
    announce(choice)
    for flag, name in zip(_FLAGS, (choice.tool, choice.reasoning), strict=True):
        if own_name(getattr(args, flag, None)) == AUTO:
            setattr(args, flag, f"{PREFIX}{name}" if name else "")


def flagged_template(own: str | None) -> str | None:
    flag = os.environ.get(_TEMPLATE_FLAG)
    return load_chat_template(flag) if flag else own
