"""How the proxy repairs."""

from dataclasses import dataclass

from callsift import Parser


@dataclass(frozen=True, slots=True)
class ProxySettings:
    parser: Parser
    thinking: bool | None = None
    reasoning_key: str | None = None
    read_logprobs: bool = False
