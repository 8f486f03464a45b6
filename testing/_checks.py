"""Replaying one output in every way that must not matter."""

import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import callsift
from callsift import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Event,
    Finish,
    Message,
    Parser,
    WholeCalls,
)
from callsift._text.json_values import loads
from callsift.testing._cases import Case
from callsift.testing._guard import forbid_tokenizers, methods_replaced
from callsift.testing._traces import broken_invariant

_THREADS = 8
_TRACED_CUTS = 7  # one cut in so many is also traced
_CALL_MODES: tuple[WholeCalls, ...] = (False, "short", True)
# A repair or a later fault can rest on text after a call, so a cut before that may differ.
_HARMLESS_PROBLEMS = {"unknown_tool", "truncated_call", "quoted_call"}


class _Result(NamedTuple):
    """A message without its call ids."""

    content: str | None
    reasoning: str | None
    tool_calls: list[tuple[str, str]]
    problems: list[tuple[str, str]]
    finish_reason: str


def check_case(case: Case, parser: Parser | None = None) -> None:
    """Check a case whole, at every split, cut at every length, in each mode and from threads.

    `parser` defaults to the one that the case names. A failure shows the smallest split. As in all
    these checks, the parser may use no tokenizer, and its trace must have sound spans.
    """
    parser = parser or callsift.load(case.parser, case.reasoning)
    with forbid_tokenizers():
        whole = _replay(parser, case, [case.text], whole_calls=True)
    _check_expected(case, whole)
    _check_parse(parser, case, whole)
    with methods_replaced():  # the whole guard would make these thousands of runs slow
        for chunks in _chunkings(case.text):
            _check_same(parser, case, chunks, whole)
        _check_truncations(parser, case, whole)
        with ThreadPoolExecutor(_THREADS) as threads:
            each = ([*case.text] for _ in range(_THREADS))
            list(threads.map(lambda chunks: _check_same(parser, case, chunks, whole), each))


def check_output(parser: Parser, chunks: Iterable[str], **request: Any) -> Message:
    """Check that these chunks give the message that their text gives whole, and return it.

    `request` takes a case's `tools`, `prompt_tail`, `thinking` and `finish`.
    """
    chunks = list(chunks)
    case = Case("output", "".join(chunks), {}, **request)
    with forbid_tokenizers():
        whole = _replay(parser, case, [case.text], whole_calls=True)
    with methods_replaced():
        _check_same(parser, case, chunks, whole)
    return _check_parse(parser, case, whole)


def _check_parse(parser: Parser, case: Case, whole: _Result) -> Message:
    message = parser.parse(case.text, **_keywords(case))
    if (parsed := _result_of(message)) != whole:
        _fail(case, [case.text], f"parse gives {parsed!r}, and a stream {whole!r}")
    _check_trace(parser, case)
    return message


def _check_trace(parser: Parser, case: Case) -> None:
    trace = parser.trace(case.text, **_keywords(case))
    if invariant := broken_invariant(
        trace, parser.parse(case.text, **_keywords(case), schemas="check")
    ):
        _fail(case, [case.text], invariant)


def _keywords(case: Case) -> dict[str, Any]:
    return {
        "tools": case.tools,
        "prompt": case.prompt_tail,
        "thinking": case.thinking,
        "finish_reason": case.finish,
    }


def _chunkings(text: str) -> Iterator[list[str]]:
    yield [text]
    yield from ([text[:at], text[at:]] for at in range(1, len(text)))
    yield list(text)


def _check_expected(case: Case, result: _Result) -> None:
    calls = [{"name": name, "arguments": loads(text)} for name, text in result.tool_calls]
    actual = {
        "content": result.content,
        "reasoning": result.reasoning,
        "tool_calls": calls,
        "problems": [code for code, _ in result.problems],
    }
    expected = {"content": None, "reasoning": None, "tool_calls": [], **case.expected}
    for field, wanted in expected.items():
        # As JSON text, because in Python 1, 1.0 and True are equal.
        if json.dumps(actual[field], sort_keys=True) != json.dumps(wanted, sort_keys=True):
            _fail(case, [case.text], f"{field} is {actual[field]!r}, expected {wanted!r}")


def _check_same(parser: Parser, case: Case, chunks: list[str], whole: _Result) -> None:
    for whole_calls in _CALL_MODES:
        result = _replay(parser, case, chunks, whole_calls=whole_calls)
        for field, streamed, wanted in zip(result._fields, result, whole, strict=True):
            if streamed != wanted:
                reason = f"with {whole_calls=}, {field} is {streamed!r}; unsplit it is {wanted!r}"
                _fail(case, chunks, reason)


def _check_truncations(parser: Parser, case: Case, whole: _Result) -> None:
    settled = all(code in _HARMLESS_PROBLEMS for code, _ in whole.problems)
    for size in range(len(case.text)):
        cut = replace(case, text=case.text[:size], finish="length")
        result = _replay(parser, cut, [cut.text], whole_calls=False)
        is_changed = result.tool_calls != whole.tool_calls[: len(result.tool_calls)]
        if settled and is_changed and not _opens_a_sentence(parser, cut.text, whole):
            _fail(cut, [cut.text], f"cut off here, it gives the calls {result.tool_calls!r}")
        if size % _TRACED_CUTS == 0:
            _check_trace(parser, cut)
        halves = [cut.text[:-2], cut.text[-2:]]
        if _replay(parser, cut, halves, whole_calls=True) != result:
            _fail(cut, halves, "cut off here, the split or the call mode changes the result")


def _opens_a_sentence(parser: Parser, text: str, whole: _Result) -> bool:
    """Whether `text` is calls without a marker, and only more of their line made them content."""
    tool = parser.tool_format
    is_bare = tool is not None and text.lstrip().startswith(tuple(tool.markers(tool.bare_start)))
    return is_bare and not whole.tool_calls and (whole.content or "").startswith(text)


def _replay(parser: Parser, case: Case, chunks: list[str], *, whole_calls: WholeCalls) -> _Result:
    stream = parser.stream(
        tools=case.tools, prompt=case.prompt_tail, thinking=case.thinking, whole_calls=whole_calls
    )
    try:
        events = [event for chunk in chunks for event in stream.feed(chunk)]
        events += stream.finish(case.finish)
    except Exception as error:
        raise AssertionError(_report(case, chunks, f"the parser raised {error!r}")) from error
    if fault := _protocol_fault(events, whole_calls):
        _fail(case, chunks, fault)
    return _result_of(Message.from_events(events))


def _result_of(message: Message) -> _Result:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    problems = [(problem.code, problem.text) for problem in message.problems]
    return _Result(message.content, message.reasoning, calls, problems, message.finish_reason)


def _protocol_fault(events: list[Event], whole_calls: WholeCalls) -> str:
    """Describe the first way in which the events break their contract."""
    for event in events:
        if isinstance(event, callsift.Problem) and event.code == "plugin_error":
            return event.message
    started, is_open = 0, False
    arguments: list[str] = []
    for event in events:
        if isinstance(event, CallStart):
            if is_open or event.index != started:
                return f"{event} is out of order"
            started, is_open, arguments = started + 1, True, []
        elif isinstance(event, CallArguments | CallEnd | CallAbort):
            if not is_open or event.index != started - 1:
                return f"{event} is out of order"
            if is_open := isinstance(event, CallArguments):
                arguments.append(event.text)
            elif _is_strict_object("".join(arguments)) != isinstance(event, CallEnd):
                return f"{event} follows the arguments {''.join(arguments)!r}"
            elif whole_calls is True and isinstance(event, CallAbort):
                return "a broken call was sent despite whole_calls"
        if not getattr(event, "text", "-") and not isinstance(event, callsift.Problem):
            return f"{event} is empty"
    return (
        "" if isinstance(events[-1], Finish) and not is_open else "the stream did not end cleanly"
    )


def _is_strict_object(text: str) -> bool:
    try:
        return isinstance(loads(text.encode().decode()), dict)
    except ValueError:
        return False


def _report(case: Case, chunks: list[str], reason: str) -> str:
    shown = "character by character" if len(chunks) == len(case.text) > 2 else repr(chunks)
    return f"{case.id}: {reason}\n  fed {shown}"


def _fail(case: Case, chunks: list[str], reason: str) -> NoReturn:
    raise AssertionError(_report(case, chunks, reason))
