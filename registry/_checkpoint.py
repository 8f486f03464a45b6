"""What a checkpoint's tokenizer and generation config would do wrong, given its chat template."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from tokenizers import Tokenizer

from callsift._parser import Parser
from callsift.registry._faults import CALLS, TOOLS
from callsift.registry._probes import ANSWER, Probes
from callsift.registry._sandbox import TemplateError
from callsift.registry._templates import EOS, RESULT, Dialect, SampleReply, with_what_follows

_CONTROL_TOKEN = re.compile(r"<[|｜][^<>|｜\s]+[|｜]>")


def unstopped_turns(
    probes: Probes, tokenizer: Tokenizer, end_of_text: str, stop_ids: Collection[int]
) -> Iterator[str]:
    """A turn stops if any token between it and the next role's words is a stop token.

    Its end as the last turn counts too, as some templates write another in history.
    """
    added = tokenizer.get_added_tokens_decoder()
    stops = [tokenizer.id_to_token(one) or f"id {one}" for one in sorted(stop_ids)]
    turns = [("an answer", SampleReply(ANSWER), Dialect(), ANSWER)]
    for trial in probes.trials[:1]:
        turns.append(("calls", SampleReply(calls=CALLS[:1]), trial.dialect, CALLS[0][1]["qztext"]))
    for label, reply, dialect, last_words in turns:
        with suppress(TemplateError):
            text = with_what_follows(probes.sandboxed, reply, TOOLS, dialect)
            gap, found, _ = text.rpartition(last_words)[2].partition(RESULT)
            gap, last = gap.replace(EOS, end_of_text), probes.render(reply, dialect, TOOLS).turn
            ending = last.rpartition(last_words)[2] + gap
            ids = tokenizer.encode(ending, add_special_tokens=False).ids
            if found and added.keys() & ids and not {*ids} & {*stop_ids}:
                yield (
                    f"The end of a turn with {label} is not among the generation config's stop "
                    f"tokens {stops}, so the model will write on into the next turn: {gap[:160]!r}"
                )
                return


def split_markers(probes: Probes, parser: Parser, tokenizer: Tokenizer) -> Iterator[str]:
    """Only markers that the template prints count."""
    turns = [probes.plain, probes.reasoning, *(p for trial in probes.trials for p in trial.probes)]
    printed = "".join([*probes.prompts, *(probe.turn for probe in turns if probe)])
    usual = set(_CONTROL_TOKEN.findall(" ".join(parser.markers)))
    for half in filter(None, (parser.tool_format, parser.reasoning_style)):
        usual |= {*half.required_tokens, *half.usual_tokens}
    for marker in sorted(one for one in usual if one in printed):
        pieces = tokenizer.encode(marker, add_special_tokens=False).tokens
        if marker not in pieces and len(pieces) > 1:
            yield (
                f"The marker {marker!r} is one token in its family, but not here, so a server "
                f"cannot tell it from text that quotes it, and the model may misspell it: {pieces}"
            )
