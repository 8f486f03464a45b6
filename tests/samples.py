"""The call `dim(room=..., pct=40)`, as every built-in format writes it."""

from callsift.grammars import ChannelParser
from callsift.parsers.leaks import COULD_BE_PROSE
from tests.support import built_in, tool, written

TOOLS = [tool("dim", room="string", pct="integer"), tool("ping")]
FORMATS = [parser.name for parser in built_in("tool")]
CHANNEL_FORMATS = [parser.name for parser in built_in("tool") if issubclass(parser, ChannelParser)]
# Those whose output begins as running text. Functionary v3.2's begins with a name.
TEXT_FORMATS = [name for name in FORMATS if name not in (*CHANNEL_FORMATS, "functionary_v32")]
NOT_IN_ANY = [parser.name for parser in COULD_BE_PROSE]

_ANSWER_HEADERS = {
    "openai": "<|channel|>final<|message|>",
    "beam": "<|channel|>final<|message|>",
    "muse": " to=user<|message|>",
    "musespark": " to=user<|message|>",
    "inkling": "<|content_text|>",
    "solar_open": "<|content|>",
    "functionary_v32": "all\n",
}


def call(name, room="den"):
    """The call's text. `room` goes in as it is, without any escaping."""
    return written(name, "dim", {"room": "ROOM", "pct": 40}).replace("ROOM", room)


def meant(room="den"):
    return [("dim", {"room": room, "pct": 40})]


def answer(name, text):
    """An output whose content is `text`."""
    return _ANSWER_HEADERS.get(name, "") + text
