"""Which of a vocabulary's own tokens end an output, whatever format the model writes."""

from collections.abc import Collection

# A bare `tokenizer.json` does not say which of its added tokens is the end of text.
_USUAL_NAMES = (
    "<|im_end|>",
    "<|endoftext|>",
    "<|eot_id|>",
    "<|end_of_text|>",
    "<end_of_turn>",
    "<eos>",
    "</s>",
)


def usual_ends(added: Collection[str] | None, end_of_text: str | None) -> list[str]:
    """Return the tokenizer's end of text, and the added tokens that are named like one."""
    named = [token for token in _USUAL_NAMES if token in (added or ())]
    if not end_of_text:
        return named
    return [*named, end_of_text]
