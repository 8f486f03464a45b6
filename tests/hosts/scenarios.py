"""The requests that both sides get, each with what the model then wants to write."""

from dataclasses import dataclass, replace

from tests.hosts.apis import Ask
from tests.support import tool

THOUGHT = "Too bright."


def _function(name, **types):
    described = {key: {"type": kind, "description": "Its value."} for key, kind in types.items()}
    function = tool(name, **described)["function"] | {"description": "A tool."}
    function["parameters"] |= {"required": list(types), "additionalProperties": False}
    return function


TOOLS = [_function("dim", pct="integer", room="string"), _function("greet", who="string")]
STRICT = [{**one, "strict": True} for one in TOOLS]
DIM = {"name": "dim", "arguments": {"pct": 40, "room": "den"}}
GREET = {"name": "greet", "arguments": {"who": "Ann"}}
INVALID = {"name": "dim", "arguments": {"level": 4, "pct": 40, "room": "den"}}
NEAR = {"name": "dim", "arguments": {"pct": "40", "room": "den"}}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@dataclass(frozen=True)
class Scenario:
    ask: Ask
    calls: tuple = ()
    content: str | None = None
    thinking: str = "on"  # or "off", "default"; "skipped"; or "unclosed", for a call that ends it
    is_forbidden: bool = False  # the grammar must stop the model
    budget: int = 0  # of tokens for thinking
    fitted: tuple = ()  # the calls that the client is to get, if not those that were written

    def request(self, parser):
        is_on = self.thinking != "off"
        switches = {"enable_thinking": is_on, "thinking": is_on}
        switches |= {"reasoning_effort": "high"} if is_on else {}
        if parser.tool_format.name == "minimax_m3":
            switches["thinking_mode"] = "enabled" if is_on else "disabled"
        extra = {} if self.thinking == "default" else {"chat_template_kwargs": switches}
        return replace(self.ask, extra=extra)

    def turn(self, parser, prompt):
        """Return the model's text after `prompt`, and the reply that it means."""
        stream, (starts, ends) = parser.stream(prompt=prompt), parser.reasoning_markers
        style = parser.reasoning_style
        if style and style.starts_inside == "always":
            reasons = True
        elif self.thinking == "default":
            reasons = stream.in_reasoning or not style or style.reasons_unasked
        else:
            reasons = self.thinking != "skipped" and (stream.in_reasoning or self.thinking != "off")
        reasons = reasons and not stream.reasoning_ended
        reply = {"content": self.content, "reasoning": THOUGHT if reasons else None}
        message = {**reply, "tool_calls": [{"function": call} for call in self.calls]}
        text = parser.write(message, prompt=prompt)
        if self.thinking == "unclosed" and reasons and style and style.reads_calls:
            without_block = parser.write({**message, "reasoning": None}, prompt=starts[0] + ends[0])
            opener = parser.tool_format.section_start or parser.tool_format.call_start
            at = min(
                n
                for one in parser.tool_format.markers(opener)
                if (n := without_block.find(one)) >= 0
            )
            text = text[: text.index(THOUGHT) + len(THOUGHT)] + "\n" + without_block[at:]
        if self.content and self.ask.schema:  # a grammar for JSON allows no newline before it
            text = text.replace("\n\n" + self.content, self.content).replace(
                "\n" + self.content, self.content
            )
        return text, {**reply, "tool_calls": list(self.fitted or self.calls)}


def _in(modes, name, scenario):
    return {f"{name}, thinking {mode}": replace(scenario, thinking=mode) for mode in modes.split()}


SCENARIOS = {
    **_in("default on off skipped", "answer", Scenario(Ask(), content="Hello.")),
    **_in("default off unclosed", "auto", Scenario(Ask(TOOLS), (DIM,))),
    "auto, an answer": Scenario(Ask(TOOLS), content="Hello."),
    "auto, two calls": Scenario(Ask(TOOLS), (DIM, GREET)),
    "none": Scenario(Ask(TOOLS, "none"), content="Hello."),
    **_in("on off skipped unclosed", "required", Scenario(Ask(TOOLS, "required"), (DIM,))),
    "required, an answer": Scenario(Ask(TOOLS, "required"), content="Hello.", is_forbidden=True),
    **_in("on", "named", Scenario(Ask(TOOLS, "dim"), (DIM,))),
    **_in(
        "on skipped unclosed",
        "named, another tool",
        Scenario(Ask(TOOLS, "dim"), (GREET,), is_forbidden=True),
    ),
    **_in("on unclosed", "strict", Scenario(Ask(STRICT), (DIM,))),
    **_in(
        "on unclosed", "strict, a wrong key", Scenario(Ask(STRICT), (INVALID,), is_forbidden=True)
    ),
    "one call, two": Scenario(Ask(TOOLS, parallel=False), (DIM, GREET), is_forbidden=True),
    "a budget": Scenario(Ask(TOOLS), (DIM,), budget=50),
    "a budget, required": Scenario(Ask(TOOLS, "required"), (DIM,), budget=50),
    "a budget, overrun": Scenario(Ask(TOOLS, "required"), (DIM,), budget=1),
    "allowed tools": Scenario(Ask(TOOLS, ["dim"]), (DIM,)),
    "allowed tools, another": Scenario(Ask(TOOLS, ["dim"]), (GREET,), is_forbidden=True),
    **_in(
        "default on off skipped", "format", Scenario(Ask(schema=CITY), content='{"city": "Paris"}')
    ),
    **_in(
        "on off skipped",
        "format, prose",
        Scenario(Ask(schema=CITY), content="Paris.", is_forbidden=True),
    ),
    "auto, a string for a number": Scenario(Ask(TOOLS), (NEAR,), fitted=(DIM,)),
}
