"""The `callsift` command."""

from callsift.cli._main import main

__all__ = ["main"]
