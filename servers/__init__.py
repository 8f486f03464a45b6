"""Adapters for servers. Each translates events, and imports its host only when it is used."""

from callsift.servers._aborts import AbortBreaker

__all__ = ["AbortBreaker"]
