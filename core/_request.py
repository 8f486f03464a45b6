"""What a request asks of one output."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, TypeAlias

from callsift._tools.bodies import arguments_in
from callsift._tools.choice import Mode, ToolChoice, declared_as, read_choice
from callsift._tools.history import Stored
from callsift._tools.shapes import field_of, strictness_of
from callsift._tools.tools import Tools

# The second describes calls as well as answers, and so says nothing of what a text is.
_FREE_FORMATS = ("text", "structural_tag")


Strictness: TypeAlias = bool | Literal["by_default"] | None
"""Whether a decoding grammar holds arguments to their schemas. None leaves it to each tool."""


@dataclass(frozen=True, init=False)
class Request:
    """Tools and choices in any API's shape. Threads and outputs may share one.

    `tools=None` means that they are unknown. They are read once, when a reply first needs them.
    The end of `prompt` tells whether reasoning is open, and without a prompt `thinking` does.
    `dataclasses.replace` gives a changed copy.
    """

    tools: Iterable[object] | None = None
    tool_choice: object = "auto"
    parallel_tool_calls: bool | None = True
    response_format: object = None
    prompt: str | None = None
    thinking: bool | None = None
    earlier_ids: Collection[str] = frozenset()
    """Those of the calls in earlier turns, which no wire gives to a new one."""
    stored: Stored = None
    """With stored `"turns"` or a stored `"prompt"`, the model may know more tools than these."""

    # These are no fields, so that neither a pickle nor a comparison has them.
    toolset: ClassVar[Tools]
    is_prompt_unseen: ClassVar[bool]  # see `with_unseen_prompt`
    _choice: ClassVar[ToolChoice] = ToolChoice("auto")
    may_refuse: ClassVar[bool] = False  # the choice rules out some call

    def __init__(
        self,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        parallel_tool_calls: bool | None = True,
        response_format: object = None,
        prompt: str | None = None,
        thinking: bool | None = None,
        earlier_ids: Collection[str] = frozenset(),
        stored: Stored = None,
    ) -> None:
        # Every `parse` builds one, so only what differs from the class's defaults is set.
        own = self.__dict__
        declared = own["toolset"] = Tools(tools)
        own["tools"], own["is_prompt_unseen"] = declared.entries, False
        if tool_choice != "auto" or parallel_tool_calls is not True:
            own["tool_choice"], own["parallel_tool_calls"] = tool_choice, parallel_tool_calls
            own["_choice"] = _choice_among(declared, tool_choice, parallel_tool_calls)
            own["may_refuse"] = self.allowed is not None or self.is_single
        if response_format is not None:
            own["response_format"] = response_format
        if prompt is not None or thinking is not None:
            check_prompt(prompt)
            own["prompt"], own["thinking"] = prompt, thinking
        if earlier_ids or stored:
            own["earlier_ids"], own["stored"] = frozenset(earlier_ids), stored
            declared.may_lack_some = stored is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, one.name) for one in fields(self))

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
        if self.tools == () or self._choice.names == ():
            return "none"
        return self._choice.mode

    @property
    def allowed(self) -> tuple[str, ...] | None:
        """The names that the choice leaves to call, or None if it rules out none."""
        if self._choice.mode == "none":
            return ()
        return self._choice.names

    @property
    def is_single(self) -> bool:
        """Whether the reply may have only one call."""
        return self._choice.is_single

    @property
    def has_answer_format(self) -> bool:
        """Whether a `response_format` holds. A choice that forces a call overrides it."""
        if not self.response_format or self.mode == "required":
            return False
        return field_of(self.response_format, "type") not in _FREE_FORMATS

    @property
    def functions(self) -> list[dict[str, Any]]:
        """Each tool as a `name`, its `parameters`, and `strict`, which is None unless stated."""
        tools = self.toolset
        return [
            {"name": name, "parameters": tools.parameters(name), "strict": strictness_of(function)}
            for name, function in tools.declared.items()
        ]

    def allows(self, name: str) -> bool:
        """Whether the choice lets the model call a tool by this name."""
        allowed = self.allowed
        if allowed is None or name in allowed:
            return True
        identity = self.toolset.identity  # a namespace's tool has several names
        return identity(name) in map(identity, allowed)


def _choice_among(tools: Tools, given: object, parallel_tool_calls: bool | None) -> ToolChoice:
    choice = read_choice(given)
    if choice.names is not None:
        names = (one for name in choice.names for one in declared_as(name, tools.declared))
        choice = choice._replace(names=tuple(dict.fromkeys(names)))
        if isinstance(given, str):  # a word that names no tool is a slip
            tools.require(choice.names or ())
    if parallel_tool_calls is not False:
        return choice
    return choice._replace(is_single=True)


def request_of(
    request: Request | None,
    tools: Iterable[object] | None,
    tool_choice: object,
    prompt: str | None,
    thinking: bool | None,
    parallel_tool_calls: bool = True,
) -> Request:
    """Return the request that keywords describe. Beside one, only those about the prompt may."""
    if request is None:
        return Request(tools, tool_choice, parallel_tool_calls, None, prompt, thinking)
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
    given = {"prompt": prompt, "thinking": thinking}
    return _changed(request, {name: value for name, value in given.items() if value is not None})


def with_unseen_prompt(request: Request) -> Request:
    """For a caller that is never shown the prompt, which may therefore have opened reasoning."""
    return _changed(request, {"is_prompt_unseen": True})


def _changed(request: Request, changes: dict[str, object]) -> Request:
    """Like `dataclasses.replace`, which would have the tools read again."""
    changed = object.__new__(Request)
    changed.__dict__.update(request.__dict__, **changes)
    return changed


def check_prompt(prompt: object) -> None:
    if not (prompt is None or isinstance(prompt, str)):
        raise TypeError(f"prompt must be the rendered text, not {type(prompt).__name__}")
