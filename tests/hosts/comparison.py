"""Sending the same requests to a host's own parser and to callsift's, and naming what differs."""

import re
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

import anthropic
import openai

from callsift.servers._hosts.names import namesake
from tests.conversations import ORACLES
from tests.hosts.apis import Clients
from tests.hosts.scenarios import SCENARIOS
from tests.hosts.support import Script, gpt_oss_stand_in, stand_in_model
from tests.serving import serving
from tests.support import load

# The first template for each pair of parsers, bar one that needs tools, and two with other prompts.
_FIRST = {
    names: template for template, names in reversed(ORACLES.items()) if template != "hermes2_3"
}
TEMPLATES = sorted({*_FIRST.values(), "gemma4_e2b", "qwen3_5"})
WAYS = list(product(("chat", "responses", "messages"), (False, True)))
_CLOCK = re.compile(r"\d\d:\d\d(:\d\d)?")


@dataclass(frozen=True)
class Seen:
    """What the client and the engine saw of one request."""

    reply: dict | str  # or the error
    meant: dict | None = None
    usage: tuple = ()
    is_refused: bool = False  # by the grammar
    is_constrained: bool = False
    stop_strings: tuple = ()
    prompt: str = ""
    is_unfitted: bool = False  # its calls break their schemas, as the model wrote them
    budget: tuple = ()  # the tokens by which the sampler limits thinking


@dataclass
class Vllm:
    backend: str = "auto"
    name = "vLLM"

    def own_names(self):
        from vllm.reasoning import ReasoningParserManager
        from vllm.tool_parsers import ToolParserManager

        return ToolParserManager.list_registered(), ReasoningParserManager.list_registered()

    @contextmanager
    def serve(self, folder, tokenizer, flags, is_budgeted):
        from tests.hosts.vllm_server import vllm_server

        backend = f"--structured-outputs-config.backend={self.backend}"
        with vllm_server(folder, *flags, backend) as (url, self.engine):
            yield url

    def can_ask(self, scenario, api):
        return api == "responses" or not isinstance(scenario.ask.choice, list)

    def reads_itself(self, template, api):
        return (template, api) == ("gpt_oss", "responses")

    def stand_in(self, folder, names, template):
        if names[0] == "openai":
            return gpt_oss_stand_in(folder, template)
        return stand_in_model(folder, *names, template)

    def extra(self, scenario, api, parser):
        return {"thinking_token_budget": scenario.budget} if scenario.budget else {}

    def sampling(self, script):
        params, limits = script.requests[0][0], self.engine.vllm_config.reasoning_config
        is_limited = params.thinking_token_budget is not None
        return {
            "is_constrained": params.structured_outputs is not None,
            "stop_strings": tuple(params.stop or ()),
            "budget": (limits.reasoning_start_token_ids, limits.reasoning_end_token_ids)
            if is_limited
            else (),
        }


@dataclass
class Sglang:
    backend: str = "xgrammar"
    name = "SGLang"

    def own_names(self):
        from tests.hosts import sglang_server  # noqa: F401, I001
        from sglang.srt.function_call.function_call_parser import FunctionCallParser
        from sglang.srt.parser.reasoning_parser import ReasoningParser

        return FunctionCallParser.ToolCallParserEnum, ReasoningParser.DetectorMap

    @contextmanager
    def serve(self, folder, tokenizer, flags, is_budgeted):
        from tests.hosts.sglang_server import Server

        settings = {"enable_strict_thinking": is_budgeted, "grammar_backend": self.backend}
        server = Server(folder, tokenizer, *flags, **settings)
        self.engine = server.manager
        with serving(server.app()) as url:
            yield url

    def can_ask(self, scenario, api):
        return not isinstance(scenario.ask.choice, list)  # it has no grammar for `allowed_tools`

    def reads_itself(self, template, api):
        return False

    def stand_in(self, folder, names, template):
        return stand_in_model(folder, *names, template)

    def extra(self, scenario, api, parser):
        if api == "messages" and scenario.thinking != "default" and parser.reasoning_markers[0]:
            # There, it takes no switches for the template.
            return {"thinking": {"type": "disabled" if scenario.thinking == "off" else "adaptive"}}
        return {"custom_params": {"thinking_budget": scenario.budget}} if scenario.budget else {}

    def sampling(self, script):
        params = script.requests[0].sampling_params
        kinds = ("json_schema", "structural_tag", "ebnf", "regex")
        return {
            "is_constrained": any(map(params.get, kinds)),
            "stop_strings": tuple(params.get("stop") or ()),
        }


HOSTS = {host.name: host for host in (Vllm(), Sglang())}


def own_flags(host, template):
    """The names of the host's own parsers for a family, or None if it lacks one of them."""
    chosen, (tools, styles) = ORACLES[template], host.own_names()
    parser = load(*chosen)
    tool = namesake(chosen[0], parser.tool_format, tools)
    style = chosen[1] and namesake(chosen[1], parser.reasoning_style or parser.tool_format, styles)
    style = style or (chosen[1] == "glm47" and "glm45") or None  # SGLang has one name for both
    return (tool, style) if tool and (style or not chosen[1]) else None


def requests_for(host, template, is_thorough):
    """Each scenario in all six ways, or else in two that shift with the scenario and the family."""
    parser = load(*ORACLES[template])
    for number, (name, scenario) in enumerate(SCENARIOS.items(), sum(template.encode())):
        ways = [way for way in WAYS if host.can_ask(scenario, way[0])]
        if scenario.budget:
            ways = [way for way in ways if way[0] == "chat" and parser.reasoning_markers[0]]
        elif not is_thorough and ways:
            ways = [ways[(number + step) % len(ways)] for step in (0, 3)]
        yield from ((name, *way) for way in ways)


def observe(host, folder, template, flags, requests):
    """Start the host with `flags`, and return what is seen of each request."""
    parser, seen = load(*ORACLES[template.stem]), {}
    text = template.read_text(encoding="utf-8")
    tokenizer = host.stand_in(folder, ORACLES[template.stem], text)
    for is_budgeted in (False, True):
        if batch := [r for r in requests if bool(SCENARIOS[r[0]].budget) == is_budgeted]:
            with host.serve(folder, tokenizer, flags, is_budgeted) as url:
                clients = Clients(url)
                seen |= {request: _send(host, clients, parser, *request) for request in batch}
    return seen


def _send(host, clients, parser, name, api, stream):
    scenario, meant = SCENARIOS[name], {}

    def write(prompt):
        text, reply = scenario.turn(parser, prompt)
        meant.update(reply)
        return text

    script = host.engine.script = Script(write=write, is_enforced=True)
    ask = scenario.request(parser)
    ask = replace(ask, extra=ask.extra | host.extra(scenario, api, parser))
    try:
        reply, usage = getattr(clients, api)(ask, stream)
    except (openai.OpenAIError, anthropic.AnthropicError, ValueError) as error:
        return Seen(f"{type(error).__name__}: {error}")
    prompt = _CLOCK.sub("", script.prompt)
    seen = Seen(reply, meant, usage, script.is_refused, prompt=prompt, **host.sampling(script))
    is_unfitted = bool(scenario.fitted) and reply["tool_calls"] == list(scenario.calls)
    return replace(seen, is_unfitted=is_unfitted)


def differences(ours, theirs):
    """Yield the kind of each difference in one request, in the words of the manual's table."""
    if isinstance(theirs.reply, str) or isinstance(ours.reply, str):
        if type(theirs.reply) is not type(ours.reply):
            yield "Fails the request" if isinstance(theirs.reply, str) else "Serves it, unlike ours"
        return
    if ours.prompt != theirs.prompt:
        yield "Has another prompt"
    if ours.stop_strings != theirs.stop_strings:
        yield "Has other stop strings"
    if ours.budget != theirs.budget:
        yield "Has other budget markers"
    if ours.is_refused != theirs.is_refused:
        yield "Lets a forbidden turn through" if ours.is_refused else "Refuses a valid turn"
    elif ours.is_constrained != theirs.is_constrained:
        yield "Sets no grammar" if ours.is_constrained else "Sets a grammar"
    if ours.is_refused or theirs.is_refused:
        return
    if theirs.is_unfitted and not ours.is_unfitted:
        yield "Passes a call that breaks its schema"
    elif ours.reply["tool_calls"] != theirs.reply["tool_calls"]:
        yield "Loses or alters a call"
    elif _stripped(ours.reply) != _stripped(theirs.reply):
        yield "Misplaces text or leaks markup"
    elif ours.reply != theirs.reply:
        yield "Keeps padding"
    if ours.usage != theirs.usage:
        yield "Counts other reasoning tokens"


def _stripped(reply):
    return [(reply[key] or "").strip() for key in ("content", "reasoning")]
