"""Finding parsers: by name, through plugins, or from a model's chat template."""

from callsift.registry._api import available, available_reasoning, load, register
from callsift.registry._catalog import PluginError, UnknownParserError
from callsift.registry._derive import Derivation, derive
from callsift.registry._detect import Detection, detect
from callsift.registry._discovery import hookimpl
from callsift.registry._for_model import ModelSnapshot, for_model
from callsift.registry._response import from_response_template
from callsift.registry._selection import Selection

__all__ = [
    "Derivation",
    "Detection",
    "ModelSnapshot",
    "PluginError",
    "Selection",
    "UnknownParserError",
    "available",
    "available_reasoning",
    "derive",
    "detect",
    "for_model",
    "from_response_template",
    "hookimpl",
    "load",
    "register",
]
