"""callsift in transformers: for `generate()`, for a tokenizer's own parsing, and in its server."""

from callsift.servers.transformers._logits import GrammarProcessor
from callsift.servers.transformers._serve import serve
from callsift.servers.transformers._streamer import EventStreamer
from callsift.servers.transformers._tokenizer import TracedMessage, use_callsift

__all__ = ["EventStreamer", "GrammarProcessor", "TracedMessage", "serve", "use_callsift"]
