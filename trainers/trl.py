"""TRL reads a rollout with `tokenizer.parse_response`. This makes that callsift.

use_callsift(tokenizer, "hermes", reasoning="qwen3")
GRPOTrainer(model, reward_funcs=[format_reward], tools=[...], processing_class=tokenizer)
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from callsift import Parser, Schemas, Trace
from callsift.trainers._setup import parser_for, turn_ends

__all__ = ["format_reward", "use_callsift"]

T = TypeVar("T")

# TRL parses only with a tokenizer that has a response template. It never looks inside.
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
) -> T:
    """Have a tokenizer, or a processor's, parse with callsift, and return it.

    `parser` is a name, or a `Parser` with a vocab. What `save_pretrained` writes does not change.
    """
    own: Any = (
        tokenizer if hasattr(tokenizer, "get_vocab") else getattr(tokenizer, "tokenizer", tokenizer)
    )
    if vars(own).pop("save_pretrained", None):  # from an earlier call
        own.response_template = None
    loaded = parser if isinstance(parser, Parser) else parser_for(own, parser, reasoning)
    own.parse_response = _ResponseReader(loaded, schemas, own.eos_token or "")
    if getattr(own, "response_template", None) is None:
        own.response_template = _STAND_IN
        own.save_pretrained = partial(_save_without_stand_in, own)
    return tokenizer


def format_reward(completions: Sequence[Sequence[Mapping[str, Any]]], **_: object) -> list[float]:
    """Give 1 to a rollout in which each of the model's turns is exact and ends, and else 0."""
    rewards = []
    for completion in completions:
        turns = (
            [] if isinstance(completion, str) else [m for m in completion if m["role"] != "tool"]
        )
        if not (turns and all(isinstance(turn, TracedMessage) for turn in turns)):
            raise ValueError(
                "format_reward needs conversational prompts, and use_callsift(tokenizer) before "
                "the trainer is made"
            )
        rewards.append(float(all(_is_good(getattr(turn, "trace", None)) for turn in turns)))
    return rewards


def _is_good(trace: Trace | None) -> bool:
    return trace is not None and trace.is_exact and trace.message.finish_reason != "length"


class _ResponseReader:
    """Stands in for the tokenizer's method, and pickles with it."""

    def __init__(self, parser: Parser, schemas: Schemas, end_of_text: str) -> None:
        self._parser, self._schemas, self._end_of_text = parser, schemas, end_of_text
        self._ends = sorted(turn_ends(parser))

    def __call__(
        self, response: Any, *, prefix: Any = None, tools: Iterable[object] | None = None
    ) -> Any:
        """Take text or ids, of one rollout or of a batch, as transformers' own method does."""
        response, prefix = _listed(response), _listed(prefix)
        if not _is_batch(response):
            return self._read(response, prefix, tools)
        prefixes = prefix if _is_batch(prefix) else [prefix] * len(response)
        return [
            self(one, prefix=own, tools=tools) for one, own in zip(response, prefixes, strict=True)
        ]

    def _read(self, response: Any, prefix: Any, tools: Iterable[object] | None) -> TracedMessage:
        parser = self._parser
        prompt = prefix if isinstance(prefix, str | None) else parser.prompt_from_ids(prefix)
        tools = tools or None  # a trainer that has none gives an empty list
        keywords: dict[str, Any] = {"tools": tools, "prompt": prompt, "schemas": self._schemas}
        if isinstance(response, str):
            keywords["text"] = response.removesuffix(self._end_of_text)
        else:
            has_ended = not set(response).isdisjoint(self._ends)
            keywords |= {"token_ids": response, "finish_reason": "stop" if has_ended else "length"}
        try:
            trace = parser.trace(**keywords)
        except ValueError:  # a model's output layer may be larger than its vocabulary
            return TracedMessage(parser.parse(**keywords).for_chat_template())
        message = TracedMessage(trace.message.for_chat_template())
        message.trace = trace
        return message


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _is_batch(value: Any) -> bool:
    is_filled = isinstance(value, list | tuple) and len(value) > 0
    return is_filled and isinstance(_listed(value[0]), str | list | tuple)


def _save_without_stand_in(tokenizer: Any, *arguments: Any, **keywords: Any) -> Any:
    plain = copy.copy(tokenizer)
    plain.response_template = None
    return type(tokenizer).save_pretrained(plain, *arguments, **keywords)
