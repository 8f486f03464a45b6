"""An annotation names the same words after a repair as before it."""

import pytest

from callsift.servers.openai import repair
from tests.support import tool, written

BODY = {"model": "m", "tools": [tool("dim", pct="integer")]}
CALL = written("hermes", "dim", {"pct": 4})
ANSWER = "It rains [1], and it is cold [1]."
TEXTS = {
    "plain": ANSWER,
    "after reasoning": f"<think>Perhaps [1].</think>\n\n{ANSWER}",
    "before a call": f"<think>Hm.</think>{ANSWER}\n{CALL}",
}
EACH_TEXT = pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
PLACES = [(9, 12), (29, 32)]


def ranges_in(text):
    at = text.index(ANSWER)
    return [{"start_index": at + start, "end_index": at + end, "url": "u"} for start, end in PLACES]


def places_of(annotations):
    ranges = [one.get("url_citation", one) for one in annotations]
    return [(one["start_index"], one["end_index"]) for one in ranges]


def in_chat(text):
    return [{"type": "url_citation", "url_citation": one} for one in ranges_in(text)]


def whole_chat(text, annotations):
    message = {"content": text, "annotations": annotations}
    reply = repair({"choices": [{"message": message, "finish_reason": "stop"}]}, request=BODY)
    return reply["choices"][0]["message"]


@EACH_TEXT
def test_a_whole_completion(text):
    message = whole_chat(text, in_chat(text))
    assert (message["content"], places_of(message["annotations"])) == (ANSWER, PLACES)


@pytest.mark.parametrize("text", [*TEXTS.values(), f"{CALL}{ANSWER}"])
def test_a_stream_of_chunks(text):
    deltas = [{"content": text[at : at + 3]} for at in range(0, len(text), 3)]
    deltas += [{"annotations": [one]} for one in in_chat(text)]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    sent = [chunk["choices"][0]["delta"] for chunk in repair(iter(chunks), request=BODY)]
    assert "".join(delta.get("content", "") for delta in sent) == ANSWER
    assert places_of(one for delta in sent for one in delta.get("annotations", ())) == PLACES


@EACH_TEXT
def test_a_response(text):
    annotations = [{"type": "url_citation", **one} for one in ranges_in(text)]
    part = {"type": "output_text", "text": text, "annotations": annotations}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": [part]}
    response = {"object": "response", "status": "completed", "output": [item]}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.output_item.added", "item": item | {"content": []}, **place},
        {"type": "response.output_text.delta", "delta": text, **place},
        *(
            {"type": "response.output_text.annotation.added", "annotation": one, **place}
            for one in annotations
        ),
        {"type": "response.output_item.done", "item": item, **place},
        {"type": "response.completed", "response": response},
    ]
    streamed = list(repair(iter(events), request=BODY))
    assert places_of(event["annotation"] for event in streamed if "annotation" in event) == PLACES
    for finished in (repair(response, request=BODY), streamed[-1]["response"]):
        ((sent,),) = (one["content"] for one in finished["output"] if one["type"] == "message")
        assert (sent["text"], places_of(sent["annotations"])) == (ANSWER, PLACES)


def test_one_whose_words_are_gone_is_kept_with_an_empty_range():
    in_reasoning = {"type": "url_citation", "url_citation": {"start_index": 7, "end_index": 14}}
    message = whole_chat(TEXTS["after reasoning"], [in_reasoning])
    assert places_of(message["annotations"]) == [(len(ANSWER), len(ANSWER))]


@pytest.mark.parametrize("odd", [{}, {"type": []}, {"start_index": "1"}, {"end_index": 9999}])
def test_one_that_is_not_understood_passes(odd):
    assert whole_chat(TEXTS["after reasoning"], [odd])["annotations"] == [odd]
