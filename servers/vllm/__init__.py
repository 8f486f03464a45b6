"""vLLM's plugin: every parser as `callsift_<name>`."""

from callsift.servers._hosts import PREFIX, offered_names

__all__ = ["register"]

_CLASSES = f"{__name__}._classes"


def register() -> None:
    """Offer the names. Nothing else is imported or changed until one is chosen."""
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager

    for name in offered_names("tool"):
        ToolParserManager.register_lazy_module(PREFIX + name, _CLASSES, f"tool:{name}")
    for name in offered_names("reasoning"):
        ReasoningParserManager.register_lazy_module(PREFIX + name, _CLASSES, f"reasoning:{name}")
