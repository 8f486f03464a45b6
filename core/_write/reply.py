"""A message to be written, from any of the ways in which it may be given."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from callsift._message import Message
from callsift._text.json_values import decoder, loads

_REASONING_LISTS = ("thinking_blocks", "reasoning_details")  # LiteLLM's and OpenRouter's
_REASONING_KEYS = ("reasoning", "reasoning_content", "thinking", "tool_plan", *_REASONING_LISTS)
_TEXT_PARTS = ("text", "output_text", "refusal", "reasoning.text", "thinking")


class Digits(float):
    """A number that is written as it was given: `1.10` stays so, and `1e999` stays finite."""

    _text: str

    def __new__(cls, text: str) -> "Digits":
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text


def _integer(text: str) -> int | Digits:
    try:
        return int(text)
    except ValueError:  # Python refuses an integer of thousands of digits
        return Digits(text)


AS_WRITTEN = decoder(parse_float=Digits, parse_int=_integer)


@dataclass(frozen=True, slots=True)
class CallToWrite:
    """One call of a reply."""

    name: str
    arguments: dict[str, Any]
    id: str = ""


@dataclass(frozen=True, slots=True)
class MessageToWrite:
    content: str = ""
    reasoning: str = ""
    calls: tuple[CallToWrite, ...] = ()


def message_to_write(message: object) -> MessageToWrite:
    """Take a `Message`, or an assistant message in OpenAI's shape."""
    if isinstance(message, Message):
        calls = (_call(call.name, call.arguments, call.id) for call in message.tool_calls)
        return MessageToWrite(message.content or "", message.reasoning or "", tuple(calls))
    if hasattr(message, "model_dump"):
        message = message.model_dump()
    if not isinstance(message, Mapping):
        raise TypeError(f"expected a Message or a dict, not {type(message).__name__}")
    if message.get("role", "assistant") != "assistant":
        raise ValueError(f"a model writes only an assistant's message, not {message['role']!r}")
    reasoning = next(filter(None, map(message.get, _REASONING_KEYS)), "")
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):  # which may have the reasoning among its parts
        thoughts = [part for part in content if _is_text_part(part) and part["type"] == "thinking"]
        content, reasoning = [one for one in content if one not in thoughts], reasoning or thoughts
    if message.get("function_call"):
        legacy = [{"function": message["function_call"]}]
    else:
        legacy = []
    calls = (_call_in(call) for call in message.get("tool_calls") or legacy)
    return MessageToWrite(_text(content, "content"), _text(reasoning, "reasoning"), tuple(calls))


def _text(value: object, field: str) -> str:
    if isinstance(value, list) and all(map(_is_text_part, value)):
        return "".join(_text(part.get("text", part.get(part["type"])), field) for part in value)
    if not isinstance(value, str):
        raise ValueError(f"the message's {field} must be a string, or a list of text parts")
    return value


def _is_text_part(part: object) -> bool:
    return isinstance(part, Mapping) and part.get("type") in _TEXT_PARTS


def _call_in(call: object) -> CallToWrite:
    if isinstance(call, Mapping) and isinstance(custom := call.get("custom"), Mapping):
        return _call(custom.get("name"), {"input": custom.get("input")}, call.get("id"))
    if isinstance(call, Mapping) and isinstance(function := call.get("function"), Mapping):
        return _call(function.get("name"), function.get("arguments"), call.get("id"))
    raise ValueError("each of the message's tool_calls must be a dict with a 'function'")


def _call(name: object, arguments: object, call_id: object) -> CallToWrite:
    if not (name and isinstance(name, str)):
        raise ValueError("each call must have a name")
    try:
        if isinstance(arguments, str | None):
            text = arguments
        else:
            text = json.dumps(arguments)
        value = loads(text or "{}", AS_WRITTEN)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the arguments of {name!r} are not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"the arguments of {name!r} must be a JSON object")
    return CallToWrite(name, value, "" if call_id is None else str(call_id))
