"""What the earlier turns in a request's body say about its reply.

They may declare more tools:

    Responses    the items `additional_tools` and `tool_search_output`
    Chat         a system or developer message with `tools`
    Messages     a `tool_addition` block with a definition

And they have used ids, which no new call may have.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

from callsift._tools.shapes import field_of

Stored: TypeAlias = Literal["turns", "prompt"] | None
"""What the back end has stored, and the body therefore only refers to."""

_ITEMS_WITH_TOOLS = ("additional_tools", "tool_search_output")
_ROLES_WITH_TOOLS = ("system", "developer")


@dataclass(slots=True)
class History:
    tools: list[Any] = field(default_factory=list)
    call_ids: set[str] = field(default_factory=set)
    stored: Stored = None

    def note_id(self, call_id: object) -> None:
        if isinstance(call_id, str):
            self.call_ids.add(call_id)


def read_history(body: object) -> History:
    history = History()
    if field_of(body, "previous_response_id") or field_of(body, "conversation"):
        history.stored = "turns"
    for entry in _listed(field_of(body, "messages") or field_of(body, "input")):
        _read_entry(entry, history)
    if field_of(field_of(body, "prompt"), "id"):
        history.stored = "prompt"
    return history


def _read_entry(entry: Any, history: History) -> None:
    get = entry.get if type(entry) is dict else partial(field_of, entry)  # there may be thousands
    kind, role = get("type"), get("role")
    if kind in _ITEMS_WITH_TOOLS or role in _ROLES_WITH_TOOLS:
        history.tools += _listed(get("tools"))
    if role is None:  # an item of Responses
        history.note_id(get("call_id"))
        if kind in (None, "item_reference") and get("id"):
            history.stored = "turns"
    elif role == "tool":
        history.note_id(get("tool_call_id"))
    else:
        for call in _listed(get("tool_calls")):
            history.note_id(field_of(call, "id"))
        for block in _listed(get("content")):
            _read_block(block, history)


def _read_block(block: object, history: History) -> None:
    if field_of(block, "type") == "tool_addition":
        definition = field_of(field_of(block, "tool"), "definition")
        if definition:
            history.tools.append(definition)
    else:
        history.note_id(field_of(block, "id") or field_of(block, "tool_use_id"))


def _listed(value: object) -> Sequence[Any]:
    """Any other iterable is left alone, as to read it might use it up."""
    if isinstance(value, (list, tuple)):
        return value
    return ()
