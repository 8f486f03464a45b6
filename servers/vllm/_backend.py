"""The server's settings for structured outputs, which a hook notes at start-up."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Backend:
    takes_tags: bool = True
    has_own_whitespace: bool = False  # which a structural tag would not honour


current = Backend()


def note_backend(engine_config: Any) -> None:
    global current
    with suppress(AttributeError):
        settings = engine_config.structured_outputs_config
        takes_tags = settings.backend.startswith(("auto", "xgrammar"))
        current = Backend(takes_tags, settings.disable_any_whitespace)
