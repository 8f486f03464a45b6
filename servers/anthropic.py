"""Anthropic's Messages: an encoder for a server of one's own, and repairing another's replies."""

from callsift.servers._wires.encoders import MessageEncoder
from callsift.servers.openai import Repairer, async_sse, repair, sse

__all__ = ["MessageEncoder", "Repairer", "async_sse", "repair", "sse"]
