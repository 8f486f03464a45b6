"""The makers' own parsers, written in Rust, each on its own format."""

import json
from dataclasses import replace
from functools import cache

from benchmarks.timing import Driver, join, pieces_of
from benchmarks.workloads import Format, Workload, workload

_DEEPSEEK = Format("deepseek_v4", "｜DSML｜")
_COHERE = Format("cohere_command3", "<|START_ACTION|> <|END_ACTION|>")
_HARMONY = Format("openai", "")


def deepseek_recipe(work: Workload) -> Driver:
    import deepseek_recipe as recipe

    request = recipe.ConversationRequest(recipe.Conversation(), recipe.ModelVersion.DeepseekV4Pro)
    chunks = recipe.ChatCompletionRequest.chunk_generator(request, "id", "m")
    processor = recipe.StreamProcessor(chunks, recipe.ParsingOptions())
    push, as_chunk = processor.push, recipe.InferenceChunk.text

    def pieces(results):
        for chunk in (chunk for chunks in results for chunk in chunks):
            yield from pieces_of(json.loads(chunk.to_json()))

    return Driver(
        lambda text: push(as_chunk(text)), work.texts, processor.finish, lambda r: join(pieces(r))
    )


def cohere_melody(work: Workload) -> Driver:
    from cohere_melody import PyFilter, PyFilterOptions

    parser = PyFilter(PyFilterOptions().cmd3())

    def pieces(results):
        for one in results:
            calls = [(call.index, call.name, call.arguments) for call in one.tool_calls]
            yield one.content, one.reasoning, calls

    return Driver(
        parser.write_decoded, work.texts, parser.flush_partials, lambda r: join(pieces(r))
    )


@cache
def _encoding():
    from openai_harmony import load_harmony_encoding

    return load_harmony_encoding("HarmonyGptOss")


def oss_harmony(work: Workload) -> Driver:
    """It takes ids, and so also decodes. As a server does, this asks for each token's text."""
    from openai_harmony import StreamableParser

    parser = StreamableParser(_encoding(), None)

    def assemble(deltas):
        (message,) = parser.messages
        text = "".join(filter(None, deltas))
        name = (message.recipient or "").removeprefix("functions.")
        return ("", "", [(name, text)]) if name else (text, "", [])

    return Driver(lambda token: parser.process(token).last_content_delta, work.ids, str, assemble)


def _in_harmony_tokens(work: Workload) -> Workload:
    text = "".join(work.texts)
    if work.content:
        text = f"<|start|>assistant<|channel|>final<|message|>{text}<|return|>"
    ids = _encoding().encode(text, allowed_special="all")
    return replace(work, ids=ids, texts=[_encoding().decode([token]) for token in ids])


def contests(kind: str):
    """Yield each native parser with a workload in its format."""
    yield deepseek_recipe, workload(_DEEPSEEK, kind)
    yield cohere_melody, workload(_COHERE, kind)
    yield oss_harmony, _in_harmony_tokens(workload(_HARMONY, kind))
