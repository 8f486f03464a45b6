"""One adapter class for each name, made when vLLM asks for it."""

from functools import cache

from callsift.servers._hosts.names import PREFIX
from callsift.servers.vllm._hooks import check_vllm


def __getattr__(attribute: str) -> type:
    kind, _, name = attribute.partition(":")
    if not name:
        raise AttributeError(attribute)
    check_vllm()
    return _make(kind, name)


@cache
def _make(kind: str, name: str) -> type:
    from callsift.servers.vllm._halves import ReasoningHalf, ToolHalf

    return type(PREFIX + name, (ToolHalf if kind == "tool" else ReasoningHalf,), {"name": name})
