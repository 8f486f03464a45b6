"""A plugin's mistake costs one call, and is blamed on the plugin."""

import pytest

from callsift import CallEnd, Parser, ToolParser
from callsift.grammars import read_json_arguments
from callsift.parsers.hermes import HermesParser
from callsift.testing import check_output
from tests.support import calls_of, codes_of, streamed

TEXT = 'A <go>bad{"a": 1}</go> B <go>fine{"a": 2}</go>'


def raises(source, call):
    raise KeyError("the model's words")


def forgets_to_complete(source, call):
    yield from read_json_arguments(source, call)


def writes_invalid_json(source, call):
    call.write("'a': 1")
    yield from source.ahead(1)
    call.complete()


def leaves_a_string_open(source, call):
    call.write('"a": "1')
    yield from source.ahead(1)
    call.complete()


def closes_the_object_itself(source, call):
    call.write('"a": 1}')
    yield from source.ahead(5)
    call.complete()


def writes_no_text(source, call):
    call.write(1)
    yield from source.ahead(5)
    call.complete()


def begins_twice(source, call):
    call.begin("again")
    yield from ()


def plugin(mistake):
    class Careless(ToolParser):
        name = "careless"
        call_start = "<go>"
        call_end = "</go>"

        def read_call(self, source, call):
            header, _ = yield from self.read_header(source, self.markers("{"), self.name_pattern)
            call.begin(header["name"])
            if header["name"] == "bad":
                yield from mistake(source, call)
            else:
                yield from read_json_arguments(source, call)
                yield from self.close_call(source, call)

    return Parser(Careless)


@pytest.mark.parametrize(
    "mistake",
    [
        *(raises, forgets_to_complete, writes_invalid_json, leaves_a_string_open),
        *(closes_the_object_itself, writes_no_text, begins_twice),
    ],
)
def test_the_text_comes_back_and_the_stream_goes_on(mistake):
    parser = plugin(mistake)
    for message in (parser.parse(TEXT), streamed(parser, TEXT)):
        assert message.content == 'A <go>bad{"a": 1}</go> B '
        assert (calls_of(message), codes_of(message)) == ([("fine", {"a": 2})], ["plugin_error"])
        assert "'careless'" in message.problems[0].message
        assert "words" not in message.problems[0].message
    with pytest.raises(AssertionError, match="the parser 'careless'"):
        check_output(parser, TEXT)


def test_a_reader_that_never_stops_waiting():
    def waits(source, call):
        while True:
            yield

    message = streamed(plugin(waits), TEXT[:20])
    assert (message.content, codes_of(message)) == (TEXT[:20], ["plugin_error"])


def test_a_hook_that_raises():
    class NoIds(HermesParser):
        name = "no_ids"

        def make_id(self, name, index, written):
            return {}[name]

    stream, text = Parser(NoIds).stream(), '<tool_call>{"name": "f", "arguments": {}}</tool_call>'
    events = stream.feed(text) + stream.finish()
    assert CallEnd(0) not in events
    assert events[0].message == "the parser 'no_ids' raised KeyError"
    assert "".join(event.text for event in events[1:-1]) == text


def test_a_reader_that_forgets_to_begin():
    class Nameless(HermesParser):
        def read_call(self, source, call):
            yield from read_json_arguments(source, call)
            yield from self.close_call(source, call)

    message = streamed(Parser(Nameless), text := '<tool_call>{"a": 1}</tool_call>')
    assert (message.content, codes_of(message)) == (text, ["plugin_error"])


def test_an_overridden_step_that_forgets_to_complete():
    class Unclosed(HermesParser):
        def close_call(self, source, call):
            yield from ()

    message = streamed(Parser(Unclosed), text := '<tool_call>{"name": "f"}</tool_call>')
    assert (message.content, codes_of(message)) == (text, ["plugin_error"])
