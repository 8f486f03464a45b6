"""Turn an LLM's raw output into reasoning, content and tool calls while it streams."""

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
from callsift._pool import TokenizerPool
from callsift._reasoning_parser import ReasoningParser
from callsift._stream import Stream
from callsift._tool_parser import ToolParser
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
