"""Anthropic's Messages, for a server of one's own. `callsift.servers.openai` has the rest."""

from callsift.servers._wires.encoders.messages import MessageEncoder

__all__ = ["MessageEncoder"]
