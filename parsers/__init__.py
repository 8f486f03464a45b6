"""The built-in formats: one file of declarations for each model family."""

from collections.abc import Iterator
from importlib import import_module

# Where several formats fit a template equally well, detection takes the first.
_FAMILIES = (
    "hermes qwen llama gemma mistral deepseek glm kimi harmony minimax apertus arrays cohere ergo "
    "ernie gigachat granite hunyuan inkling internlm invoke k2_horizon lfm muse olmo plamo seed "
    "think apriel functionary hyperclova mirothinker solar"
)


def callsift_parsers() -> Iterator[type]:
    """Offer the built-in parsers through the hook that every plugin uses."""
    for family in _FAMILIES.split():
        module = import_module(f"{__name__}.{family}")
        for value in vars(module).values():
            if getattr(value, "__module__", None) == module.__name__ and getattr(value, "name", ""):
                yield value
