"""The server's settings for structured outputs, which a hook notes at start-up."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from callsift.servers._hosts.grammar import GrammarKind, grammar_kind_of


@dataclass(frozen=True, slots=True)
class Backend:
    kind: GrammarKind | None = GrammarKind.TAG
    has_own_whitespace: bool = False  # which a structural tag would not honour


current = Backend()


def note_backend(engine_config: Any) -> None:
    global current
    with suppress(AttributeError):
        settings = engine_config.structured_outputs_config
        current = Backend(grammar_kind_of(settings.backend), settings.disable_any_whitespace)
