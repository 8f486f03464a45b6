"""How a reader gives up on a call. The engine turns these into problems; none reaches a host."""


class Unreadable(Exception):
    """The text is no usable call. The message must not quote the model."""

    code = "malformed_call"


class Malformed(Unreadable):
    """The text breaks the format."""


class Truncated(Unreadable):
    """The output ended inside the call."""

    code = "truncated_call"

    def __init__(self) -> None:
        super().__init__("the output ended inside a call")


class LimitExceeded(Unreadable):
    """The call is past one of the stream's limits."""

    code = "limit_exceeded"

    def __init__(self, limit: str, value: float) -> None:
        super().__init__(f"the call is past the {limit} limit of {value}")


class TooManyCalls(Unreadable):
    """The model is looping."""

    code = "limit_exceeded"

    def __init__(self, most: int) -> None:
        super().__init__(f"after {most} calls, those without a marker are text")


class PluginFault(Unreadable):
    """A plugin's code made a mistake. The text may be a perfectly good call."""

    code = "plugin_error"

    def __init__(self, plugin: object, mistake: str) -> None:
        name = getattr(plugin, "name", "") or type(plugin).__name__
        super().__init__(f"the parser {name!r} {mistake}")
