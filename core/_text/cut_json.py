"""Reading the JSON of a call that was cut off, in one go. `partial_json` follows one that grows."""

from typing import Any


def read_cut_json(text: str) -> dict[str, Any]:
    """Return what a cut object has so far: `{"rooms": ["de` gives `{"rooms": ["de"]}`."""
    from partial_json_parser import loads  # most programs never need it

    try:
        arguments: dict[str, Any] = loads(text)
    except ValueError:  # Python refuses an integer of thousands of digits
        return {}
    return arguments
