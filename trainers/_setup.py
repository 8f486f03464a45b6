"""What the adapters work out once, so that no rollout needs the tokenizer."""

from dataclasses import replace
from typing import Any

from callsift import Parser, Vocab
from callsift.servers._hosts.names import AUTO
from callsift.servers._hosts.selection import Selection, choose, template_for_tools


def parser_for(tokenizer: Any, name: str, reasoning: str | None) -> Parser:
    """Load a parser with the tokenizer's vocab. `auto` is chosen as the servers choose it."""
    selection = Selection(name, reasoning)
    if AUTO in (name, reasoning):
        template = template_for_tools(getattr(tokenizer, "chat_template", None))
        found = choose(template, getattr(tokenizer, "response_template", None))
        if name == AUTO and not found.tool:
            why = found.note or "it has no chat template"
            raise ValueError(f"no tool format fits this tokenizer, so name one: {why}")
        selection = found if name == AUTO else replace(found, tool=name)
        if reasoning not in (AUTO, None):
            selection = replace(selection, reasoning=reasoning)
    return selection.load(Vocab.from_tokenizer(tokenizer))


def turn_ends(parser: Parser) -> frozenset[int]:
    """Return the ids that end a rollout. In a channel format, one stop id also ends reasoning."""
    closers = parser.reasoning_markers[1][:1]
    return parser.stop_ids - {parser.vocab.get(closer) for closer in closers} or parser.stop_ids
