"""A tool is known by its namespace and its name. A model has only one word to call it by.

    dim        in home      is called  home.dim,  home__dim,  or  dim

The short name is a tool's only if no other has a better or an equal claim to it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import Literal, NamedTuple

NAMESPACE_JOINTS = (".", "__")  # servers join a namespace and its tool in either way
DEFAULT_NAMESPACE = "functions"  # in which OpenAI puts the tools that have none


class Identity(NamedTuple):
    name: str
    namespace: str | None = None
    kind: Literal["function", "custom", "tool_search"] = "function"


class _Claim(IntEnum):
    """The best comes first."""

    OWN_NAME = auto()  # of a tool outside any namespace
    FULL_NAME = auto()
    SHORT_NAME_BY_DEFAULT = auto()
    SHORT_NAME = auto()


def by_name(identities: Iterable[Identity]) -> dict[str, Identity]:
    """Return the one tool that each name stands for."""
    claims = [(claim, name, tool) for tool in identities for claim, name in _names_of(tool)]
    best: dict[str, _Claim] = {}
    for claim, name, _ in claims:
        if name not in best or claim < best[name]:
            best[name] = claim
    winners = [(name, tool) for claim, name, tool in claims if claim is best[name]]
    counts = Counter(name for name, _ in winners)
    return {name: tool for name, tool in winners if counts[name] == 1}


def full_names(name: str, namespace: str) -> list[str]:
    names = [namespace + joint + name for joint in NAMESPACE_JOINTS]
    if namespace.endswith(NAMESPACE_JOINTS):  # as in `mcp__notes__`
        names.append(namespace + name)
    return names


def _names_of(tool: Identity) -> Iterator[tuple[_Claim, str]]:
    if tool.namespace is None:
        yield _Claim.OWN_NAME, tool.name
        return
    if tool.namespace == DEFAULT_NAMESPACE:
        yield _Claim.SHORT_NAME_BY_DEFAULT, tool.name
    else:
        yield _Claim.SHORT_NAME, tool.name
    for name in full_names(tool.name, tool.namespace):
        yield _Claim.FULL_NAME, name
