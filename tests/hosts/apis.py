"""One request in the words of each API, through the official clients, and one shape of reply."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

import anthropic
import httpx
import openai

from tests.hosts.support import CALL, DIM, TOOLS, Script, reply_of
from tests.serving import assemble

QUESTION = [{"role": "user", "content": "Hi"}]


@dataclass(frozen=True)
class Ask:
    tools: list = field(default_factory=list)  # each has a name, parameters and perhaps `strict`
    choice: str | list = "auto"  # or "none", "required", a name, or a list of the allowed names
    parallel: bool = True
    schema: dict | None = None  # of the answer
    extra: dict = field(default_factory=dict)

    @property
    def named(self):
        return self.choice if self.choice not in ("auto", "none", "required") else None


class Clients:
    """Each API's method returns the reply, and the usage as (output tokens, reasoning tokens)."""

    def __init__(self, url):
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        self.anthropic = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0)

    def chat(self, ask, stream):
        body = {"model": "m", "messages": QUESTION, "extra_body": ask.extra}
        if ask.tools:
            named = ask.named and {"type": "function", "function": {"name": ask.named}}
            body["tools"] = [{"type": "function", "function": tool} for tool in ask.tools]
            body |= {"tool_choice": named or ask.choice, "parallel_tool_calls": ask.parallel}
        if ask.schema:
            schema = {"name": "answer", "schema": ask.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        create = self.openai.chat.completions.create
        if stream:
            chunks = list(create(**body, stream=True, stream_options={"include_usage": True}))
            choice, usage = assemble(chunks), chunks[-1].usage
        else:
            response = create(**body)
            choice, usage = response.choices[0].model_dump(), response.usage
        message = choice["message"]
        reply = reply_of(message, "reasoning" if message.get("reasoning") else "reasoning_content")
        details = usage.completion_tokens_details or usage
        return reply, (usage.completion_tokens, getattr(details, "reasoning_tokens", 0) or 0)

    def responses(self, ask, stream):
        body = {"model": "m", "input": "Hi", "store": False, "extra_body": ask.extra}
        if ask.tools:
            choice = {"type": "function", "name": ask.named} if ask.named else ask.choice
            if isinstance(ask.choice, list):
                allowed = [{"type": "function", "name": name} for name in ask.choice]
                choice = {"type": "allowed_tools", "mode": "auto", "tools": allowed}
            body["tools"] = [{"type": "function", **tool} for tool in ask.tools]
            body |= {"tool_choice": choice, "parallel_tool_calls": ask.parallel}
        if ask.schema:
            body["text"] = {
                "format": {"type": "json_schema", "name": "answer", "schema": ask.schema}
            }
        response = self.openai.responses.create(**body, stream=stream)
        response = list(response)[-1].response if stream else response
        texts, calls = {"reasoning": "", "message": ""}, []
        for item in response.output:
            if item.type == "function_call":
                with suppress(ValueError):
                    calls.append({"name": item.name, "arguments": json.loads(item.arguments)})
            else:
                texts[item.type] += "".join(part.text for part in item.content or ())
        if (usage := response.usage) is None:
            raise ValueError(response.error)
        reasoned = usage.output_tokens_details.reasoning_tokens
        return _reply(texts["message"], texts["reasoning"], calls), (usage.output_tokens, reasoned)

    def messages(self, ask, stream):
        body = {"model": "m", "max_tokens": 500, "messages": QUESTION, "extra_body": ask.extra}
        if ask.tools:
            kind = "any" if ask.choice == "required" else ask.choice
            choice = {"type": "tool", "name": ask.named} if ask.named else {"type": kind}
            body["tool_choice"] = choice | (
                {} if ask.parallel else {"disable_parallel_tool_use": True}
            )
            body["tools"] = [
                {"input_schema" if key == "parameters" else key: tool[key] for key in tool}
                for tool in ask.tools
            ]
        if ask.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": ask.schema}}
        if stream:
            with self.anthropic.messages.stream(**body) as events:
                response = events.get_final_message()
        else:
            response = self.anthropic.messages.create(**body)
        blocks = response.content
        content, reasoning = (
            "".join(getattr(block, kind) for block in blocks if block.type == kind)
            for kind in ("text", "thinking")
        )
        calls = [{"name": b.name, "arguments": b.input} for b in blocks if b.type == "tool_use"]
        return _reply(content, reasoning, calls), (response.usage.output_tokens, None)


def _reply(content, reasoning, calls):
    return {"content": content or None, "reasoning": reasoning or None, "tool_calls": calls}


def raw_events(url, api, tools):
    """Return the text of a stream, as far as it came."""
    functions = [tool["function"] for tool in tools]
    body = {"model": "m", "stream": True}
    if api == "responses":
        body |= {"input": "Hi", "tools": [{"type": "function", **one} for one in functions]}
    elif api == "messages":
        schemas = [{"name": one["name"], "input_schema": one["parameters"]} for one in functions]
        body |= {"messages": QUESTION, "max_tokens": 999, "tools": schemas}
    else:
        api, body = "chat/completions", body | {"messages": QUESTION, "tools": tools}
    lines = []
    request = httpx.stream("POST", f"{url}/v1/{api}", json=body)
    with suppress(httpx.RemoteProtocolError), request as response:
        lines.extend(response.iter_lines())
    return "\n".join(lines)


def check_a_broken_call(url, api, tools, *, has_streamed):
    """Either no byte of it has left, or the reply does not end as a sound one does."""
    text = raw_events(url, api, tools)
    has_call = any(sign in text for sign in ('"tool_calls":[', '"function_call"', '"tool_use"'))
    ends = ('"finish_reason":"', "response.completed", "response.incomplete", "message_delta")
    assert (has_call, any(end in text for end in ends)) == (has_streamed, not has_streamed), text


def check_signs_of_life(url, api, engine, monkeypatch):
    """A slow call's silence is filled, and the official client still gets just the call."""
    monkeypatch.setattr("callsift.servers._wires.gate.PULSE_SECONDS", 0.02)
    engine.script = Script(CALL, seconds=0.01)
    lines = raw_events(url, api, TOOLS).splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    sign = {"responses": "response.in_progress", "messages": "ping"}[api]
    assert [event["type"] for event in events].count(sign) > 3
    if api == "responses":
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
    reply, _ = getattr(Clients(url), api)(Ask([one["function"] for one in TOOLS]), True)
    assert reply == _reply(None, None, [DIM])
