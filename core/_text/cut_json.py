"""Reading the JSON of a call that was cut off, in one go. `partial_json` follows one that grows."""

from typing import Any

from callsift._text.json_values import loads


def read_cut_json(text: str) -> dict[str, Any]:
    """Return what a cut object has so far: `{"rooms": ["de` gives `{"rooms": ["de"]}`."""
    from partial_json_parser import ensure_json  # most programs never need it

    try:
        arguments: dict[str, Any] = loads(ensure_json(text))
    except ValueError:
        return {}
    return arguments
