"""verl's tool parsers, by name: `actor_rollout_ref.rollout.multi_turn.format=callsift_hermes`.

verl shows a parser no prompt, so the environment or `register` says how reasoning begins.
"""

import os
import threading
from typing import Any
from weakref import WeakKeyDictionary

from callsift import Parser, Request, for_model
from callsift._request import with_unseen_prompt
from callsift.servers._reporting import settings
from callsift.servers.hosting import turn_ends

__all__ = ["register"]

_Names = tuple[str, str | None]
# verl makes a tool parser for each rollout, so what needs the tokenizer is kept here.
_parsers: WeakKeyDictionary[Any, dict[_Names, Parser]] = WeakKeyDictionary()
_lock = threading.Lock()


def register(
    name: str, parser: str, reasoning: str | None = None, *, thinking: bool | None = None
) -> None:
    """Give verl a tool parser called `name`. `thinking` says whether the prompt opens reasoning.

    Left out, the last two come from `CALLSIFT_REASONING` and `CALLSIFT_THINKING`.
    """
    from verl.experimental.agent_loop.tool_parser import FunctionCall, ToolParser

    class CallsiftToolParser(ToolParser):
        def __init__(self, tokenizer: Any) -> None:
            super().__init__(tokenizer)
            style = reasoning or os.environ.get("CALLSIFT_REASONING", "").strip() or None
            self._parser = _loaded(tokenizer, (parser, style))
            self._thinking = settings.thinking() if thinking is None else thinking

        @property
        def stop_token_ids(self) -> list[int]:
            return sorted(turn_ends(self._parser))

        async def extract_tool_calls(
            self, responses_ids: list[int], tools: list[Any] | None = None
        ) -> tuple[str, list[Any]]:
            has_ended = not turn_ends(self._parser).isdisjoint(responses_ids)
            ending: Any = "stop" if has_ended else "unknown"  # an engine may leave the token out
            declared = [tool.model_dump(exclude_none=True) for tool in tools or ()]
            request = Request(declared or None, thinking=self._thinking)
            message = self._parser.parse(
                token_ids=responses_ids,
                request=with_unseen_prompt(request),
                finish_reason=ending,
                schemas=settings.schemas(),
            )
            calls = [
                FunctionCall(name=call.name, arguments=call.arguments, tool_call_id=call.id)
                for call in message.tool_calls
            ]
            return message.content or "", calls

    ToolParser.register(name)(CallsiftToolParser)


def _loaded(tokenizer: Any, names: _Names) -> Parser:
    with _lock:
        known = _parsers.setdefault(tokenizer, {})
        if names not in known:
            name, style = names
            known[names] = for_model(tokenizer, name, style or ("auto" if name == "auto" else None))
        return known[names]
