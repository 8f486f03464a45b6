"""What tokenizers, and the things that only look like them, are called in real code."""

import ast
import builtins
import codecs
import re
import sys
from functools import cache

from callsift.lint._syntax import words_of

LIBRARIES = ("tokenizers", "tiktoken", "sentencepiece", "transformers", "mistral_common")

# Methods that give a tokenizer away, whatever they are called on.
UNMISTAKABLE_METHODS = frozenset(
    [
        "apply_chat_template",
        "batch_decode",
        "batch_encode",
        "batch_encode_plus",
        "convert_tokens_to_string",
        "decode_batch",
        "decode_tokens_bytes",
        "enable_padding",
        "enable_truncation",
        "encode_batch",
        "encode_batch_fast",
        "encode_chat_completion",
        "encode_ordinary",
        "encode_plus",
        "no_padding",
        "no_truncation",
        "parse_messages_from_completion_tokens",
        "render_conversation_for_completion",
        "set_truncation_and_padding",
    ]
)
SETTINGS = ("truncation", "padding", "truncation_side", "padding_side")
# Attributes of a tokenizer that lead to its back end. Others are known by their names.
PARTS = ("backend", "decoder", "encoding", "instruct", "mistral", "model", "_model", "sp_model")

# Other packages' functions that encode or decode, whatever they are given.
_FUNCTIONS = (
    "detokenize_incrementally",
    "convert_prompt_ids_to_tokens",
    "convert_ids_list_to_tokens",
    "_convert_tokens_to_string_with_added_encoders",
    "render_for_completion",
)
_VERBS = frozenset(["encode", "decode", "tokenize", "tokenise", "detokenize", "detokenise"])
_LOOK_UPS = ("encode_special", "encode_single_token")  # they only read the vocabulary
_USERS = _VERBS | {"detokenizer", "detokeniser", "streamer", "step"}
_KEYWORDS = (
    *("add_special_tokens", "skip_special_tokens", "clean_up_tokenization_spaces"),
    *("allowed_special", "disallowed_special"),
)

_NAME = re.compile(r"(?:\w*_)?tokeni[sz]er\d*_?|[a-z]+Tokenizer", re.IGNORECASE).fullmatch
_PLURAL = re.compile(r"(?:\w*_)?tokeni[sz]er(?:s|_pool|_copies)", re.IGNORECASE).fullmatch
_SHORT_NAME = re.compile(r"(?:\w*_)?(?:tok|tk|tknzr)", re.IGNORECASE).fullmatch
# A question about one, or something that is done with one.
_ABOUT = re.compile(
    r"_*(?:is|has|use|uses|needs|skip|check|validate|set|reset|with|no|bind|rebind|unbind|attach"
    r"|detach|register|unregister|add|remove|update|replace|configure|setup|install|inject|assign"
    r"|store|save|remember|release|accept|provide|supply|pass|give|verify|ensure|require|on)_"
).match
_MAKER = re.compile(r"_*(?:get|load|build|make|create|init|new|cached_get|cached)_").match
_TYPE = re.compile(
    r"(?!Json|JSON|Sql|SQL|Xml|XML|Html|HTML|Regex)\w*Tokenizers?(?:Like|Fast|Base|Backend)?"
    r"|Tekkenizer|SentencePieceProcessor|HarmonyEncoding|AutoProcessor|ProcessorMixin"
    r"|MistralCommonBackend"
).fullmatch
_PROCESSOR = re.compile(r"\w*(?<!Image)(?<!Video)(?<!Audio)(?<!Logits)Processor").fullmatch
_CONSTRUCTOR = re.compile(r"from_\w+|v\d+|load").fullmatch
_FACTORY = re.compile(
    r"tiktoken(?:\.\w+)?\.(?:get_encoding|encoding_for_model|Encoding)"
    r"|(?:.*\.)?(?:load_harmony_encoding|harmony_utils\.get_encoding|maybe_make_thread_pool)"
    r"|(?:.*\.)?(?:cached|get|load)_tokenizer_from_\w+"
    r"|(?:vllm|sglang)\..*\.(?:(?:cached_)?get_processor|cached_processor_from_config)"
).fullmatch
# Libraries whose "tokenizers" cut up source code or prose, and have no model's vocabulary.
_LEXERS = (
    *("html5lib", "ijson", "jinja2", "json_stream", "lark", "markdown_it", "nltk", "ply"),
    *("pygments", "pyparsing", "regex", "spacy", "sqlglot", "sqlparse", "yaml"),
)


@cache
def names_one(name: str) -> bool:
    """`tokenizer`, `model_tokenizer`, `_hf_tokenizer`; not `is_fast_tokenizer`."""
    return bool(_NAME(name)) and not (
        _ABOUT(name) or _MAKER(name) or (name[0].isupper() and not name.isupper())
    )


@cache
def names_several(name: str) -> bool:
    """`tokenizers`, `_tokenizer_pool`."""
    return bool(_PLURAL(name))


def may_name_one(name: str) -> bool:
    """`tok`, which is as often a piece of text."""
    return bool(_SHORT_NAME(name))


def is_unrelated(dotted: str) -> bool:
    """Whether this belongs to Python itself, or to a library that has no model's tokenizer."""
    top = dotted.partition(".")[0]
    return top in sys.stdlib_module_names or top in _LEXERS or hasattr(builtins, top)


@cache
def is_type(dotted: str) -> bool:
    name = dotted.rpartition(".")[2]
    if dotted.startswith("transformers.") and _PROCESSOR(name):  # it wraps one, and has its methods
        return True
    is_named_so = _TYPE(name) or (name == "Encoding" and dotted.startswith("tiktoken."))
    return bool(is_named_so) and not is_unrelated(dotted)


@cache
def makes_one(dotted: str) -> bool:
    """Whether calling this gives a tokenizer."""
    owner, _, name = dotted.rpartition(".")
    if _CONSTRUCTOR(name):
        return is_type(owner)
    return is_type(dotted) or bool(_FACTORY(dotted) or (_MAKER(name) and _NAME(name)))


@cache
def is_method(name: str) -> bool:
    """Whether a tokenizer's method of this name encodes, decodes, or changes how it does."""
    if name in UNMISTAKABLE_METHODS or name in ("__call__", "render"):
        return True
    has_verb = bool(words_of(name) & _VERBS) or name.startswith("render_conversation")
    return has_verb and not name.startswith(_LOOK_UPS)


def always_uses_one(dotted: str) -> bool:
    return dotted.rpartition(".")[2] in _FUNCTIONS


def uses_its_argument(dotted: str) -> bool:
    """Whether a function, if it is given a tokenizer, says by its name that it will use it."""
    *_, owner, name = "", *dotted.split(".")
    words = words_of(name) | words_of(owner if owner[:1].isupper() else "")  # `Detokenizer.new`
    return bool(words & _USERS) or {"apply", "chat", "template"} <= words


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
