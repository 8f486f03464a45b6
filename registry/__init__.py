"""Finding parsers: by name, through plugins, or from a model's chat template."""

from callsift.registry._api import available, available_reasoning, load, register
from callsift.registry._catalog import PluginError, UnknownParserError
from callsift.registry._detect import Detection, detect
from callsift.registry._discovery import hookimpl

__all__ = [
    "Detection",
    "PluginError",
    "UnknownParserError",
    "available",
    "available_reasoning",
    "detect",
    "hookimpl",
    "load",
    "register",
]
