"""Signs of life in a host's own stream. The real hosts have tests with it too."""

import asyncio
import json

import pytest

from callsift.servers._wires.shapes import sse_frame
from callsift.servers.hosting import showing_life

CHUNK = {"id": "c", "object": "chat.completion.chunk", "choices": [{"delta": {"content": "Hi"}}]}
CREATED = {"type": "response.created", "response": {"id": "r"}, "sequence_number": 0}
DELTA = {"type": "response.output_text.delta", "delta": '"sequence_number": 7'}


@pytest.fixture(autouse=True)
def _quick_pulse(monkeypatch):
    monkeypatch.setattr("callsift.servers._wires.gate.PULSE_SECONDS", 0.001)


def around_a_silence(first, last):
    """Return the events of a host that is silent until it has been stood in for twice."""

    async def collect():
        frames, may_go_on = [], asyncio.Event()

        async def host():
            yield first
            await may_go_on.wait()
            yield last

        async for frame in showing_life(host()):
            frames.append(frame)
            if len(frames) == 3:
                may_go_on.set()
        return "".join(frames).splitlines()

    return [json.loads(line[6:]) for line in asyncio.run(collect()) if line.startswith("data: ")]


def test_in_chat_the_sign_is_an_empty_delta():
    first, *signs, last = around_a_silence(sse_frame(CHUNK), sse_frame(CHUNK))
    assert first == last == CHUNK
    assert [(one["id"], one["choices"][0]["delta"]) for one in signs] == [("c", {})] * len(signs)


def test_in_responses_the_later_events_are_numbered_anew():
    deltas = [sse_frame(DELTA | {"sequence_number": number}) for number in (1, 2, 3)]
    events = around_a_silence(sse_frame(CREATED) + deltas[0], deltas[1] + deltas[2])
    assert [event.pop("sequence_number") for event in events] == list(range(len(events)))
    assert events[2] == {"type": "response.in_progress", "response": {"id": "r"}}
    assert events[-2:] == [DELTA, DELTA]


@pytest.mark.parametrize("error", [ValueError, asyncio.CancelledError])
def test_what_the_host_raises_comes_after_its_frames(error):
    frames = []

    async def host():
        yield "data: [first]\n\n"
        raise error

    async def collect():
        async for frame in showing_life(host()):
            frames.append(frame)

    with pytest.raises(error):
        asyncio.run(collect())
    assert frames == ["data: [first]\n\n"]


def test_a_client_that_leaves_ends_the_hosts_stream():
    async def leave():
        is_closed = asyncio.Event()

        async def endless():
            try:
                while True:
                    yield sse_frame(CHUNK)
            finally:
                is_closed.set()

        frames = showing_life(endless())
        await anext(frames)
        await frames.aclose()
        await asyncio.wait_for(is_closed.wait(), 5)
        await asyncio.sleep(0)
        return len(asyncio.all_tasks())

    assert asyncio.run(leave()) == 1
