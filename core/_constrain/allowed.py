"""What a request lets a decoding grammar hold: which calls, and which answer."""

from dataclasses import dataclass
from typing import Any

from callsift._request import Request, Strictness
from callsift._tools.choice import read_choice
from callsift._tools.shapes import field_of, parameters_of, strictness_of
from callsift._tools.tools import Tools


@dataclass(frozen=True, slots=True)
class AllowedCalls:
    names: tuple[str, ...]  # the tools that may be called
    declared: tuple[str, ...]  # all of them
    is_forced: bool
    is_single: bool
    may_call_in_reasoning: bool

    @classmethod
    def of(cls, request: Request, *, may_call_in_reasoning: bool) -> "AllowedCalls":
        tools = request.toolset
        is_forced = read_choice(request.tool_choice).mode == "required"  # even with no tools
        declared = tuple(tools.declared)
        if request.allowed is None:
            chosen = declared
        else:
            chosen = request.allowed
        names = tuple(name for name in chosen if name in tools.declared)
        if not names:
            tools.require(chosen)  # beside declared ones, others may be the provider's
        if is_forced and not names:
            raise ValueError("tool_choice requires a call, but there is no tool to call")
        return cls(names, declared, is_forced, request.is_single, may_call_in_reasoning)

    @property
    def is_free(self) -> bool:
        """Whether the model may do as it likes."""
        return not (self.is_forced or self.is_single or len(self.names) < len(self.declared))


def strict_names(tools: Tools, allowed: AllowedCalls, strict: Strictness) -> frozenset[str]:
    """Return the tools whose arguments must fit their schemas."""
    if strict not in (None, "by_default"):
        return frozenset(allowed.names if strict else ())
    wanted = (True, None) if strict else (True,)
    return frozenset(n for n in allowed.names if strictness_of(tools.declared[n]) in wanted)


def answer_of(request: Request) -> dict[str, Any] | None:
    """Return the request's `response_format` as a format of xgrammar's, if one holds."""
    if not request.has_answer_format:
        return None
    given = request.response_format
    if isinstance(given, type):  # a pydantic model
        return {"type": "json_schema", "json_schema": parameters_of(given)}
    kind = field_of(given, "type")
    if kind not in ("json_schema", "json_object"):
        raise ValueError(f"a response_format of the type {kind!r} must be given as `answer`")
    described = field_of(given, "json_schema") or given
    if hasattr(described, "model_dump"):  # on such an object, `schema` is one of pydantic's methods
        described = described.model_dump(by_alias=True)
    return {
        "type": "json_schema",
        "json_schema": field_of(described, "schema") or {"type": "object"},
    }
