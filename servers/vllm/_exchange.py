"""One request and one of its outputs, whichever of vLLM's interfaces they come through."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from vllm.exceptions import GenerationError
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel
from vllm.tool_parsers.utils import get_function_tools, require_function_tools

from callsift import Message, Request, WholeCalls
from callsift.servers._hosts.grammar import ANY_ANSWER, may_reason
from callsift.servers._hosts.models import model_of
from callsift.servers._hosts.streams import Readable, ReportedStream, ends_a_call
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._reporting.settings import schemas, whole_calls
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.endings import Ending
from callsift.servers._wires.gate import CallGate, Pulse, WireEvent
from callsift.servers._wires.ids import CallIds
from callsift.servers.vllm._auto import flagged_template
from callsift.servers.vllm._batches import Batches
from callsift.servers.vllm._constraints import Constraint, constrain
from callsift.servers.vllm._deltas import is_running_text
from callsift.servers.vllm._forced import ForcedStream
from callsift.servers.vllm._strays import WithoutStrays, strays_of

_TOKEN_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_LONGEST_STOP = 64  # tokens


class _Note(NamedTuple):
    """vLLM adjusts a request with one parser and reads it with others, so the request has this."""

    constraint: Constraint = Constraint.NATIVE
    wants_special_tokens: bool = False


class Exchange:
    """`options` are the keywords with which vLLM builds a parser."""

    def __init__(
        self, tokenizer: Any, tool: str | None, reasoning: str | None, **options: Any
    ) -> None:
        self.model = model_of(tokenizer, flagged_template)
        self.parser = self.model.parser(tool, reasoning)
        switches = options.get("chat_template_kwargs") or {}
        switch = switches.get("enable_thinking", switches.get("thinking"))
        self.thinking = None if switch is None else bool(switch)
        self._context_size = getattr(options.get("model_config"), "max_model_len", None)
        self._prompt_ids: Sequence[int] = ()
        self._reply: ReportedStream | None = None
        self._gate, self.pulse = CallGate(True), Pulse()
        self._batches: Batches | None = None
        self._ids: CallIds | None = None  # until there is a call
        self._tokens = 0
        self._last_ids: deque[int] = deque(maxlen=_LONGEST_STOP)
        self._counted = 0
        self.is_finished = False

    def set_prompt(self, prompt_ids: Sequence[int]) -> None:
        if prompt_ids is not self._prompt_ids:
            self._prompt_ids = prompt_ids
            for derived in ("prompt", "_counter"):
                vars(self).pop(derived, None)

    @cached_property
    def prompt(self) -> str | None:
        return self.parser.prompt_from_ids(self._prompt_ids) if self.model.vocab else None

    def is_past_reasoning(self, token_ids: Sequence[int]) -> bool:
        """Whether a grammar that knows nothing of reasoning may begin after these ids."""
        prompt = self.parser.prompt_from_ids(token_ids) or ""
        return not may_reason(self.parser, prompt, self.thinking)

    def adjust(self, request: Any, level: ToolStrictLevel | None) -> None:
        """Set the request's grammar."""
        if request.tool_choice == "required" and self.parser.reads_calls:
            require_function_tools(request.tools or ())
        constraint = constrain(self.model, self.parser, self._asked(request), request, level)
        self.keep_special_tokens(request)
        _notes(request)["callsift"] = _note_on(request)._replace(constraint=constraint)

    @staticmethod
    def keep_special_tokens(request: Any) -> None:
        note = _Note(wants_special_tokens=request.skip_special_tokens is False)
        _notes(request).setdefault("callsift", note)
        request.skip_special_tokens = False
        if hasattr(request, "spaces_between_special_tokens"):
            request.spaces_between_special_tokens = False

    def read_whole(self, text: str, token_ids: Sequence[int], request: Any) -> Message:
        reply = self._open(request, True)
        events = reply.feed(text, self._with_text(token_ids, text, is_last=True))
        self.is_finished = True
        return Message.from_events(events + reply.finish(self._ending(request)))

    def read_delta(
        self, text: str, token_ids: Sequence[int], request: Any, *, is_last: bool
    ) -> Sequence[WireEvent]:
        if self._reply is None:
            self._reply = self._open(request, whole := whole_calls())
            self._gate = CallGate(whole)
            self._batches = Batches() if whole == "short" else None
        events = self._reply.feed(text, self._with_text(token_ids, text, is_last=is_last))
        if is_last:
            events += self._reply.finish(self._ending(request))
            self._reply, self.is_finished = None, True
        if events and self._batches:
            events = self._batches.convert(events)
        if not events or is_running_text(events):
            return events
        try:
            return self._gate.convert(events)
        except BrokenCallError as error:
            raise GenerationError(str(error)) from None

    def unique_id(self, wanted: str, request: Any) -> str:
        if self._ids is None:
            self._ids = CallIds.after(request and vars(request))  # pydantic is slow to miss a field
        return self._ids.unique(wanted)

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        if len(token_ids) < self._counted:  # they are another output's
            vars(self).pop("_counter", None)
        self._counted = len(token_ids)
        return self._counter(token_ids, self.is_finished)

    @cached_property
    def _counter(self) -> Callable[[Sequence[int], bool], int]:
        return self.parser.reasoning_counter(prompt=self.prompt, thinking=self.thinking)

    def _asked(self, request: Any, *, is_answer: bool = False) -> Request:
        if request is None:  # a reasoning half is not shown it
            return Request((), prompt=self.prompt, thinking=self.thinking)
        asked = Request(
            get_function_tools(request.tools or ()) if self.parser.reads_calls else (),
            request.tool_choice,
            request.parallel_tool_calls,
            ANY_ANSWER if is_answer else None,
            self.prompt,
            self.thinking,
        )
        # The choice may name only tools that vLLM runs itself.
        if asked.allowed and not any(asked.allows(tool["name"]) for tool in asked.functions):
            return replace(asked, tool_choice="none")
        return asked

    def _open(self, request: Any, whole: WholeCalls) -> ReportedStream:
        self._tokens, self.is_finished = 0, False
        self._last_ids.clear()
        note = _note_on(request)
        asked = self._asked(request, is_answer=note.constraint is Constraint.ANSWER)
        stream: Readable
        if note.constraint is Constraint.JSON_CALLS:
            stream = ForcedStream(self.parser, asked, whole)
        else:
            stream = self.parser.stream(request=asked, whole_calls=whole, schemas=schemas())
        if not note.wants_special_tokens:
            stream = WithoutStrays(stream, strays_of(self.model, self.parser))
        return ReportedStream(stream, Reporter(self.parser, asked, request and request.request_id))

    def _with_text(self, ids: Sequence[int], text: str, *, is_last: bool) -> Sequence[int] | None:
        """Note the ids, and return those that have text. The token that ends an output has none."""
        if not ids:
            return ids if self._tokens else None
        self._tokens += len(ids)
        self._last_ids.extend(ids)
        if not is_last:
            return ids
        last = self.model.special_tokens.get(ids[-1])
        return ids[:-1] if last and not text.endswith(last) else ids

    def _ending(self, request: Any) -> Ending:
        """vLLM does not pass the finish reason, but the ids nearly always show it."""
        if self._tokens and self.model.vocab and self._has_stopped(request):
            return "stop"
        limits = [getattr(request, name, None) for name in _TOKEN_LIMITS]
        limits = [next(filter(None, limits), None)]
        if self._context_size:
            limits.append(self._context_size - len(self._prompt_ids))
        return "length" if any(0 < (n or 0) <= self._tokens for n in limits) else "unknown"

    def _has_stopped(self, request: Any) -> bool:
        """A step may go on past a stop string, so the last id counts only without one."""
        given = getattr(request, "stop", None) or ()
        stops = [given] if isinstance(given, str) else given
        tail = self.parser.spell([*self._last_ids]) if stops else ""
        matched = [stop for stop in stops if stop in tail]
        if matched:
            return all(ends_a_call(self.parser, stop) for stop in matched)
        return self._last_ids[-1] in self.parser.stop_ids


def _notes(request: Any) -> Any:
    return request.__pydantic_private__


def _note_on(request: Any) -> _Note:
    if request is None:  # the text goes on to another parser, which may need any token
        return _Note(wants_special_tokens=True)
    note: _Note = _notes(request).get("callsift") or _Note()
    return note
