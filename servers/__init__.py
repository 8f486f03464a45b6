"""Adapters for servers. Each translates events, and imports its host only when it is used."""
