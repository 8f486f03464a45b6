"""What an operator sets in the environment, and the logger on which they are answered."""

import logging
import os
from functools import lru_cache
from typing import cast, get_args

from callsift import Schemas, WholeCalls

logger = logging.getLogger("callsift")
if not logger.level:  # a package that vLLM imports raises the root logger's level to ERROR
    logger.setLevel(logging.WARNING)

LOG_FORMAT = "%(asctime)s %(message)s"  # where callsift is the program, and no host sets one

_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_SCHEMAS = get_args(Schemas)
_CAPTURE_BYTES = 64 * 1024 * 1024


def logs_text() -> bool:
    return os.environ.get("CALLSIFT_LOG_TEXT", "").lower() in _ON


def whole_calls() -> WholeCalls:
    setting = os.environ.get("CALLSIFT_WHOLE_CALLS", "").strip().lower()
    if setting in _ON + _OFF:
        return setting in _ON
    if setting == "short":
        return "short"
    if setting:
        warn_once(f"CALLSIFT_WHOLE_CALLS must be 0, short or 1, not {setting!r}; using 1")
    return True


def schemas() -> Schemas:
    setting = os.environ.get("CALLSIFT_SCHEMAS", "").strip().lower() or "fit"
    if setting in _SCHEMAS:
        return cast(Schemas, setting)
    warn_once(f"CALLSIFT_SCHEMAS must be ignore, check or fit, not {setting!r}; using fit")
    return "fit"


def thinking() -> bool | None:
    """Whether the prompt opens reasoning, for a trainer that does not show the prompt."""
    setting = os.environ.get("CALLSIFT_THINKING", "").strip().lower()
    if setting and setting not in _ON + _OFF:
        raise ValueError(f"CALLSIFT_THINKING must be 0 or 1, not {setting!r}")
    return setting in _ON if setting else None


def capture_path() -> str:
    return os.environ.get("CALLSIFT_CAPTURE", "")


def capture_bytes() -> int:
    setting = os.environ.get("CALLSIFT_CAPTURE_BYTES", "").strip()
    if setting and not setting.isdecimal():
        warn_once(f"CALLSIFT_CAPTURE_BYTES must be a number of bytes, not {setting!r}")
    return int(setting) if setting.isdecimal() else _CAPTURE_BYTES


@lru_cache(maxsize=256)  # some messages name a request's tool
def warn_once(message: str) -> None:
    logger.warning("%s", message)
