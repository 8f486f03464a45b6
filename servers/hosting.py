"""What an adapter needs, to have the defaults, variables, log lines and capture of the others."""

import inspect
import os
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import callsift
from callsift import ModelSnapshot, Parser, Request, WholeCalls
from callsift.servers._hosts.life import showing_life
from callsift.servers._hosts.models import announce
from callsift.servers._hosts.names import AUTO, FROM_CHECKPOINT, PREFIX
from callsift.servers._hosts.streams import ReportedStream
from callsift.servers._reporting import settings
from callsift.servers._reporting.metrics import count_call
from callsift.servers._reporting.reporter import Reporter, label_of

__all__ = [
    "ReportedStream",
    "named_parser",
    "open_stream",
    "require",
    "served_parser",
    "showing_life",
    "turn_ends",
]


def served_parser(model: object) -> Parser | None:
    """Choose a model's parser when it is loaded, and log the choice.

    `CALLSIFT_PARSER` and `CALLSIFT_REASONING` may name either half. Where neither is set and
    nothing fits, this logs why and returns None, so that the host can go on as it would have.
    """
    tool, style = _chosen_names()
    snapshot = ModelSnapshot(model)
    if AUTO in (tool, style):
        announce(snapshot.selection())
    if tool == style == AUTO and not snapshot.selection().tool:
        settings.logger.warning("callsift leaves this model to the server's own parsing")
        return None
    parser = callsift.for_model(snapshot, tool, style)
    count_call(label_of(parser), 0)
    return parser


def named_parser() -> Parser:
    """For a host that never sees the model: `any`, unless those two variables name others."""
    tool, style = _chosen_names()
    parser = callsift.load("any" if tool == AUTO else tool, None if style == AUTO else style)
    count_call(label_of(parser), 0)
    return parser


def open_stream(
    parser: Parser,
    request: Request,
    request_id: str | None = None,
    *,
    whole_calls: WholeCalls | None = None,
) -> ReportedStream:
    """Open a stream that fits and holds calls as the environment says, and reports its problems."""
    if whole_calls is None:
        whole_calls = settings.whole_calls()
    stream = parser.stream(request=request, whole_calls=whole_calls, schemas=settings.schemas())
    return ReportedStream(stream, Reporter(parser, request, request_id))


def turn_ends(parser: Parser) -> frozenset[int]:
    """Return the ids that end a turn. In a channel format, one stop id also ends reasoning."""
    closers = parser.reasoning_markers[1][:1]
    return parser.stop_ids - {parser.vocab.get(closer) for closer in closers} or parser.stop_ids


def require(package: str, interface: dict[str, str]) -> None:
    """Stop at start-up, with the reason, if a host is missing or its interface has moved.

    `interface` has what the adapter uses, as `{"module:Class.method": "names of its parameters"}`.
    """
    try:
        host = import_module(package)
    except ImportError as error:
        raise ImportError(f"{package} cannot be imported: {error}") from None
    tool, style = (None if name in (AUTO, *FROM_CHECKPOINT) else name for name in _chosen_names())
    if tool or style:
        callsift.load(tool, style)  # so that a wrong name does not wait for the first model
    for name, parameters in interface.items():
        fault = _fault_of(name, parameters.split())
        if fault:
            release = getattr(host, "__version__", "of this version")
            raise ImportError(
                f"callsift cannot run in {package} {release}: {name} {fault}. Install a release "
                "that its manual names, or put `callsift proxy` in front"
            )


def _chosen_names() -> tuple[str, str]:
    tool, style = (os.environ.get(f"CALLSIFT_{half}", "") for half in ("PARSER", "REASONING"))
    return tool.strip().removeprefix(PREFIX) or AUTO, style.strip().removeprefix(PREFIX) or AUTO


def _fault_of(name: str, parameters: list[str]) -> str | None:
    try:
        found: Any = resolve_name(name)
    except (AttributeError, ImportError) as error:
        return f"is gone ({error})"
    taken = inspect.signature(found).parameters if parameters else {}
    lacking = [one for one in parameters if one not in taken]
    return f"no longer takes `{lacking[0]}`" if lacking else None
