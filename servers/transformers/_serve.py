"""`callsift run transformers serve`.

Each tokenizer that the server loads gets our parsing. The server asks it for whole replies by
itself, and is made to ask it for streams. It passes on only the tools, so the rest of a request
comes through a context variable.
"""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial, partialmethod
from typing import Any

from callsift import Message, Parser, Request
from callsift.servers import hosting
from callsift.servers.transformers._tokenizer import ResponseReader

_SERVING = "transformers.cli.serving"
_BUILDS = "processor config input_ids tools"
_INTERFACE = {
    "transformers.cli.transformers:app": "",
    "transformers.cli.serve:Serve.run": "",
    "transformers.cli.serve:Serve.run_api_servers": "count",
    f"{_SERVING}.model_manager:ModelLoader.load_processor": "model_id",
    f"{_SERVING}.chat_completion:ChatCompletionHandler.handle_request": "body",
    f"{_SERVING}.chat_completion:build_response_parser": _BUILDS,
    f"{_SERVING}.chat_completion:parse_assistant_message": f"{_BUILDS} generated_ids",
    f"{_SERVING}.response:ResponseHandler.handle_request": "body",
    f"{_SERVING}.response:build_response_parser": _BUILDS,
    f"{_SERVING}.response:parse_assistant_message": f"{_BUILDS} generated_ids",
    f"{_SERVING}.utils:response_events_to_chunks": "events",
    "transformers:PreTrainedTokenizerBase.parse_response": "response schema prefix tools",
}
_asked: ContextVar[Request | None] = ContextVar("callsift_request", default=None)


def serve(arguments: Sequence[str]) -> None:
    """Run transformers' command, whose first argument is `serve`."""
    if list(arguments[:1]) != ["serve"]:
        raise ValueError("only its server parses, so say: callsift run transformers serve ...")
    hosting.require("transformers", _INTERFACE)
    from transformers.cli.transformers import app

    _install()
    app(list(arguments), prog_name="callsift run transformers")


class ServedReader(ResponseReader):
    """It reports as every host does, and traces nothing. A request without tools gets no calls."""

    arguments_as_text = True

    def __init__(self, parser: Parser) -> None:
        super().__init__(parser, "fit", [])

    def _request(self, prefix: Any, tools: Iterable[object] | None) -> Request:
        shown, asked = super()._request(prefix, tools), _asked.get()
        if asked is None or not asked.tools:
            return shown
        # The server ignores a `response_format`, so the model may call whatever that says.
        return replace(asked, prompt=shown.prompt, thinking=None, response_format=None)

    def _open(self, request: Request) -> hosting.ReportedStream:
        return hosting.open_stream(self._parser, request, whole_calls=True)

    def _read(self, response: Any, request: Request) -> dict[str, Any]:
        stream = self._open(request)
        has_ended = bool(response) and response[-1] in self._ends
        events = stream.feed_ids(response) + stream.finish("stop" if has_ended else "length")
        return Message.from_events(events).for_chat_template(arguments_as_text=True)


@cache
def _install() -> None:
    from transformers.cli.serve import Serve
    from transformers.cli.serving import chat_completion, response
    from transformers.cli.serving.model_manager import ModelLoader

    load_processor, run_api_servers = ModelLoader.load_processor, Serve.run_api_servers

    def load_with_callsift(loader: Any, model_id: str) -> Any:
        processor = load_processor(loader, model_id)
        parser = hosting.served_parser(processor)
        if parser:
            ServedReader(parser).stand_in_for(processor)
        return processor

    def run_each_with_callsift(command: Any, count: int) -> None:
        command.run = partial(_run_in_a_new_process, command)
        run_api_servers(command, count)

    ModelLoader.load_processor, Serve.run_api_servers = load_with_callsift, run_each_with_callsift
    for handlers in (chat_completion, response):
        handlers.build_response_parser = partial(_stream_for, handlers.build_response_parser)
    for handler in (chat_completion.ChatCompletionHandler, response.ResponseHandler):
        handler.handle_request = partialmethod(_handle, handler.handle_request)


async def _handle(handler: Any, hosts_own: Any, body: dict[str, Any], request_id: str) -> Any:
    try:
        _asked.set(Request.from_body(body))
    except (TypeError, ValueError):  # such as a choice that this server would ignore
        _asked.set(None)
    reply = await hosts_own(handler, body, request_id)
    if body.get("stream") and body.get("tools"):
        reply.body_iterator = hosting.showing_life(reply.body_iterator)
    return reply


def _run_in_a_new_process(command: Any, *arguments: object) -> None:
    _install()
    type(command).run(command, *arguments)


def _stream_for(
    hosts_own: Any, processor: Any, config: Any, input_ids: Any, tools: Any = None
) -> Any:
    tokenizer = getattr(processor, "tokenizer", processor)
    if "get_response_parser" not in vars(tokenizer):
        return hosts_own(processor, config, input_ids, tools=tools)
    return tokenizer.get_response_parser(prefix=input_ids, tools=tools, token_ids=True)
