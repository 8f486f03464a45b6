"""What lists, dicts and plain objects hold.

`{"tok": tokenizer, "size": 3}` is `Item("tok", TOKENIZER)`. So `config["tok"]` is a tokenizer,
`config["size"]` is not, and `config[key]` may be. Only what can lead to a finding is remembered.
"""

from collections.abc import Iterable
from typing import TypeAlias

from callsift.lint import _tokenizers
from callsift.lint._values import (
    Class,
    External,
    Function,
    Instance,
    Item,
    Known,
    State,
    Value,
    Values,
    is_tokenizer,
)

Key: TypeAlias = str | int | None

# Methods of containers, queues, pools and context variables.
STORES = ("append", "appendleft", "add", "insert", "put", "put_nowait", "set", "setdefault")
MERGES = ("extend", "update")
TAKES = (
    *("get", "get_nowait", "pop", "popleft", "setdefault", "result"),
    *("acquire", "borrow", "checkout", "lease", "take"),
)

_DEEPEST = 3  # without these limits, `x = [x]` and `f(0, *args)` would never settle
_LAST_INDEX = 8


def holding(key: Key, values: Iterable[Value]) -> Values:
    key = None if isinstance(key, int) and not 0 <= key <= _LAST_INDEX else key
    return {item for value in values if (item := _item(key, value))}


def held(values: Values, key: Key = None) -> Values:
    """Return what is held under a key, or under any."""
    items = (value for value in values if isinstance(value, Item))
    return {item.value for item in items if key is None or item.key in (key, None)}


def element(values: Values, key: Key = None) -> Values:
    """Return what `values[key]` is. A part of a text, or of shared state, is that too."""
    wholes = {value for value in values if value is Known.OTHER or isinstance(value, State)}
    return held(values, key) | wholes


def iterated(values: Values) -> Values:
    """Return what a loop's variable is. A dict gives its keys, and so nothing that it holds."""
    return element({v for v in values if not (isinstance(v, Item) and isinstance(v.key, str))})


def shifted(values: Values, by: int) -> Values:
    """Return `values[by:]`, or with a negative `by`, the same items after that many others."""
    moved: Values = {v for v in values if not isinstance(v, Item) and v is not Known.CONSTANT}
    for item in (value for value in values if isinstance(value, Item)):
        if not isinstance(item.key, int):
            moved.add(item)
        elif item.key >= by:
            moved |= holding(item.key - by, {item.value})
    return moved


def result_of(method: str, receiver: Values, key: Key) -> Values:
    """Return what a container's method gives. `key` is its first argument, if that is a literal."""
    if method in TAKES:
        origins = {v for v in receiver if isinstance(v, State) and not v.owner.is_class}
        return held(receiver, key) | origins
    if method == "items":
        return holding(None, holding(1, held(receiver)))
    if method == "values":
        return holding(None, held(receiver))
    return {value for value in receiver if isinstance(value, Item)} if method == "copy" else set()


def is_telling(dotted: str) -> bool:
    """Whether another package's class or function is worth following through variables."""
    is_a_user = _tokenizers.always_uses_one(dotted)
    return is_a_user or _tokenizers.makes_one(dotted) or dotted.endswith(("Parser", "Detector"))


def _item(key: Key, value: Value) -> Item | None:
    """Tokenizers are followed deep. The rest is far more common, so less of it is kept."""
    depth, inmost = 1, value
    while isinstance(inmost, Item):
        depth, inmost = depth + 1, inmost.value
    if is_tokenizer(inmost):
        return Item(key, value) if depth <= _DEEPEST else None
    is_own_code = isinstance(inmost, Function | Class | Instance)
    if depth < _DEEPEST and (
        is_own_code or (isinstance(inmost, External) and is_telling(inmost.name))
    ):
        return Item(key if depth == 1 else None, value)
    return None
