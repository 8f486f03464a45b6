"""What is written is byte for byte what the official templates print."""

import json
from dataclasses import replace

import pytest

import callsift
from callsift import Message, ToolCall
from callsift.registry._sandbox import TemplateError
from callsift.registry._templates import SampleReply
from tests.conversations import ORACLES, Oracle, tools_for
from tests.support import templates_folder

STEPS = [1, "it's", {"z": False, "k": 1.5, "none": [], "nothing": {}}]
DIM = ("dim", {"room": "dén 'x' \"y\" <a>\n\\b", "pct": 40, "On": True, "steps": STEPS})
PING = ("ping", {})
REPLIES = {
    "calls": SampleReply(calls=[DIM, PING]),
    "a null": SampleReply(calls=[("dim", {"room": None})]),
    "content and a call": SampleReply("On it.", calls=[PING]),
    "content": SampleReply("On it."),
    "reasoning and a call": SampleReply("", "Too bright.", [PING]),
    "reasoning and content": SampleReply("On it.", "Too bright."),
    "all three": SampleReply("On it.", "Too bright.", [PING]),
}
VOCABS = {  # the tokens by which these are told from the other models of their family
    "gigachat3": ("<|message_sep|>", "<|role_sep|>"),
    "mistral_v3_nemo": ("[TOOL_CALLS]",),
}
STYLES = {  # the family's own, where detection is content with `qwen3`
    "lfm2_5": "deepseek_v3",
    "nemotron_3_nano": "nemotron_v3",
    "nemotron_3_super": "nemotron_v3",
}
ONLY_CALLS, MIXED = ["calls", "a null"], ["content and a call", "all three"]
DIFFERENT = {
    # Here the template does not print what the model generates, or loses a value.
    "functiongemma.litert": ONLY_CALLS,
    "functiongemma.vllm": ONLY_CALLS,
    "gpt_oss": MIXED,
    "granite_20b_fc.vllm": ["content"],
    "hunyuan_a13b.vllm": list(REPLIES),
    "inkling": [*ONLY_CALLS, "reasoning and a call"],  # an empty text before the calls
    "llama4.transformers": ONLY_CALLS,
    "minimax_m3": ["a null"],
    "mistral_v11": [*ONLY_CALLS, *MIXED],  # ids, which the model need not write
    "mistral_v11.llamacpp": ONLY_CALLS,
    "mistral_v3": [*ONLY_CALLS, "content"],  # SentencePiece's space
    "nemotron_nano_v2": MIXED,
    # Here several templates share one parser, which writes as another of them does.
    "llama4_json.vllm": MIXED,
    "nemotron_3_nano": MIXED,
    "nemotron_3_super": MIXED,
    "qwen3_coder_next": ONLY_CALLS,
    "qwen3_6": ONLY_CALLS,
    "qwen3_8": ONLY_CALLS,
    "step3_5": [label for label in REPLIES if label not in ("a null", "content")],
}
LAST_TOKENS = ("<|call|>", "<|return|>", "<|eot|>", "<|content_model_end_sampling|>")


def parser_for(template):
    tool, style = ORACLES[template]
    vocab = {token: n for n, token in enumerate(VOCABS.get(template, ()))}
    return callsift.load(tool, STYLES.get(template, style), vocab=vocab or None)


def generated(parser, probe):
    """Take the stop token off a rendered turn, and the empty block that a prompt would hold."""
    text = (probe.output + probe.ending).rstrip("\n")
    if parser.reasoning_style and not probe.reply.reasoning:
        for closer in parser.reasoning_markers[1]:
            text = text.rpartition(closer)[2]
    stops = [stop for stop in (*parser._layout.stop_tokens, *LAST_TOKENS) if text.endswith(stop)]
    return text.removesuffix(max(stops, key=len, default=""))


def comparisons(template):
    oracle, parser = Oracle(templates_folder(), template), parser_for(template)
    tools = tools_for([DIM, PING])
    for label, reply in REPLIES.items():
        dialect = replace(oracle.dialect, thinking=bool(reply.reasoning))
        for given in (reply, replace(reply, calls=reply.calls[:1])):  # some refuse a second call
            try:
                probe = oracle.probes.render(given, dialect, tools)
            except TemplateError:
                continue
            if (probe.reply.content, probe.reply.reasoning) == (reply.content, reply.reasoning):
                calls = [
                    ToolCall(f"call{n:05}", name, json.dumps(arguments))
                    for n, (name, arguments) in enumerate(probe.reply.calls)
                ]
                message = Message(reply.content, reply.reasoning, calls, "stop", [])
                written = parser.write(message, prompt=probe.prompt if reply.reasoning else None)
                yield label, written, generated(parser, probe)
            break


@pytest.mark.parametrize("template", ORACLES)
@pytest.mark.sweep(4)
def test_what_is_written_is_what_the_template_prints(template):
    compared = {label: texts for label, *texts in comparisons(template)}
    assert "calls" in compared
    for label in compared.keys() - DIFFERENT.get(template, ()):
        written, printed = compared[label]
        # Newlines at the ends of a turn may as well be the prompt's, or part of the turn's end.
        assert written.strip("\n") == printed.strip("\n"), label
