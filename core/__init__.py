"""Turn an LLM's raw output into reasoning, content and tool calls while it streams."""

from callsift._declare.reasoning import ReasoningParser
from callsift._declare.tools import ToolParser
from callsift._events import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Finish,
    Problem,
    Reasoning,
)
from callsift._limits import Limits
from callsift._message import Message, ToolCall
from callsift._parser import Parser
from callsift._stream import Stream
from callsift._tokens.pool import TokenizerPool
from callsift._vocab import Vocab
from callsift.registry import (
    Detection,
    PluginError,
    UnknownParserError,
    available,
    available_reasoning,
    detect,
    hookimpl,
    load,
    register,
)

__all__ = [
    "CallAbort",
    "CallArguments",
    "CallEnd",
    "CallStart",
    "Content",
    "Detection",
    "Event",
    "Finish",
    "Limits",
    "Message",
    "Parser",
    "PluginError",
    "Problem",
    "Reasoning",
    "ReasoningParser",
    "Stream",
    "TokenizerPool",
    "ToolCall",
    "ToolParser",
    "UnknownParserError",
    "Vocab",
    "available",
    "available_reasoning",
    "detect",
    "hookimpl",
    "load",
    "register",
]
