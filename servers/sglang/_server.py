"""What SGLang was started with, which is the same for every request."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sglang.srt import runtime_context
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser

from callsift import Parser
from callsift.servers._hosts.grammar import GrammarKind, grammar_kind_of
from callsift.servers._hosts.models import Model, model_of
from callsift.servers._hosts.names import namesake


class Detector:
    """What `register` sets on the class that it makes for each name."""

    name: str

    @staticmethod
    def check_release() -> None:
        """Stop if this release of SGLang fails the self-test, which itself has no such check."""


def setting(name: str) -> Any:
    with suppress(ValueError, AttributeError):  # the parsers can be used without a server
        serving = runtime_context.get_serving()
        return getattr(
            runtime_context.get_exec().kernel if name == "grammar_backend" else serving, name
        )
    return None


def grammar_kind() -> GrammarKind | None:
    return grammar_kind_of(setting("grammar_backend") or "xgrammar")


def served_model(tokenizer: Any) -> Model:
    """The scheduler's tokenizer does not have the template that `--chat-template` gives."""
    return model_of(tokenizer, _flagged_template)


def _flagged_template(own: str | None) -> str | None:
    if not (flag := setting("chat_template")):
        return own
    return Path(flag).read_text(encoding="utf-8") if flag.endswith(".jinja") else None


def tool_namesake(chosen: str, parser: Parser) -> str | None:
    return namesake(chosen, parser.tool_format, FunctionCallParser.ToolCallParserEnum)


def reasoning_namesake(chosen: str, parser: Parser) -> str | None:
    return namesake(
        chosen, parser.reasoning_style or parser.tool_format, ReasoningParser.DetectorMap
    )
