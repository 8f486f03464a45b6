"""What a request asks of one output."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, get_args

from callsift._tools.bodies import arguments_in
from callsift._tools.choice import Mode, ToolChoice, declared_as, read_choice
from callsift._tools.shapes import field_of, strictness_of
from callsift._tools.tools import SharedTools

# The second describes calls as well as answers, and so says nothing of what a text is.
_FREE_FORMATS = ("text", "structural_tag")


@dataclass(frozen=True, slots=True)
class Request:
    """Tools and choices in any API's shape, read once. Threads and outputs may share one.

    `tools=None` means that they are unknown. The end of `prompt` tells whether reasoning is open,
    and without a prompt `thinking` does. `dataclasses.replace` gives a changed copy.
    """

    tools: Iterable[object] | None = None
    tool_choice: object = "auto"
    parallel_tool_calls: bool | None = True
    response_format: object = None
    prompt: str | None = None
    thinking: bool | None = None

    _tools: SharedTools = field(init=False, repr=False, compare=False)
    _choice: ToolChoice = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_prompt(self.prompt)
        tools, choice = SharedTools(self.tools), read_choice(self.tool_choice)
        if choice.names is not None:
            names = (one for name in choice.names for one in declared_as(name, tools.declared))
            choice = choice._replace(names=tuple(dict.fromkeys(names)))
            if isinstance(self.tool_choice, str):  # a word that names no tool is a slip
                tools.require(choice.names or ())
        if self.parallel_tool_calls is False:
            choice = choice._replace(is_single=True)
        for name, value in (("tools", tools.entries), ("_tools", tools), ("_choice", choice)):
            object.__setattr__(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, one.name) for one in fields(self) if one.init)

    @classmethod
    def from_body(cls, body: object, *, thinking: bool | None = None) -> "Request":
        """Read the body that was sent, on any wire. `thinking` holds unless it switches that off.

        A body that switches thinking on does not say whether the prompt opens the reasoning.
        """
        arguments: dict[str, Any] = {"thinking": thinking, **arguments_in(body)}
        return cls(**arguments)

    @property
    def mode(self) -> Mode:
        """`auto` or `required`, or `none` if there is no tool that may be called."""
        return "none" if self.tools == () or self.allowed == () else self._choice.mode

    @property
    def allowed(self) -> tuple[str, ...] | None:
        """The names that the choice leaves to call, or None if it rules out none."""
        return () if self._choice.mode == "none" else self._choice.names

    @property
    def is_single(self) -> bool:
        """Whether the reply may have only one call."""
        return self._choice.is_single

    @property
    def has_answer_format(self) -> bool:
        """Whether a `response_format` holds. A choice that forces a call overrides it."""
        is_free = (
            not self.response_format or field_of(self.response_format, "type") in _FREE_FORMATS
        )
        return not is_free and self.mode != "required"

    @property
    def functions(self) -> list[dict[str, Any]]:
        """Each tool as a `name`, its `parameters`, and `strict`, which is None unless stated."""
        tools = self._tools
        return [
            {"name": name, "parameters": tools.parameters(name), "strict": strictness_of(function)}
            for name, function in tools.declared.items()
        ]

    def allows(self, name: str) -> bool:
        """Whether the choice lets the model call a tool by this name."""
        if (allowed := self.allowed) is None or name in allowed:
            return True
        declared = self._tools.declared  # a namespace's tool is there under several names
        return name in declared and any(declared.get(one) is declared[name] for one in allowed)


def combined(
    request: Request,
    tools: object,
    tool_choice: object,
    prompt: str | None,
    thinking: bool | None,
    parallel_tool_calls: bool = True,
) -> Request:
    """Apply the keywords that stand beside a request. Only those about the prompt may."""
    if not isinstance(request, Request):
        raise TypeError(f"request must be a callsift.Request, not {type(request).__name__}")
    if tools is not None or tool_choice != "auto" or parallel_tool_calls is False:
        raise TypeError("a request has its own tools and choice, so give none beside it")
    return with_start(request, prompt, thinking)


def with_start(request: Request, prompt: str | None, thinking: bool | None) -> Request:
    """Return the request with another prompt or `thinking`. None keeps its own."""
    if prompt is None and thinking is None:
        return request
    check_prompt(prompt)
    changed = object.__new__(Request)  # as `replace` would read the tools again
    given = {"prompt": prompt, "thinking": thinking}
    for name in Request.__slots__:
        value = given.get(name)
        object.__setattr__(changed, name, getattr(request, name) if value is None else value)
    return changed


def keywords_allow_calls(tool_choice: object) -> bool:
    """Without a `Request`, a choice can only switch calls off. An unknown shape does nothing."""
    if isinstance(tool_choice, str) and tool_choice not in get_args(Mode):
        raise ValueError(f"tool_choice must be one of {get_args(Mode)}, or name a function")
    try:
        return read_choice(tool_choice).mode != "none"
    except ValueError:
        return True


def check_prompt(prompt: object) -> None:
    if not (prompt is None or isinstance(prompt, str)):
        raise TypeError(f"prompt must be the rendered text, not {type(prompt).__name__}")
