"""What may fill each hole of a form that is no name, key or value.

The patterns of one hole differ on purpose. A reader takes more than is exact, and a decoding
grammar and a stencil take less.
"""

from typing import NamedTuple


class Hole(NamedTuple):
    lenient: str  # what a reader takes. Its groups say what it has read
    exact: str  # what a trace calls no deviation
    generated: str  # what a decoding grammar allows, in EBNF
    plain: str  # what a stencil takes, which can spell no marker
    sample: str  # to try a form with
    stand_in: str  # is JSON inside a string or outside, and no form has it by chance


_COUNT = "0|[1-9][0-9]{0,8}"

HOLES = {
    "id": Hole(
        lenient=r"(?P<id>[\w.:-]+?)",
        exact=r"[\w.:-]+",
        generated=r"[a-zA-Z0-9_\u002d]+",
        plain="(?P<id>[A-Za-z0-9]{1,64})",
        sample="abcDEF789",
        stand_in="987654321",
    ),
    "index": Hole(
        lenient="(?P<id>[0-9]+)",
        exact="[0-9]+",
        generated="[0-9]{1,6}",
        plain=f"(?P<index>{_COUNT})",
        sample="7",
        stand_in="123456789",
    ),
    "number": Hole(
        lenient="[0-9]+",
        exact="[0-9]+",
        generated="[0-9]{1,6}",
        plain=f"(?:{_COUNT})",
        sample="8",
        stand_in="246813579",
    ),
    "label": Hole(
        lenient=r"[\w.:/@$ -]+?",
        exact="[a-zA-Z0-9_.:/@-]+",
        generated=r"[a-zA-Z0-9_.:/@\u002d]+",
        plain="[A-Za-z][A-Za-z0-9_-]{0,63}",
        sample="a-B",
        stand_in="555555555",
    ),
}


def column(field: str) -> dict[str, str]:
    """Return one field of every hole, by the hole's name."""
    return {name: getattr(hole, field) for name, hole in HOLES.items()}
