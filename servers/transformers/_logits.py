"""Holding transformers' `generate()` to a parser's decoding grammar."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal
from weakref import WeakKeyDictionary

from callsift import Parser, Request

# Reading a tokenizer takes longer than compiling a grammar, and a compiler caches what it has made.
_compilers: "WeakKeyDictionary[Any, dict[object, Any]]" = WeakKeyDictionary()


class GrammarProcessor:
    """Pass one as `generate(logits_processor=[...])`, so that the calls which come out are valid.

    The arguments from `tools` to `request` are those of `Parser.structural_tag`.
    """

    def __init__(
        self,
        parser: Parser,
        tokenizer: Any,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        *,
        parallel_tool_calls: bool = True,
        strict: bool | Literal["by_default"] | None = None,
        thinking: bool | None = None,
        prompt: str | None = None,
        answer: Mapping[str, Any] | None = None,
        always: bool = False,
        has_budget: bool = False,
        request: Request | None = None,
        eos_token_ids: Iterable[int] = (),
    ) -> None:
        try:
            import xgrammar
        except ImportError as error:
            raise ImportError("GrammarProcessor needs the extra: callsift[grammars]") from error
        self._xgrammar, self._size = xgrammar, len(tokenizer)
        tag = parser.structural_tag(
            tools,
            tool_choice,
            parallel_tool_calls,
            strict,
            thinking,
            prompt=prompt,
            answer=answer,
            always=always,
            has_budget=has_budget,
            request=request,
        )
        stops = sorted({tokenizer.eos_token_id, *eos_token_ids} - {None})
        self._grammar = tag and self._compiler(tokenizer, stops).compile_structural_tag(
            json.dumps(tag)
        )
        self._prompts: list[list[int]] = []
        self._rows: list[tuple[Any, list[int]]] = []  # a matcher, and the ids that it has taken
        self._length = 0

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self._grammar is None:
            return scores
        sequences = input_ids.tolist()
        if self._is_new_prompt(sequences):
            self._prompts = sequences
            self._rows = [(self._xgrammar.GrammarMatcher(self._grammar), []) for _ in sequences]
        self._length = len(sequences[0])
        mask = self._xgrammar.allocate_token_bitmask(len(sequences), self._size)
        for row, (matcher, taken) in enumerate(self._rows):
            _follow(matcher, taken, sequences[row][len(self._prompts[0]) :])
            if not matcher.is_terminated():
                matcher.fill_next_token_bitmask(mask, row)
        scores, size = scores.clone(), min(self._size, scores.shape[-1])
        self._xgrammar.apply_token_bitmask_inplace(scores, mask.to(scores.device), vocab_size=size)
        scores[:, size:] = float("-inf")  # a model may have more logits than there are tokens
        return scores

    def _is_new_prompt(self, sequences: list[list[int]]) -> bool:
        """Whether another `generate()` has begun, perhaps on a conversation that has grown."""
        start = len(self._prompts[0]) if self._prompts else 0
        if [ids[:start] for ids in sequences] != self._prompts:
            return True
        has_ended = any(
            matcher.is_terminated() or matcher.is_completed() for matcher, _ in self._rows
        )
        return has_ended and len(sequences[0]) > self._length + 1

    def _compiler(self, tokenizer: Any, stops: list[int]) -> Any:
        known, key = _compilers.setdefault(tokenizer, {}), (self._size, *stops)
        if key not in known:
            vocabulary = self._xgrammar.TokenizerInfo.from_huggingface(
                tokenizer, vocab_size=self._size, stop_token_ids=stops
            )
            known[key] = self._xgrammar.GrammarCompiler(vocabulary, cache_limit_bytes=1 << 28)
        return known[key]


def _follow(matcher: Any, taken: list[int], generated: list[int]) -> None:
    """Bring a matcher to the end of what was generated. Beam search may have swapped its row."""
    pairs = enumerate(zip(taken, generated, strict=False))
    kept = next((at for at, (old, new) in pairs if old != new), min(len(taken), len(generated)))
    if kept < len(taken):
        matcher.rollback(len(taken) - kept)
        del taken[kept:]
    for token in generated[kept:]:
        if matcher.is_terminated() or not matcher.accept_token(token):
            break  # padding follows the end, and a beam that is dead may hold anything
        taken.append(token)
