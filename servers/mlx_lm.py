"""`callsift run mlx_lm.server`.

The server's own loop still ends the reply, and keeps the logprobs. But it gets the tokens without
their text, which goes through callsift instead. Unless it needs them all, it gets only the last.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from time import monotonic
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from callsift import CallEnd, Event, Message, Parser, Request
from callsift.servers import hosting
from callsift.servers.openai import ChunkEncoder, completion

__all__ = ["serve"]

_INTERFACE = {
    "mlx_lm.server:main": "",
    "mlx_lm.server:ModelProvider.load": "model_path",
    "mlx_lm.server:ResponseGenerator.generate": "request generation_args",
    "mlx_lm.server:APIHandler.handle_completion": "request stop_words",
    "mlx_lm.server:APIHandler.generate_response": "text finish_reason",
    "mlx_lm.server:APIHandler.completion_usage_response": "completion_token_count",
    "mlx_lm.server:GenerationArguments": "logprobs top_logprobs",
    "mlx_lm.server:GenerationContext": "text_sm initial_state prompt",
    "mlx_lm.server:Response": "text token finish_reason",
    "mlx_lm.server:TextStateMachine.step": "state text",
    "mlx_lm.server:TextStateMachine.flush": "state",
}


class _Served(NamedTuple):
    parser: Parser
    ends: frozenset[int]  # the ids at which the server stops


_by_tokenizer: WeakKeyDictionary[Any, _Served | None] = WeakKeyDictionary()
_by_name: dict[str, _Served | None] = {}  # as requests name the models


def serve(arguments: Sequence[str]) -> None:
    """Run `mlx_lm.server` with these arguments."""
    hosting.require("mlx_lm", _INTERFACE)
    from mlx_lm import server

    _install()
    sys.argv = ["callsift run mlx_lm.server", *arguments]
    server.main()


@cache
def _install() -> None:
    from mlx_lm.server import APIHandler, ModelProvider

    load, handle_completion = ModelProvider.load, APIHandler.handle_completion

    def load_with_callsift(provider: Any, model_path: str, *others: Any, **keywords: Any) -> Any:
        model, tokenizer = load(provider, model_path, *others, **keywords)
        if tokenizer not in _by_tokenizer:
            parser, ends = hosting.served_parser(tokenizer), frozenset(tokenizer.eos_token_ids)
            _by_tokenizer[tokenizer] = _Served(parser, ends) if parser else None
        _by_name[model_path] = _by_tokenizer[tokenizer]
        return model, tokenizer

    def handle_with_callsift(handler: Any, request: Any, stop_words: list[str]) -> None:
        generator = handler.response_generator
        if request.request_type == "chat":
            handler.response_generator = _ChatReply(handler, generator, stop_words)
        try:
            handle_completion(handler, request, stop_words)
        finally:
            handler.response_generator = generator
            for name in ("generate_response", "completion_usage_response"):
                vars(handler).pop(name, None)

    ModelProvider.load, APIHandler.handle_completion = load_with_callsift, handle_with_callsift


class _ChatReply:
    """Stands between one request's handler and the generator of its tokens."""

    def __init__(self, handler: Any, generator: Any, stop_words: list[str]) -> None:
        from mlx_lm.server import TextStateMachine

        self._handler, self._generator, self._machines = handler, generator, TextStateMachine
        self._stop_words = None  # the state of the server's own search for them
        if stop_words:
            edges = {"normal": [(word, "normal") for word in stop_words]}
            self._stop_words = TextStateMachine(edges).make_state()
        self._events: list[Event] = []
        self._has_call = False
        self._has_begun = False  # to stream
        self._skipped = 0  # tokens that the server has not counted

    def __getattr__(self, name: str) -> Any:
        """All else is the generator's own, such as its settings."""
        return getattr(self._generator, name)

    def generate(self, request: Any, arguments: Any, **keywords: Any) -> tuple[Any, Iterator[Any]]:
        handler = self._handler
        context, tokens = self._generator.generate(request, arguments, **keywords)
        served = _by_name.get(handler.requested_model)
        if served is None:
            return context, tokens
        try:
            asked = Request.from_body(handler.body)
        except (TypeError, ValueError):  # such as a choice that this server would ignore
            return context, tokens
        self._request = replace(asked, prompt=served.parser.prompt_from_ids(context.prompt))
        self._stream = hosting.open_stream(served.parser, self._request, handler.request_id)
        if handler.stream:
            model, name = handler.requested_model, handler.request_id
            self._encoder = ChunkEncoder(model, id=name, request=self._request)
        context.text_sm, context.initial_state = self._machines(), "normal"
        handler.generate_response = self._last_response
        handler.completion_usage_response = self._usage_response
        needs_all = bool(arguments.logprobs or arguments.top_logprobs > 0)
        return context, self._without_text(tokens, served.ends, needs_all=needs_all)

    def _without_text(
        self, tokens: Iterator[Any], ends: frozenset[int], *, needs_all: bool
    ) -> Iterator[Any]:
        next_turn = 0.0  # of the encoder, which shows life when that is due
        for token in tokens:
            events = self._finish(token, ends) if token.finish_reason else self._read(token)
            if events or monotonic() > next_turn:
                self._send(events)
                next_turn = monotonic() + 1
            if not (needs_all or token.finish_reason):
                self._skipped += 1
                continue
            if token.finish_reason == "stop" and self._has_call:
                token.finish_reason = "tool_calls"
            token.text = ""
            yield token

    def _read(self, token: Any) -> list[Event]:
        if self._stop_words is None:
            return self._stream.feed_ids([token.token])
        self._stop_words, text, _ = self._machines.step(self._stop_words, token.text)
        return self._stream.feed(text)

    def _finish(self, last: Any, ends: frozenset[int]) -> list[Event]:
        """What was held as the start of a stop word is text, unless that word has come."""
        if last.finish_reason == "stop" and last.token not in ends:
            return self._stream.finish("unknown")[:-1]
        events = [] if last.finish_reason == "stop" else self._read(last)
        if self._stop_words is not None:
            events += self._stream.feed(self._machines.flush(self._stop_words)[1])
        return events + self._stream.finish(last.finish_reason)[:-1]

    def _send(self, events: list[Event]) -> None:
        for event in events:
            self._has_call |= type(event) is CallEnd
        if not self._handler.stream:
            self._events += events
            return
        for chunk in self._encoder.encode(events):
            self._has_begun = True
            self._handler.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            self._handler.wfile.flush()
        if self._encoder.has_failed:
            raise ConnectionAbortedError("a call broke after it had begun to stream")

    def _last_response(self, *arguments: Any, **keywords: Any) -> Any:
        """The server has no text, so it makes only the last chunk, or the whole reply."""
        response = type(self._handler).generate_response(self._handler, *arguments, **keywords)
        (choice,) = response["choices"]
        if self._handler.stream:
            if self._has_begun:  # a client would join it to the first chunk's
                del choice["delta"]["role"]
            return response
        whole = completion(Message.from_events(self._events), "", id="-", request=self._request)
        choice["message"] = whole["choices"][0]["message"]
        return self._with_all_tokens(response)

    def _usage_response(self, *counts: int) -> Any:
        response = type(self._handler).completion_usage_response(self._handler, *counts)
        return self._with_all_tokens(response)

    def _with_all_tokens(self, response: Any) -> Any:
        response["usage"]["completion_tokens"] += self._skipped
        response["usage"]["total_tokens"] += self._skipped
        return response
