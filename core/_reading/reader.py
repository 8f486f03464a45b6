"""Setting the engine up for one output, as a request says."""

from collections.abc import Sequence
from functools import cached_property

from callsift._engine.channel_messages import begin_messages
from callsift._engine.layout import Layout
from callsift._engine.prompt import PROMPT_TAIL
from callsift._engine.running_text import begin_text
from callsift._engine.token_ids import IdTables
from callsift._engine.turn import Turn
from callsift._engine.whole_ids import as_id_list, whole_output
from callsift._events import Event, FinishReason
from callsift._filters.chain import Filters
from callsift._filters.schemas import Schemas
from callsift._limits import Limits
from callsift._message import Message
from callsift._output.call import WholeCalls, check_whole_calls
from callsift._output.collector import Output
from callsift._output.keeping import TextKeepingOutput
from callsift._request import Request
from callsift._short.picking import stencils_of
from callsift._short.stencil import Stencils
from callsift._short.whole import read_whole
from callsift._stream import Stream
from callsift._text.source import Source
from callsift._tools.tools import FittingTools


class Reader:
    """What the streams of one parser share. `id_tables` is None without a vocab."""

    def __init__(self, layout: Layout, limits: Limits, id_tables: IdTables | None) -> None:
        self.layout, self.limits, self.id_tables = layout, limits, id_tables

    @cached_property
    def stencils(self) -> Stencils | None:
        return stencils_of(self.layout, self.limits)

    @property
    def required_tables(self) -> IdTables:
        return IdTables.required(self.id_tables)

    def stream(self, request: Request, whole_calls: WholeCalls, schemas: Schemas) -> Stream:
        turn = self.new_turn(request, whole_calls, schemas)
        if schemas == "ignore" and not request.may_refuse:  # as most are
            return self.open(turn, request, None)
        return self.open(turn, request, self.filters_for(request, schemas))

    def parse(
        self,
        text: str,
        request: Request,
        schemas: Schemas = "ignore",
        token_ids: Sequence[int] | None = None,
        reason: FinishReason = "stop",
    ) -> Message:
        if token_ids is not None:
            text, token_ids = whole_output(self.id_tables, text, as_id_list(token_ids))
        if schemas == "ignore" and token_ids is None and reason == "stop":
            message = read_whole(self.stencils, text, request, self.limits)
            if message:
                return message
        turn = self.new_turn(request, True, schemas)
        stream = self.open(turn, request, self.filters_for(request, schemas))
        return Message.from_events(self.read_all(stream, turn, text, token_ids, reason))

    def read_all(
        self,
        stream: Stream,
        turn: Turn,
        text: str,
        token_ids: Sequence[int] | None,
        reason: FinishReason,
    ) -> list[Event]:
        events = stream.feed(text, token_ids)
        if token_ids and turn.source.look_alikes:
            if not self.required_tables.could_spell(token_ids, text):
                raise ValueError("token_ids are not the ids of this text in this vocabulary")
        return events + stream.finish(reason)

    def new_turn(
        self,
        request: Request,
        whole_calls: WholeCalls,
        schemas: Schemas,
        output: Output | None = None,
    ) -> Turn:
        """Return the state of an output that has not begun. `open` then gives its stream."""
        if isinstance(whole_calls, str):
            check_whole_calls(whole_calls)
        tools = request.toolset
        if schemas == "fit":
            tools = FittingTools(tools)
        layout = self.layout.for_request(bool(tools.entries))
        allows_calls = request.mode != "none"
        if output is None and request.may_refuse and allows_calls:
            output = TextKeepingOutput(self.limits)  # a refused call may come back as content
        elif output is None:
            output = Output(self.limits)
        source = Source(self.limits, layout.stop_tokens)
        turn = Turn(layout, source, output, tools, layout.reads_calls and allows_calls, whole_calls)
        if request.response_format:
            turn.has_answer_format = request.has_answer_format
        return turn

    def filters_for(self, request: Request, schemas: Schemas) -> Filters | None:
        applies_choice = request.may_refuse and request.mode != "none"
        if schemas == "ignore" and not applies_choice:
            return None
        return Filters(
            request, schemas, self.limits, applies_choice=applies_choice, holds_calls=False
        )

    def open(self, turn: Turn, request: Request, filters: Filters | None) -> Stream:
        channels, output = turn.layout.channels, turn.output
        if channels:
            tail = (request.prompt or "")[-PROMPT_TAIL:]
            reading = begin_messages(channels, turn, tail, request.thinking)
        else:
            reading = begin_text(turn, request.prompt, request.thinking, request.is_prompt_unseen)
        stencils = None
        if turn.whole_calls and turn.reads_calls and not turn.has_answer_format:
            if not (output.keeps_text or output.defers_calls):
                stencils = self.stencils
        return Stream(turn, reading, self.id_tables, stencils, filters)
