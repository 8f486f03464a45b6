"""TRL reads a rollout with `tokenizer.parse_response`. `use_callsift` makes that callsift.

use_callsift(tokenizer, "hermes", reasoning="qwen3")
GRPOTrainer(model, reward_funcs=[format_reward], tools=[...], processing_class=tokenizer)
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from callsift.servers.transformers import TracedMessage, use_callsift

__all__ = ["TracedMessage", "format_reward", "use_callsift"]

_NOT_PARSED = (
    "format_reward got rollouts that callsift has not parsed. Call use_callsift(tokenizer) before "
    "the trainer is made. RLOOTrainer never parses, and no trainer does for prompts that are plain "
    "text; there, pass functools.partial(format_reward, tokenizer=tokenizer)"
)


def format_reward(
    completions: Sequence[Sequence[Mapping[str, Any]]],
    completion_ids: Sequence[Sequence[int]] = (),
    *,
    tokenizer: Any = None,
    **_: object,
) -> list[float]:
    """Give 1 to a rollout in which each of the model's turns is exact and ends, and else 0.

    With the `tokenizer` from `use_callsift`, it parses the ids itself if the trainer has not.
    """
    rollouts = list(map(_turns_of, completions))
    turns = [turn for rollout in rollouts for turn in rollout]
    if turns and not any(isinstance(turn, TracedMessage) for turn in turns):
        parse = getattr(getattr(tokenizer, "tokenizer", tokenizer), "parse_response", None)
        if not (isinstance(parse, partial) and completion_ids):
            raise ValueError(_NOT_PARSED)
        rollouts = [[parse(ids)] for ids in completion_ids]
    return [float(bool(rollout) and all(map(_is_good, rollout))) for rollout in rollouts]


def _turns_of(completion: Sequence[Mapping[str, Any]]) -> list[object]:
    """An environment's answers have other roles."""
    if isinstance(completion, str):
        return [completion]
    return [turn for turn in completion if turn.get("role", "assistant") == "assistant"]


def _is_good(turn: object) -> bool:
    trace = turn.trace if isinstance(turn, TracedMessage) else None
    return trace is not None and trace.is_exact and trace.message.finish_reason != "length"
