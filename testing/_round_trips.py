"""Checking round trips: parsing what a parser writes gives the message back."""

from collections.abc import Iterable, Iterator, Mapping
from random import Random
from typing import Any

from callsift import Message, Parser
from callsift._declare.fields import marker_attributes
from callsift._write.reply import message_to_write
from callsift._write.round_trip import difference, tools_for
from callsift.grammars import ChannelParser
from callsift.testing._checks import check_output
from callsift.testing._guard import methods_replaced
from callsift.testing._messages import MessageMaker

_LONGEST_CHUNK = 8


def check_round_trips(
    parser: Parser,
    messages: Iterable[Message | Mapping[str, Any]] | None = None,
    *,
    count: int = 100,
    seed: int = 0,
) -> None:
    """Write messages, and check that each is exact and comes back whole, however it is cut.

    By default there are `count` with arbitrary arguments, all of which the format must hold. As
    many again have the format's own markers in them, and those it may refuse.
    """
    random = Random(seed)
    given = None if messages is None else list(messages)
    with methods_replaced():
        if given is None:
            for message in _made_up(parser, MessageMaker(random, markers_of(parser)), count):
                _check(parser, message, random, may_refuse=True)
            given = list(_made_up(parser, MessageMaker(random), count))
        for one in given:
            _check(parser, one, random, may_refuse=False)


def _made_up(parser: Parser, maker: MessageMaker, count: int) -> Iterator[Message]:
    return (
        maker.message(calls=parser.reads_calls, reasoning=reasons(parser)) for _ in range(count)
    )


def reasons(parser: Parser) -> bool:
    return bool(parser.reasoning_style) or isinstance(parser.tool_format, ChannelParser)


def markers_of(parser: Parser) -> list[str]:
    tool = parser.tool_format
    body = tool.body() if isinstance(tool, ChannelParser) else None
    halves = [half for half in (tool, body, parser.reasoning_style) if half]
    each = (h.markers(getattr(h, name)) for h in halves for name in marker_attributes(type(h)))
    return sorted({marker for markers in each for marker in markers})


def _check(
    parser: Parser, message: Message | Mapping[str, Any], random: Random, *, may_refuse: bool
) -> None:
    try:
        text = parser.write(message)
    except ValueError as error:
        if may_refuse:
            return
        raise AssertionError(f"{error}\n  writing {message!r}") from None
    sent, chunks, start = message_to_write(message), [], 0
    while start < len(text):
        chunks.append(text[start : (start := start + random.randint(1, _LONGEST_CHUNK))])
    request: dict[str, Any] = {"tools": tools_for(sent.calls), "thinking": bool(sent.reasoning)}
    back = check_output(parser, chunks, **request)
    if lost := difference(sent, back):
        raise AssertionError(f"{lost} does not come back\n  from {text!r}")
    for deviation in parser.trace(text, **request).deviations:
        if deviation.code != "marker_in_text":  # which the message's own text may have
            raise AssertionError(f"what is written is not exact: {deviation}\n  in {text!r}")
