"""The places where the adapter wraps vLLM, for which vLLM has no plugin interface.

Each does nothing unless one of callsift's names is chosen.

    EngineArgs.from_cli_args          checks the release, and settles `callsift_auto`
    EngineArgs.create_engine_config   notes what the grammar back end can take
    ParserManager.get_parser          puts one parser in the place of two chained halves

Once a tool parser is chosen, the streams of Responses and Messages are also made to show life.
"""

import inspect
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from callsift.servers._hosts.life import Frames, showing_life
from callsift.servers._hosts.names import AUTO, own_name
from callsift.servers._hosts.versions import check_host
from callsift.servers.vllm._backend import note_backend
from callsift.servers.vllm._self_test import self_test


def install_hooks() -> None:
    for (owner, method), hook in HOOKS.items():
        with suppress(ImportError, AttributeError):  # if a name is chosen, the self-test says why
            _wrap(pkgutil.resolve_name(owner), method, hook)


def check_vllm() -> None:
    check_host("vllm", _test_release)


def _test_release() -> None:
    for owner, method in (*HOOKS, *_STREAMS):
        inspect.getattr_static(pkgutil.resolve_name(owner), method)
    self_test()


def _wrap(owner: object, method: str, hook: Callable[..., Any]) -> None:
    """Have `hook(original, *arguments)` called in the place of a method, or of a class method."""
    found = inspect.getattr_static(owner, method)
    original = getattr(found, "__func__", found)
    if getattr(original, "callsift_hook", None) is hook:
        return

    @wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return hook(original, *arguments, **keywords)

    vars(wrapper)["callsift_hook"] = hook
    setattr(owner, method, classmethod(wrapper) if isinstance(found, classmethod) else wrapper)


def _from_cli_args(original: Callable[..., Any], cls: type, args: Any) -> Any:
    names = [
        own_name(getattr(args, flag, None)) for flag in ("tool_call_parser", "reasoning_parser")
    ]
    if any(names):
        check_vllm()
    if AUTO in names:
        from callsift.servers.vllm._auto import settle_auto

        settle_auto(args, original(cls, args).create_model_config())
    return original(cls, args)


def _create_engine_config(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    config = original(*arguments, **keywords)
    note_backend(config)
    return config


def _get_parser(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if not any(map(own_name, (*arguments, *keywords.values()))):
        return original(*arguments, **keywords)
    check_vllm()  # or vLLM would say only that the name "has not been registered"
    from callsift.servers.vllm._unified import parser_class

    call = inspect.signature(original).bind(*arguments, **keywords)
    call.apply_defaults()
    given = dict(call.arguments)
    if own_name(given["tool_parser_name"]):  # not sooner, as only the API server imports these
        for owner, method in _STREAMS:
            _wrap(pkgutil.resolve_name(owner), method, _stream)
    return parser_class(lambda **changes: original(**given | changes), given)


def _stream(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Frames:
    return showing_life(original(*arguments, **keywords))


HOOKS: dict[tuple[str, str], Callable[..., Any]] = {
    ("vllm.engine.arg_utils:EngineArgs", "from_cli_args"): _from_cli_args,
    ("vllm.engine.arg_utils:EngineArgs", "create_engine_config"): _create_engine_config,
    ("vllm.parser.parser_manager:ParserManager", "get_parser"): _get_parser,
}
_STREAMS = (
    ("vllm.entrypoints.openai.responses.api_router", "_convert_stream_to_sse_events"),
    ("vllm.entrypoints.anthropic.serving:AnthropicServingMessages", "message_stream_converter"),
)
