"""Collecting the built-in parsers and the installed plugins, once."""

import threading
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pluggy

from callsift.registry._catalog import Catalog, Entry, Kind, PluginError, Refusal

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

hookimpl = pluggy.HookimplMarker("callsift")
"""Marks a module's `callsift_parsers` function. The name alone is enough too."""

lock = threading.RLock()  # a plugin may call `register` while it is being imported
_catalog: Catalog | None = None
_built_in: Iterator[Entry] = iter(())  # those not yet imported


class _Hooks:
    @pluggy.HookspecMarker("callsift")
    def callsift_parsers(self) -> Iterable[type]:  # type: ignore[empty-body]
        """Return the parser classes that this plugin offers."""


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        options = super().parse_hookimpl_opts(plugin, name)
        return {} if options is None and name == "callsift_parsers" else options


def catalog(*wanted: tuple[Kind, str]) -> Catalog:
    """Return the known parsers: all of them, or at least the `wanted` ones."""
    global _catalog, _built_in
    with lock:
        try:
            if _catalog is None:
                _catalog, _built_in = (
                    Catalog(),
                    _offered(import_module("callsift.parsers"), "callsift"),
                )
                for entry_point in _entry_points():
                    _admit(entry_point, catalog())
            # Importing every built-in family would add a third to the time that start-up takes.
            while not (wanted and all(key in _catalog.claims for key in wanted)):
                if (entry := next(_built_in, None)) is None:
                    break
                _catalog.add(entry)
        except BaseException:
            _catalog = None
            raise
        return _catalog


def _entry_points() -> "list[EntryPoint]":
    from importlib.metadata import entry_points  # so that `import callsift` alone stays quick

    return sorted(entry_points(group="callsift.parsers"), key=lambda point: point.name)


def _admit(entry_point: "EntryPoint", found: Catalog) -> None:
    from callsift.registry._gate import check_module

    owner = entry_point.dist.name if entry_point.dist else entry_point.value
    names = {entry_point.name}
    try:
        check_module(entry_point.module, names)
        entries = list(_offered(entry_point.load(), owner))
    except (Exception, SystemExit) as error:  # one plugin must not take the others down
        failed = f"failed to load: {type(error).__name__}: {error}"
        reason = str(error) if isinstance(error, PluginError) else failed
        found.refusals.append(Refusal(entry_point.name, owner, frozenset(names), reason))
    else:
        for entry in entries:
            found.add(entry)


def _offered(plugin: object, owner: str) -> Iterator[Entry]:
    results: list[Iterable[object]] = [[plugin]]
    if not isinstance(plugin, type):
        manager = _Manager("callsift")  # one for each plugin, so that a failure stays its own
        manager.add_hookspecs(_Hooks)
        manager.register(plugin, owner)
        manager.check_pending()
        if not (results := manager.hook.callsift_parsers()):
            raise TypeError("it is no parser class, and no callsift_parsers() hook returns any")
    return (Entry.of(parser, owner) for parsers in results for parser in parsers)
