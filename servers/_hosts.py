"""What the vLLM and SGLang adapters share: names, settings, logging and one snapshot per model."""

import logging
import os
import threading
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal
from weakref import WeakKeyDictionary

import callsift
from callsift import Detection, Parser, Problem, Vocab, WholeCalls

PREFIX = "callsift_"
AUTO = "auto"

logger = logging.getLogger("callsift")
if not logger.level:  # a package that vLLM imports raises the root logger's level to ERROR
    logger.setLevel(logging.WARNING)

_lock = threading.RLock()
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def offered_names(kind: Literal["tool", "reasoning"]) -> list[str]:
    """Every name to register. A refused plugin's are among them, so that choosing one says why."""
    available = callsift.available if kind == "tool" else callsift.available_reasoning
    return sorted({AUTO, *available(broken=True)})


def check_version(package: str, supported: str) -> None:
    try:
        installed = version(package)
    except PackageNotFoundError:  # run from a checkout
        return
    if installed.split(".")[:2] != supported.split("."):
        raise RuntimeError(
            f"callsift's parsers support {package} {supported}.x, but {installed} is installed; "
            f"install {package}=={supported}.*, or choose one of the host's own parsers"
        )


def switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in _ON


def whole_calls() -> WholeCalls:
    return _whole_calls_from(os.environ.get("CALLSIFT_WHOLE_CALLS", "").strip().lower())


@cache  # so that a wrong value is logged once
def _whole_calls_from(setting: str) -> WholeCalls:
    if setting in _ON + _OFF:
        return setting in _ON
    if setting not in ("", "short"):
        logger.warning("CALLSIFT_WHOLE_CALLS must be 0, short or 1, not %r; using short", setting)
    return "short"


def log_problem(problem: Problem) -> None:
    if switched_on("CALLSIFT_LOG_TEXT"):
        logger.warning("callsift %s: %s: %r", problem.code, problem.message, problem.text[:2000])
    else:
        logger.warning("callsift %s: %s", problem.code, problem.message)


class Model:
    """The parsers for one tokenizer. Unlike adapters, which come and go, they are built once."""

    def __init__(self, tokenizer: Any) -> None:
        self._vocab = None if tokenizer is None else _snapshot(tokenizer)
        template = getattr(tokenizer, "chat_template", None)
        if isinstance(template, dict):
            template = template.get("tool_use") or template.get("default")
        self._template = template
        self._detection: Detection | None = None
        self._parsers: dict[tuple[str | None, str | None], Parser] = {}

    def parser(self, tool: str | None, reasoning: str | None) -> Parser:
        if (tool, reasoning) not in self._parsers:
            with _lock:
                names = self.resolve(tool, reasoning)
                self._parsers[tool, reasoning] = callsift.load(*names, vocab=self._vocab)
        return self._parsers[tool, reasoning]

    def resolve(self, tool: str | None, reasoning: str | None) -> tuple[str | None, str | None]:
        """Replace `auto` with what the chat template proves."""
        if AUTO not in (tool, reasoning):
            return tool, reasoning
        found = self._detection = self._detection or self._detect()
        if tool == AUTO and found.parser is None:
            raise ValueError(f"{PREFIX}{AUTO} found no tool parser: {found.reason}")
        return (
            found.parser if tool == AUTO else tool,
            found.reasoning if reasoning == AUTO else reasoning,
        )

    def _detect(self) -> Detection:
        if not isinstance(self._template, str):
            raise ValueError(
                f"{PREFIX}{AUTO} needs a tokenizer with a chat template; "
                "run `callsift detect` on the template, and name the parser that it prints"
            )
        found = callsift.detect(self._template)
        chosen = f"tool parser {found.parser} and reasoning parser {found.reasoning}"
        logger.warning("%s%s chose %s", PREFIX, AUTO, chosen)  # hosts hide other loggers' INFO
        return found


_models: "WeakKeyDictionary[Any, Model]" = WeakKeyDictionary()
_NO_TOKENIZER = Model(None)


def model_of(tokenizer: Any) -> Model:
    if tokenizer is None:
        return _NO_TOKENIZER
    if (model := _models.get(tokenizer)) is None:
        with _lock:
            model = _models.get(tokenizer) or _models.setdefault(tokenizer, Model(tokenizer))
    return model


def _snapshot(tokenizer: Any) -> Vocab:
    try:
        return Vocab.from_tokenizer(tokenizer)
    except ValueError:  # no table can decode for it; but the host decodes, so a mapping is enough
        return Vocab(tokenizer.get_vocab())
