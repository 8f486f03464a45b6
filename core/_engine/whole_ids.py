"""Reading the ids of a whole output at once, which mostly leaves nothing to do but read its text.

    Hi<|im_end|><|pad|><|pad|>

The output ends at its first end token. What follows is padding, or a turn that nobody asked for.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from callsift._engine.token_ids import IdTables
from callsift._tokens.detokenizer import Detokenizer, decode


class WholeOutput(NamedTuple):
    text: str  # up to the end token
    ids: list[int] | None  # of that text, if it may spell a control token with ordinary ones


def as_id_list(token_ids: Iterable[Any]) -> list[int]:
    """Take a sequence, a tensor or an array."""
    if hasattr(token_ids, "tolist"):
        ids = token_ids.tolist()
    else:
        ids = token_ids
    if type(ids) is list and (not ids or type(ids[0]) is int):
        return ids
    try:
        return [int(one) for one in ids]
    except (TypeError, ValueError):
        raise TypeError("token_ids must be the ids of one output: a flat list of numbers") from None


def whole_output(tables: IdTables | None, text: str, ids: list[int]) -> WholeOutput:
    """Return what there is to read. Without `text`, the ids are decoded."""
    if not (ids and isinstance(text, str)) or (text and tables is None):
        return WholeOutput(text, None)
    tables = IdTables.required(tables)
    if not text and (plain := _plain_text(tables, ids)) is not None:
        return WholeOutput(plain, None)
    controls, end = [], len(ids)
    for token_id in filter(tables.notable.__contains__, ids):
        if token_id in tables.finals:
            end = ids.index(token_id)
            break
        controls.append(tables.control[token_id])
    size = tables.size_through(ids, end)
    if text:
        if end < len(ids):
            text = _without_the_end(tables, text, ids, end)
        size = end + 1
    elif size:
        tables.require_decoding()
        text = decode(tables.table, ids[:size])
    if end < len(ids) and (last := tables.control.get(ids[end])) and text.endswith(last):
        controls.append(last)
    is_plain = controls == [token for _, token in tables.controls.places(text)]
    return WholeOutput(text, None if is_plain else ids[:size])


def _plain_text(tables: IdTables, ids: list[int]) -> str | None:
    """Decode ids that are valid text, and that spell no control token with ordinary ones."""
    table = tables.table
    first = table.pieces.get(ids[0])
    if not (tables.decodes and isinstance(first, str)):
        return None
    split = tables.marked.split(ids)
    if split is None:
        return None
    texts, notable = split
    pieces, controls = texts[:1], []
    for token_id, following in zip(notable, texts[1:], strict=True):
        if token_id in tables.ends:
            break
        if token_id in tables.finals:  # which the format reads as a closer
            return None
        controls.append(tables.control[token_id])
        pieces += str(table.pieces[token_id]), following
    text = "".join(pieces)
    if text and table.leading_space != "keep":
        text = Detokenizer(table).step(ids[0]) + text[len(first) :]
    if controls != [token for _, token in tables.controls.places(text)]:
        return None
    return text


def _without_the_end(tables: IdTables, text: str, ids: list[int], end: int) -> str:
    """Cut off the text of what follows the end token, whether or not the host skipped its specials.

    A declared end token stays, as it would without ids, for the engine to drop.
    """
    rest = ids[end + 1 :]
    if rest and text != decode(tables.table, ids[:end]):
        whole = tables.spell(rest)
        if not text.endswith(whole):
            whole = tables.spell([one for one in rest if one not in tables.added])
        text = text.removesuffix(whole)
    if ids[end] in tables.declared:
        return text
    return text.removesuffix(tables.spell([ids[end]]))
