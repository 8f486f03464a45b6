"""Turn an LLM's raw output into reasoning, content and tool calls while it streams."""

from callsift._declare.form import Form
from callsift._declare.reasoning import ReasoningParser
from callsift._events import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Finish,
    FinishReason,
    Problem,
    Reasoning,
)
from callsift._filters.schemas import Schemas
from callsift._limits import Limits
from callsift._message import Message, ToolCall
from callsift._output.call import WholeCalls
from callsift._parser import Parser
from callsift._request import Request
from callsift._stream import Stream
from callsift._tokens.pool import TokenizerPool
from callsift._trace import Attempt, Deviation, Span, Trace
from callsift._vocab import Vocab
from callsift.grammars._base import ToolParser
from callsift.registry import (
    Derivation,
    Detection,
    ModelSnapshot,
    PluginError,
    Selection,
    UnknownParserError,
    available,
    available_reasoning,
    derive,
    detect,
    for_model,
    from_response_template,
    hookimpl,
    load,
    register,
)

__all__ = [
    "Attempt",
    "CallAbort",
    "CallArguments",
    "CallEnd",
    "CallStart",
    "Content",
    "Derivation",
    "Detection",
    "Deviation",
    "Event",
    "Finish",
    "FinishReason",
    "Form",
    "Limits",
    "Message",
    "ModelSnapshot",
    "Parser",
    "PluginError",
    "Problem",
    "Reasoning",
    "ReasoningParser",
    "Request",
    "Schemas",
    "Selection",
    "Span",
    "Stream",
    "TokenizerPool",
    "ToolCall",
    "ToolParser",
    "Trace",
    "UnknownParserError",
    "Vocab",
    "WholeCalls",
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
