"""What a request asks, in one shape for all of the hosts' APIs, and the grammar that follows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from callsift import Parser, Stream, WholeCalls
from callsift.servers._hosts.settings import warn_once


@dataclass(frozen=True, slots=True)
class Request:
    tools: tuple[dict[str, Any], ...] = ()  # each has a name, parameters and `strict`
    mode: str = "auto"  # or "none", or "required"
    only: tuple[str, ...] | None = None  # the names that may be called, if not all
    is_single: bool = False
    prompt: str | None = None
    thinking: bool | None = None  # the request's switch
    has_budget: bool = False  # the sampler will force reasoning to end, whatever the grammar says
    id: str | None = None

    @classmethod
    def of(
        cls, tools: Iterable[Any] | None, choice: Any = "auto", parallel: Any = True, **rest: Any
    ) -> "Request":
        """Read a host's function tools and its `tool_choice`, as objects or as dicts."""
        mode, only, is_single = choice or "auto", None, parallel is False
        if _field(choice, "type") == "allowed_tools":
            allowed = _field(choice, "allowed_tools") or choice
            mode, only = _field(allowed, "mode"), tuple(map(_name, _field(allowed, "tools")))
        elif not isinstance(mode, str):  # it names a tool, or else one that the host itself runs
            named = _name(choice)
            mode, only, is_single = ("required", (named,), True) if named else ("auto", None, False)
        functions = tuple(_function(_field(tool, "function") or tool) for tool in tools or ())
        if only is not None:  # a namespace's tools are known to the model as `space__name`
            names = [function["name"] for function in functions]
            only = tuple(n for n in names if n in only or {*n.split("__")} & {*only} - {*names})
        return cls(functions, mode if functions and only != () else "none", only, is_single, **rest)

    @property
    def is_forced(self) -> bool:
        return self.mode == "required"

    @property
    def named(self) -> str | None:
        """The tool, if the reply must be one call to one tool."""
        is_named = self.is_forced and self.is_single and self.only and len(self.only) == 1
        return self.only[0] if self.only and is_named else None

    @property
    def restricts_calls(self) -> bool:
        """Whether the request itself asks for a grammar, whatever the host's settings."""
        is_strict = any(tool["strict"] for tool in self.tools)
        return self.mode != "none" and (self.is_forced or is_strict or self.only is not None)

    def for_an_answer(self) -> "Request":
        """With no tool declared, no answer under a `response_format` is taken for a bare call."""
        return replace(self, tools=())

    def stream(self, parser: Parser, whole_calls: WholeCalls) -> Stream:
        return parser.stream(
            tools=self.tools,
            tool_choice="none" if self.mode == "none" else "auto",
            prompt=self.prompt,
            thinking=self.thinking,
            whole_calls=whole_calls,
        )

    def may_reason(self, parser: Parser) -> bool:
        """Whether the output may begin with reasoning."""
        stream = parser.stream(prompt=self.prompt, thinking=self.thinking)
        if stream.in_reasoning or stream.reasoning_ended:
            return stream.in_reasoning
        style = parser.reasoning_style  # none here means a channel format, whose header is free
        if style is None or style.starts_inside == "always":
            return True
        return style.reasons_unasked if self.thinking is None else self.thinking

    def answer_needs_frame(self, parser: Parser) -> bool:
        """Whether a `response_format` needs a grammar for what stands around the answer.

        A host can only start the format's own grammar at once, or after a closer that is one token.
        """
        style = parser.reasoning_style
        if any(half and half.content_wrappers for half in (parser.tool_format, style)):
            return True
        is_open = style and parser.stream(prompt=self.prompt).in_reasoning
        has_gate = is_open and all(end in parser.vocab for end in parser.reasoning_markers[1])
        return self.may_reason(parser) and not has_gate

    def grammar(
        self,
        parser: Parser,
        *,
        with_reasoning: bool,
        all_strict: bool = False,
        answer: Mapping[str, Any] | None = None,
    ) -> dict[str, Any] | None:
        """Return the structural tag, or None with a warning if the parser cannot give one.

        A forced call must fit its schema unless the tool says that it is not strict.
        """
        tools = [
            {**tool, "strict": all_strict or (self.is_forced if strict is None else strict)}
            for tool in self.tools
            for strict in [tool["strict"]]
        ]
        allowed = [tool for tool in tools if self.only is None or tool["name"] in self.only]
        choice = {"type": "allowed_tools", "mode": self.mode, "tools": allowed}
        try:
            return parser.structural_tag(
                tools,
                "none" if self.mode == "none" else choice,
                not self.is_single,
                thinking=with_reasoning,
                prompt=self.prompt,
                answer=answer,
                always=True,
                has_budget=self.has_budget,
            )
        except ValueError as error:
            warn_once(f"callsift has no grammar for a request, and leaves it to the host: {error}")
            return None


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _name(tool: Any) -> Any:
    return _field(_field(tool, "function") or tool, "name")


def _function(given: Any) -> dict[str, Any]:
    is_stated = "strict" in getattr(given, "model_fields_set", ("strict",))
    strict = _field(given, "strict") if is_stated else None  # SGLang's default is False
    return {"name": _name(given), "parameters": _field(given, "parameters"), "strict": strict}
