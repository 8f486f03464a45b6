"""vLLM's plugin: every parser as `callsift_<name>`."""

from contextlib import suppress

from callsift.servers._hosts.names import PREFIX, offered_names
from callsift.servers.vllm._hooks import install_hooks

__all__ = ["register"]

_CLASSES = f"{__name__}._classes"


def register() -> None:
    """Offer the names. No parser changes until one is chosen."""
    install_hooks()
    with suppress(ImportError, AttributeError):  # if a name is chosen, the self-test says why
        from vllm.reasoning import ReasoningParserManager
        from vllm.tool_parsers import ToolParserManager

        for name in offered_names("tool"):
            ToolParserManager.register_lazy_module(PREFIX + name, _CLASSES, f"tool:{name}")
        for name in offered_names("reasoning"):
            ReasoningParserManager.register_lazy_module(
                PREFIX + name, _CLASSES, f"reasoning:{name}"
            )
