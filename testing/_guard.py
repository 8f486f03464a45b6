"""Proving at run time what `parser-lint` reads in the source: that no tokenizer is used."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from inspect import isroutine
from types import FrameType
from typing import Any

from callsift.lint._tokenizers import is_method

# The classes in which each library's encoding and decoding end. They are quick to import.
_BACK_ENDS = (
    ("tokenizers", "Tokenizer"),
    ("tokenizers.decoders", "DecodeStream"),
    ("tiktoken", "Encoding"),
    ("sentencepiece", "SentencePieceProcessor"),
    ("openai_harmony", "HarmonyEncoding"),
)
# These take seconds to import, so they are guarded only once something else has loaded them.
_WRAPPERS = (
    ("transformers.tokenization_utils_base", "PreTrainedTokenizerBase"),
    ("mistral_common.tokens.tokenizers.base", "Tokenizer"),
)

_lock = threading.Lock()
_open_blocks: dict[object, list[str]] = {}  # the uses that each has seen
_originals: dict[tuple[type, str], Any] = {}


@contextmanager
def forbid_tokenizers() -> Iterator[None]:
    """Make every real tokenizer's encode and decode raise `AssertionError`, in all threads.

        with forbid_tokenizers():
            MyParser(tokenizer).extract_tool_calls(text, request)

    If the code in the block catches that error, leaving the block raises it again.
    """
    with methods_replaced(), _calls_watched():
        yield


@contextmanager
def methods_replaced() -> Iterator[None]:
    """The part of the guard that does not slow the block. Blocks may nest, and overlap."""
    block = object()
    uses: list[str] = []
    with _lock:
        _open_blocks[block] = uses
        for cls in _classes():
            for name in _guarded_names(cls):
                if (cls, name) not in _originals:
                    _originals[cls, name] = original = vars(cls)[name]
                    setattr(cls, name, _refusing(f"{cls.__name__}.{name}", original))
    try:
        yield
    finally:
        with _lock:
            del _open_blocks[block]
            while _originals and not _open_blocks:
                (cls, name), original = _originals.popitem()
                setattr(cls, name, original)
    if uses:
        raise AssertionError(uses[0])


@contextmanager
def _calls_watched() -> Iterator[None]:
    """Catch a native method that was bound before the block, which replacing it cannot reach."""
    back_ends = _back_ends()

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and isinstance(owner := function.__self__, back_ends):
            if _is_guarded(function.__name__):
                _refuse(f"{type(owner).__name__}.{function.__name__}")

    if sys.getprofile() is not None:  # a thread has one such hook, and a profiler may need it
        yield
        return
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)


def _refusing(name: str, original: Any) -> Callable[..., Any]:
    @wraps(original)
    def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        _refuse(name)
        return original.__get__(self)(*args, **kwargs)  # it was bound in a block that has ended

    return method


def _refuse(name: str) -> None:
    message = f"{name} was called where no tokenizer may be used"
    if blocks := list(_open_blocks.values()):
        for uses in blocks:
            uses.append(message)
        raise AssertionError(message)


def _classes() -> Iterator[type]:
    loaded = (getattr(sys.modules.get(module), name, None) for module, name in _WRAPPERS)
    pending = [*_back_ends(), *filter(None, loaded)]
    while pending:
        yield (cls := pending.pop())
        pending += type.__subclasses__(cls)


@cache
def _back_ends() -> tuple[type, ...]:
    classes = []
    for module, name in _BACK_ENDS:
        with suppress(ImportError, AttributeError):
            classes.append(getattr(import_module(module), name))
    return tuple(classes)


@cache
def _guarded_names(cls: type) -> list[str]:
    members = vars(cls).items()
    methods = (
        n for n, m in members if isroutine(m) and not isinstance(m, staticmethod | classmethod)
    )
    return list(filter(_is_guarded, methods))


def _is_guarded(name: str) -> bool:
    return name == "step" or is_method(name)
