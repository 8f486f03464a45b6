"""The reasoning half.

vLLM chains two halves, but only this one sees the prompt and only the other knows the tools. So
when both are callsift's, this one passes the text through, and the other reads it all in one pass.
"""

import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaMessage
from vllm.reasoning import ReasoningParser

from callsift import Message, Stream
from callsift.servers._hosts import log_problem, model_of
from callsift.servers.vllm._deltas import delta_message
from callsift.servers.vllm._reasoning_end import ReasoningEnd

_latest = threading.local()  # vLLM builds a request's tool half right after its reasoning half


def claim_reasoning_half(tool_half: Any) -> "ReasoningHalf | None":
    """Pair a tool half with the reasoning half that was built just before it, if there is one."""
    offer = vars(_latest).pop("half", None)
    half: ReasoningHalf | None = offer and offer()
    if half is None or half.model_tokenizer is not tool_half.model_tokenizer:
        return None
    half.partner = weakref.ref(tool_half)
    return half


class ReasoningHalf(ReasoningParser):
    name: str
    engine_based_streaming = True

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self._parser = model_of(tokenizer).parser(None, self.name)
        options = kwargs.get("chat_template_kwargs") or {}
        self.thinking: bool | None = options.get("enable_thinking", options.get("thinking"))
        self.partner: weakref.ref[Any] | None = None
        self._prompt_ids: Sequence[int] = ()
        self._stream: Stream | None = None
        self._end = ReasoningEnd(self._parser)
        _latest.half = weakref.ref(self)

    @property
    def opens_reasoning_in_content(self) -> bool:
        """vLLM asks this only when there is no tool half, and then sends all the output here."""
        vars(_latest).pop("half", None)
        return True

    @property
    def reasoning_start_str(self) -> str | None:
        return next(iter(self._parser.reasoning_markers[0]), None)

    @property
    def reasoning_end_str(self) -> str | None:
        return next(iter(self._parser.reasoning_markers[1]), None)

    @property
    def prompt(self) -> str | None:
        return self._parser.prompt_from_ids(self._prompt_ids)

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        vars(_latest).pop("half", None)
        self._prompt_ids = prompt_token_ids

    adjust_initial_state_from_prompt = set_prompt_token_ids

    def adjust_request(self, request: Any) -> Any:
        keep_special_tokens(request)
        return request

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        return self._parser.reasoning_ended(input_ids)

    def is_reasoning_end_streaming(
        self, input_ids: Sequence[int], delta_ids: Iterable[int]
    ) -> bool:
        return self._end.reached(input_ids, len(tuple(delta_ids)))

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        if self.partner:
            return input_ids
        _, ends = self._parser.reasoning_markers
        closers = [
            n for n, token in enumerate(input_ids) if token in map(self._parser.vocab.get, ends)
        ]
        return input_ids[closers[0] + 1 :] if closers else input_ids

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        return self._parser.count_reasoning_tokens(self._prompt_ids, token_ids)

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        message: Message
        if self.partner and (tool_half := self.partner()):
            message = tool_half.read_whole(model_output, request)
        else:
            message = self._parser.parse(model_output, prompt=self.prompt, thinking=self.thinking)
            for problem in message.problems:
                log_problem(problem)
        return message.reasoning, message.content

    def extract_reasoning_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
    ) -> DeltaMessage | None:
        if self.partner:
            return DeltaMessage(content=delta_text)
        if self._stream is None:
            self._stream = self._parser.stream(prompt=self.prompt, thinking=self.thinking)
        return delta_message(self._stream.feed(delta_text, delta_token_ids))

    def has_engine_confirmed_reasoning_end(self) -> bool:
        # Wait for content, as the newlines after the closer are still this half's to drop.
        return bool(self.partner or (self._stream and self._stream.has_content))

    def finish_streaming(self) -> DeltaMessage | None:
        stream, self._stream = self._stream, None
        return delta_message(stream.finish()) if stream else None


def keep_special_tokens(request: Any) -> None:
    request.skip_special_tokens = False
    if hasattr(request, "spaces_between_special_tokens"):
        request.spaces_between_special_tokens = False
