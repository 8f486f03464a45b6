"""One adapter class for each name, made when vLLM asks for it."""

from functools import cache

from callsift.servers._hosts import PREFIX, check_version


def __getattr__(attribute: str) -> type:
    kind, _, name = attribute.partition(":")
    if not name:
        raise AttributeError(attribute)
    check_version("vllm", "0.35")
    return _make(kind, name)


@cache
def _make(kind: str, name: str) -> type:
    from callsift.servers.vllm._reasoning import ReasoningHalf
    from callsift.servers.vllm._tools import ToolHalf

    return type(PREFIX + name, (ToolHalf if kind == "tool" else ReasoningHalf,), {"name": name})
