"""How a stream ends on a wire that has blocks, as Responses and Messages do."""

from contextlib import suppress

from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.endings import Ending
from callsift.servers._wires.messages_writer import MessagesWriter
from callsift.servers._wires.responses.writer import ResponsesWriter
from callsift.servers._wires.shapes import Json


class BlockWire(Wire):
    _writer: MessagesWriter | ResponsesWriter

    def finish(self, *, failed: bool) -> list[Json]:
        if failed:
            self._fail()
        else:
            self._finish("error")  # on these wires, a stream that just ends has been cut
        return self._writer.take()

    def _fail(self) -> None:
        """The client gets an error in any case, so a call that is streaming just stays open."""
        with suppress(BrokenCallError):
            self._finish("error")

    def _finish(self, ending: Ending) -> None:
        """Write all that the end of the output adds, unless that has been done."""
        raise NotImplementedError
