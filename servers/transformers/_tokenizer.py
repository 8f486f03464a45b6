"""Giving a tokenizer callsift's parsing, behind transformers' own two methods.

Pipelines and TRL call `parse_response`, and the server also `get_response_parser`.
"""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar

import callsift
from callsift import Parser, Request, Schemas, Stream, Trace
from callsift.servers.hosting import ReportedStream, turn_ends
from callsift.servers.transformers._regions import RegionStream

T = TypeVar("T")

# transformers parses only with a tokenizer that has a response template. It never looks inside.
_STAND_IN = {"parsed_by": "callsift"}


class TracedMessage(dict[str, Any]):
    """An assistant's message, as a chat template takes it, with the trace of its rollout."""

    trace: Trace | None = None
    """None if the model sampled an id that its vocabulary lacks."""


def use_callsift(
    tokenizer: T,
    parser: str | Parser = "auto",
    reasoning: str | None = None,
    *,
    schemas: Schemas = "fit",
    tools: Iterable[object] | None = None,
) -> T:
    """Have a tokenizer, or a processor's, parse with callsift, and return it.

    `parser` is a name, or a `Parser` with a vocab. `tools` count where a caller gives none. What
    `save_pretrained` writes does not change.
    """
    if not isinstance(parser, Parser):
        style = "auto" if parser == "auto" and reasoning is None else reasoning
        parser = callsift.for_model(tokenizer, parser, style)
    ResponseReader(parser, schemas, tools).stand_in_for(tokenizer)
    return tokenizer


class ResponseReader:
    """Has the tokenizer's two methods, and pickles with it."""

    arguments_as_text = False

    def __init__(self, parser: Parser, schemas: Schemas, tools: Iterable[object] | None) -> None:
        self._parser, self._schemas = parser, schemas
        self._tools = Request(tools).tools
        self._ends = sorted(turn_ends(parser))  # a set might pickle in another order each time
        self._end_of_text = ""

    def stand_in_for(self, model: Any) -> None:
        tokenizer = model if hasattr(model, "get_vocab") else getattr(model, "tokenizer", model)
        self._end_of_text = tokenizer.eos_token or ""
        if getattr(tokenizer, "response_template", None) is None:
            tokenizer.response_template = _STAND_IN
            tokenizer.save_pretrained = partial(_save_without_stand_in, tokenizer)
        tokenizer.parse_response = partial(_unless_described, tokenizer, self.parse_response)
        tokenizer.get_response_parser = partial(
            _unless_described, tokenizer, self.get_response_parser
        )

    def parse_response(
        self, response: Any, *, prefix: Any = None, tools: Iterable[object] | None = None
    ) -> Any:
        """Take text or ids, of one output or of a batch."""
        response, prefix = _listed(response), _listed(prefix)
        if not _is_batch(response):
            return self._read(response, self._request(prefix, tools))
        prefixes = prefix if _is_batch(prefix) else [prefix] * len(response)
        return [
            self.parse_response(one, prefix=own, tools=tools)
            for one, own in zip(response, prefixes, strict=True)
        ]

    def get_response_parser(
        self, *, prefix: Any = None, tools: Iterable[object] | None = None, token_ids: bool = False
    ) -> RegionStream:
        """The stream takes both text and ids, whatever `token_ids` says."""
        stream = self._open(self._request(_listed(prefix), tools))
        return RegionStream(stream, frozenset(self._ends), arguments_as_text=self.arguments_as_text)

    def _request(self, prefix: Any, tools: Iterable[object] | None) -> Request:
        if _is_batch(prefix):  # of one, as `apply_chat_template` gives it
            (prefix,) = map(_listed, prefix)
        prompt = prefix if isinstance(prefix, str | None) else self._parser.prompt_from_ids(prefix)
        return Request(tools or self._tools, prompt=prompt)  # a trainer with none gives a []

    def _open(self, request: Request) -> Stream | ReportedStream:
        return self._parser.stream(request=request, whole_calls=True, schemas=self._schemas)

    def _read(self, response: Any, request: Request) -> dict[str, Any]:
        keywords: dict[str, Any] = {"request": request, "schemas": self._schemas}
        if isinstance(response, str):
            keywords["text"] = response.removesuffix(self._end_of_text)
        else:
            has_ended = not set(response).isdisjoint(self._ends)
            keywords |= {"token_ids": response, "finish_reason": "stop" if has_ended else "length"}
        try:
            trace = self._parser.trace(**keywords)
        except ValueError:  # a model's output layer may be larger than its vocabulary
            return TracedMessage(self._parser.parse(**keywords).for_chat_template())
        message = TracedMessage(trace.message.for_chat_template())
        message.trace = trace
        return message


def _unless_described(tokenizer: Any, method: Any, *arguments: Any, **keywords: Any) -> Any:
    """Call our method, unless the caller brings another response template than the tokenizer's."""
    place, name = (1, "schema") if method.__name__ == "parse_response" else (0, "response_template")
    template = arguments[place] if len(arguments) > place else keywords.get(name)
    if template is not None and template != tokenizer.response_template:
        return getattr(type(tokenizer), method.__name__)(tokenizer, *arguments, **keywords)
    keywords.pop(name, None)
    return method(*arguments[:place], **keywords)


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _is_batch(value: Any) -> bool:
    is_filled = isinstance(value, list | tuple) and len(value) > 0
    return is_filled and isinstance(_listed(value[0]), str | list | tuple)


def _save_without_stand_in(tokenizer: Any, *arguments: Any, **keywords: Any) -> Any:
    plain = copy.copy(tokenizer)
    plain.response_template = None
    return type(tokenizer).save_pretrained(plain, *arguments, **keywords)
