"""What tokenizers, and the things that only look like them, are called in real code."""

import ast
import codecs
import re
from functools import cache

LIBRARIES = ("tokenizers", "tiktoken", "sentencepiece", "transformers", "mistral_common")

UNMISTAKABLE_METHODS = frozenset(
    [
        "apply_chat_template",
        "batch_decode",
        "batch_encode",
        "batch_encode_plus",
        "convert_tokens_to_string",
        "decode_batch",
        "enable_padding",
        "enable_truncation",
        "encode_batch",
        "encode_batch_fast",
        "encode_plus",
        "no_padding",
        "no_truncation",
        "set_truncation_and_padding",
    ]
)
METHODS = UNMISTAKABLE_METHODS | {"__call__", "_decode", "decode", "encode", "tokenize"}
SETTINGS = ("truncation", "padding", "truncation_side", "padding_side")

_KEYWORDS = ("add_special_tokens", "skip_special_tokens", "clean_up_tokenization_spaces")
_NAME = re.compile(r"(?:\w*_)?tokeni[sz]er\d*_?|[a-z]+Tokenizer", re.IGNORECASE).fullmatch
_SHORT_NAME = re.compile(r"(?:\w*_)?(?:tok|tk|tknzr)", re.IGNORECASE).fullmatch
_ABOUT = re.compile(r"_*(?:is|has|use|uses|needs|skip|check|validate|set|reset|with|no)_").match
_MAKER = re.compile(r"_*(?:get|load|build|make|create|init|new|cached_get|cached)_").match
_TYPE = re.compile(r"\w*Tokenizers?(?:Like|Fast|Base|Backend)?|SentencePieceProcessor").fullmatch
_CONSTRUCTORS = ("from_pretrained", "from_file", "from_str", "from_buffer")
_FACTORIES = ("tiktoken.get_encoding", "tiktoken.encoding_for_model")


@cache
def names_one(name: str) -> bool:
    """`tokenizer`, `model_tokenizer`, `_hf_tokenizer`; not `is_fast_tokenizer`."""
    return bool(_NAME(name)) and not (
        _ABOUT(name) or _MAKER(name) or (name[0].isupper() and not name.isupper())
    )


def may_name_one(name: str) -> bool:
    """`tok`, which is as often a piece of text."""
    return bool(_SHORT_NAME(name))


def is_type(name: str) -> bool:
    return bool(_TYPE(name))


@cache
def makes_one(dotted: str) -> bool:
    """Whether calling this gives a tokenizer."""
    *_, owner, name = "", *dotted.split(".")
    if name in _CONSTRUCTORS:
        return is_type(owner)
    return is_type(name) or dotted in _FACTORIES or bool(_MAKER(name) and _NAME(name))


def has_tokenizer_keyword(call: ast.Call) -> bool:
    return any(keyword.arg in _KEYWORDS for keyword in call.keywords)


def has_codec_arguments(call: ast.Call) -> bool:
    """Whether the arguments are those of `str.encode` or `bytes.decode`."""
    if any(keyword.arg not in ("encoding", "errors") for keyword in call.keywords):
        return False
    match call.args[:1]:
        case [ast.Constant(value=str(encoding))]:
            try:
                return bool(codecs.lookup(encoding))
            except (LookupError, ValueError):
                return False
        case [ast.Name(id=name) | ast.Attribute(attr=name)]:
            return name.lower().endswith(("encoding", "charset", "codec"))
    return not call.args
