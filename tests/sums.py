"""What a stream adds up to. Two that are only cut differently have the same sum."""

from collections import defaultdict

# The fields whose pieces are joined. Of any other, the last value that is not empty counts.
_TEXTS = {"content", "reasoning", "reasoning_content", "refusal", "thinking", "text", "delta"}
_TEXTS |= {"arguments", "input", "partial_json", "signature"}
_OF_THE_CUT = ("sequence_number", "obfuscation", "created", "created_at")


def sum_of(wire, events):
    return {"chat": _chat, "responses": _responses, "messages": _messages, "ollama": _ollama}[wire](
        events
    )


def _add(total, piece):
    for key, value in piece.items():
        if key in _OF_THE_CUT or value in (None, "", [], {}):
            continue
        if isinstance(value, dict):
            _add(total.setdefault(key, {}), value)
            if not total[key]:
                del total[key]
        elif type(total.get(key)) is type(value) and (isinstance(value, list) or key in _TEXTS):
            total[key] = total[key] + value
        else:
            total[key] = value


def _chat(chunks):
    total = defaultdict(dict)
    for chunk in chunks:
        _add(total["chunk"], {key: value for key, value in chunk.items() if key != "choices"})
        for choice in chunk.get("choices") or ():
            delta = dict(choice.get("delta") or {})
            calls = total[choice.get("index", 0), "calls"]
            for member in delta.pop("tool_calls", None) or ():
                _add(_call_of(calls, member), member | {"index": None})
            _add(total[choice.get("index", 0)], choice | {"delta": delta})
    return {
        key: list(value.values()) if isinstance(key, tuple) else value
        for key, value in total.items()
    }


def _call_of(calls, member):
    """A call is known by its place among the others, whatever its index."""
    key = member.get("index")
    return calls.setdefault(member.get("id") if key is None else key, {})


def _responses(events):
    """Each event is kept whole, under its item. Only deltas are joined."""
    total = defaultdict(dict)
    for event in events:
        event = {key: value for key, value in event.items() if key not in _OF_THE_CUT}
        of_item = total[event.get("item_id") or event.get("item", {}).get("id")]
        key = event.get("type"), event.get("content_index", event.get("summary_index"))
        if not isinstance(event.get("delta"), str):
            while key in of_item:
                key += ("again",)
            of_item[key] = event
        elif event["delta"]:
            _add(of_item.setdefault(key, {}), event)
    return total


def _messages(events):
    total = defaultdict(dict)
    for event in events:
        if event.get("type") != "content_block_delta":
            total[event.get("index")][event.get("type")] = event
        elif any(value for key, value in event["delta"].items() if key != "type"):
            _add(total[event["index"]].setdefault(event["delta"]["type"], {}), event)
    return total


def _ollama(lines):
    total = {}
    for line in lines:
        _add(total, line)
    return total
