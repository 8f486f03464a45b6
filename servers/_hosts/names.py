"""The names under which a host offers the parsers."""

from collections.abc import Container
from typing import Literal

import callsift

PREFIX = "callsift_"
AUTO = "auto"
FROM_CHECKPOINT = ("hf", "response_template")  # as vLLM and SGLang call it


def offered_names(kind: Literal["tool", "reasoning"]) -> list[str]:
    """Every name to register. A refused plugin's are among them, so that choosing one says why."""
    available = callsift.available if kind == "tool" else callsift.available_reasoning
    return sorted({AUTO, *FROM_CHECKPOINT, *available(broken=True)})


def own_name(flag: object) -> str | None:
    """Return the parser that a host's flag names, or None if it is not one of callsift's."""
    return flag.removeprefix(PREFIX) if isinstance(flag, str) and flag.startswith(PREFIX) else None


def namesake(
    chosen: str,
    declaration: callsift.ToolParser | callsift.ReasoningParser | None,
    hosts_names: Container[str],
) -> str | None:
    """Return the name of the host's own parser for the same family, if it has one."""
    names = (chosen, declaration.name, *declaration.aliases) if declaration else (chosen,)
    return next((n for n in names if n in hosts_names and n not in FROM_CHECKPOINT), None)
