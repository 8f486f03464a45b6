"""Where a reader of a value writes."""

from collections.abc import Callable
from typing import Protocol


class KeyedSchema(Protocol):
    def names(self, key: str) -> bool: ...


class Sink:
    """Collects the JSON text of a value."""

    __slots__ = ("pieces", "repairs", "write")

    streams = False  # whether a reader may offer fast paths while writing here

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.write: Callable[[str], None] = self.pieces.append
        self.repairs: list[str] = []

    def repair(self, message: str) -> None:
        """Note a deviation that had only one reading."""
        if message not in self.repairs:
            self.repairs.append(message)

    def means_plain_key(self, key: str) -> bool:
        """Whether a key with Markdown's `\\_` in it is a declared one without the backslashes."""
        schema = self.schema
        if schema is None:
            return False
        return schema.names(key.replace("\\_", "_")) and not schema.names(key)

    @property
    def schema(self) -> KeyedSchema | None:
        """That of the arguments, if they are what is being written."""
        return None
