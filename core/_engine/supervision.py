"""Running a plugin's own `read_call`, so that its mistakes cost one call and not the stream."""

from callsift._output.call import Call
from callsift._text.faults import PluginFault
from callsift._text.json_scanner import JsonScanner
from callsift._text.source import Reading, Source
from callsift.grammars._base import ToolParser


class _Screen:
    """Lets through only what keeps a call's arguments valid JSON."""

    def __init__(self, plugin: ToolParser, call: Call, deepest: int) -> None:
        self._plugin, self._call, self._deepest = plugin, call, deepest
        self._scanner = JsonScanner("{", 1, deepest)
        self.is_valid = True
        self.completed = False

    def __call__(self, text: str, is_last: bool) -> str:
        if is_last:
            if not (self._call.name or self.completed):
                raise PluginFault(self._plugin, "completed a call that it had not begun")
            self._scanner.advance("}", 0, 1)
            if not (self.is_valid and self._scanner.done):
                raise PluginFault(self._plugin, "wrote arguments that are not valid JSON")
            self._scanner, self.completed = JsonScanner("{", 1, self._deepest), True
            return ""
        if self.is_valid:
            size = self._scanner.advance(text, 0, len(text))
        else:
            size = 0
        self.is_valid = self.is_valid and size == len(text)
        return text[:size]


def supervise(plugin: ToolParser, source: Source, call: Call) -> Reading[None]:
    """Read a call with the plugin's reader, without its fast paths, which bypass the check."""
    # Room for a level more, as the reader itself reports a value that lies too deep.
    call.screen = screen = _Screen(plugin, call, source.limits.depth + 1)
    try:
        for _ in plugin.read_call(source, call):
            if source.ending:
                raise PluginFault(plugin, "waited for text after the end of the output")
            call.flush()
            yield None
        if call.name or call.pieces or not screen.completed:
            raise PluginFault(plugin, "did not complete the call")
    except BaseException:
        call.pieces.clear()
        raise
    finally:
        call.screen = None
