"""Reading a client's request: its wire, its body, and the repairer for its reply."""

import re
from collections.abc import AsyncIterator
from io import BytesIO
from typing import NamedTuple

import urllib3

from callsift.servers._proxy.asgi import Client
from callsift.servers._proxy.body import LARGEST_BODY
from callsift.servers._proxy.errors import ProxyError
from callsift.servers._proxy.framing import json_bytes, json_object
from callsift.servers._proxy.logprobs import LogprobsRepairer, asking_for_logprobs
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._proxy.settings import ProxySettings
from callsift.servers._reporting.settings import logger, warn_once
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.ollama import OllamaWire
from callsift.servers._wires.responses.wire import ResponsesWire

_WIRES: dict[bytes, type[Wire]] = {  # by the end of the path
    b"/chat/completions": ChatWire,
    b"/responses": ResponsesWire,
    b"/messages": MessagesWire,
    b"/api/chat": OllamaWire,
}
# Other APIs have paths that end alike, such as `/threads/ID/messages`.
_FOR_A_MODEL = ("model", "messages", "input", "tools", "prompt")
_MAKES_NO_CALLS = re.compile(rb"(?:tokens|tokenize|compact|template)/?$").search
_NAMES_TOOLS = re.compile(rb'"tools"\s*:\s*\[\s*\{').search
_OVERLAP = 64  # bytes of a block, which are searched again with the next


class Repairers(NamedTuple):
    """For the reply to a request, and to the one that also asks for logprobs, if that is sent."""

    plain: ReportingRepairer | None
    of_logprobs: LogprobsRepairer | None = None
    asking: bytes = b""  # the body of the second request


def wire_of(client: Client) -> type[Wire] | None:
    path = client.path.rstrip(b"/")
    for ending, wire in _WIRES.items():
        if path.endswith(ending) and client.method == "POST":
            return wire
    return None


def error_shape_of(client: Client) -> type[Wire]:
    if wire := wire_of(client):
        return wire
    if client.path.startswith(b"/v1/messages"):
        return MessagesWire
    if client.path.startswith(b"/api/") and b"/v1/" not in client.path:
        return OllamaWire
    return Wire


def too_large() -> ProxyError:
    return ProxyError(413, "too_large", f"the body is over {LARGEST_BODY >> 20} MB")


async def read_body(client: Client) -> bytes:
    blocks, size = [], 0
    while not client.has_sent_all:
        blocks.append(await client.read())
        size += len(blocks[-1])
        if size > LARGEST_BODY:
            raise too_large()
    return b"".join(blocks)


async def passed_on(client: Client, first: bytes) -> AsyncIterator[bytes]:
    """Yield a body that is not read, as it comes."""
    block = first
    while not client.has_sent_all:
        yield block
        before, block = block[-_OVERLAP:], await client.read()
        warn_of_tools(client, before + block)
    yield block


def warn_of_tools(client: Client, block: bytes) -> None:
    """Tell the operator of a request that has tools, and is on no wire that the proxy knows."""
    may_be_json = "json" in client.header(b"content-type") or not client.header(b"content-type")
    if may_be_json and not _MAKES_NO_CALLS(client.path):
        if _NAMES_TOOLS(block) or client.header(b"content-encoding"):
            ending = client.path.rstrip(b"/").rpartition(b"/")[2][-80:].decode()
            warn_once(
                f"callsift proxy: requests to .../{ending} may have tools, but that is no wire "
                "that it knows, so their replies are not repaired"
            )


def repairers_for(
    settings: ProxySettings, wire: type[Wire], body: bytes, encoding: str
) -> Repairers:
    """A request that makes no sense is the upstream's to refuse."""
    try:
        asked = json_object(_expanded(body, encoding) if encoding else body)
        if not any(key in asked for key in _FOR_A_MODEL):
            return Repairers(None)
        plain = ReportingRepairer(settings, wire, asked)
    except (ProxyError, TypeError, ValueError, urllib3.exceptions.HTTPError) as error:
        if isinstance(error, ProxyError) and error.code == "too_large":
            raise
        logger.warning("callsift proxy: a request cannot be read, so its reply is not repaired")
        return Repairers(None)
    if plain.may_call and asked.get("background"):
        warn_once("callsift proxy: a response that is fetched later by its id is not repaired")
    asking = plain.may_call and settings.read_logprobs and asking_for_logprobs(wire, asked)
    if not asking:
        return Repairers(plain)
    return Repairers(plain, LogprobsRepairer(settings, wire, asked), json_bytes(asking))


def _expanded(body: bytes, encoding: str) -> bytes:
    reader = urllib3.HTTPResponse(
        BytesIO(body), headers={"content-encoding": encoding}, preload_content=False
    )
    expanded = reader.read(LARGEST_BODY + 1)
    if len(expanded) > LARGEST_BODY:
        raise too_large()
    return expanded
