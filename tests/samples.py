"""The call `dim(room=..., pct=40)`, as every built-in format writes it."""

from callsift.grammars import ChannelParser
from tests import writers
from tests.support import built_in, tool

TOOLS = [tool("dim", room="string", pct="integer"), tool("ping")]
FORMATS = [parser.name for parser in built_in("tool")]
CHANNEL_FORMATS = [parser.name for parser in built_in("tool") if issubclass(parser, ChannelParser)]
TEXT_FORMATS = [name for name in FORMATS if name not in CHANNEL_FORMATS]

_ARGUMENTS = {"room": "ROOM", "pct": 40}
_JSON = '{"room": "ROOM", "pct": 40}'
_OBJECT = f'{{"name": "dim", "arguments": {_JSON}}}'
_PYTHON = 'dim(room="ROOM", pct=40)'
_QWEN = writers.qwen3_coder("dim", _ARGUMENTS)
_GLM = writers.glm47("dim", _ARGUMENTS)
_GLM45 = _GLM.replace("dim", "dim\n")
_DSML = writers.deepseek_v32("dim", _ARGUMENTS).replace("function_calls", "tool_calls")
_PARAMETERS = '<parameter name="room">ROOM</parameter>\n<parameter name="pct">40</parameter>\n'
_INVOKE = f'<invoke name="dim">\n{_PARAMETERS}</invoke>'
_DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"


def _within(tag, text):
    return f"<{tag}>{text}</{tag}>"


def _prefixed(prefix, text):
    return text.replace("<", f"<{prefix}").replace(f"<{prefix}/", f"</{prefix}")


def _plamo(part, text):
    return f"<|plamo:begin_tool_{part}:plamo|>{text}<|plamo:end_tool_{part}:plamo|>"


def _kimi(element, attributes, text):
    return f"<|open|>{element}{attributes}<|sep|>{text}<|close|>{element}<|sep|>"


_KIMI_ARGUMENTS = _kimi("argument", ' key="room"', "ROOM") + _kimi("argument", ' key="pct"', "40")
_GROUPS = {
    "hermes trinity granite4 ernie45": _within("tool_call", f"\n{_OBJECT}\n"),
    "longcat": _within("longcat_tool_call", _OBJECT),
    "ergo": f"<ctrl3>{_OBJECT}<ctrl4>",
    "internlm": f"<|action_start|><|plugin|>\n{_OBJECT}<|action_end|>",
    "llama4_json": f"<|python_tag|>{_OBJECT}",
    "gigachat3": f"<|function_call|>{_OBJECT}",
    "granite": f"<|tool_call|>[{_OBJECT}]",
    "granite-20b-fc": f"<function_call> {_OBJECT}",
    "phi4_mini_json": f"functools[{_OBJECT}]",
    "xlam": f"[{_OBJECT}]",
    "nemotron_json": _within("TOOLCALL", f"[{_OBJECT}]"),
    "minimax_m1 hunyuan_a13b": _within("tool_calls", f"[{_OBJECT}]"),
    "apertus": f'<|tools_prefix|>[{{"dim": {_JSON}}}]<|tools_suffix|>',
    "cohere_command3 cohere_command4": (
        f'<|START_ACTION|>[{{"tool_name": "dim", "parameters": {_JSON}}}]<|END_ACTION|>'
    ),
    "mistral": f"[TOOL_CALLS]dim[ARGS]{_JSON}",
    "deepseek_v31": _DEEPSEEK.format(f"dim<｜tool▁sep｜>{_JSON}"),
    "deepseek_v3": _DEEPSEEK.format(f"function<｜tool▁sep｜>dim\n```json\n{_JSON}\n```"),
    "plamo3": _plamo(
        "requests", _plamo("request", _plamo("name", "dim") + _plamo("arguments", _JSON))
    ),
    "lfm2": f"<|tool_call_start|>[{_PYTHON}]<|tool_call_end|>",
    "olmo3": _within("function_calls", _PYTHON),
    "zaya": _QWEN.replace("tool_call", "zyphra_tool_call"),
    "mimo": _QWEN.replace("\n", ""),
    "seed_oss": _QWEN.replace("\n", "").replace("tool_call", "seed:tool_call"),
    "glm45 ling3 poolside_v1": _GLM45,
    "spark25": _GLM,
    "iquest_q1": _GLM.replace("tool_call", "iquest_tool_call"),
    "xing4_0": _GLM.replace("arg_", "param_"),
    "hy_v4": _within("tool_calls", _GLM),
    "hy_v3": _within("tool_calls", _GLM.replace("dim", "dim<tool_sep>")),
    "k2_horizon": _prefixed("ifm|", _within("tool_calls", _GLM45)),
    "deepseek_v4": _DSML,
    "deepseek_v41": _DSML.replace("｜DSML｜", "｜DSML｜ "),
    "gigachat35": _DSML.replace("DSML", "GCML"),
    "dots": _within("dots_function_call", _INVOKE),
    "ernie55": _within("ernie:tool_call", _INVOKE),
    "minicpm5": _INVOKE.replace("invoke", "function").replace("parameter", "param"),
    "step3": (
        "<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜>"
        f"{_prefixed('steptml:', _INVOKE)}<｜tool_call_end｜><｜tool_calls_end｜>"
    ),
    "kimi_k3": _kimi("tools", "", _kimi("call", ' tool="dim"', _KIMI_ARGUMENTS)),
    "minimax_m2": _within("minimax:tool_call", f"\n{_INVOKE}\n"),
    "beam": f"<|start|>assistant to=dim<|message|>{_prefixed('rfl:', _PARAMETERS)}<|call|>",
    "muse musespark": (
        "<|start|>assistant to=dim<|message|>"
        f"{_prefixed('atem:', _within('function_calls', _INVOKE))}<|eom|>"
    ),
    "inkling": f"<|message_model|>dim<|content_invoke_tool_json|>{_OBJECT}<|end_message|>",
}
_CALLS = {name: write("dim", _ARGUMENTS) for name, write in writers.WRITERS.items()}
_CALLS |= {name: text for names, text in _GROUPS.items() for name in names.split()}
_ANSWER_HEADERS = {
    "openai": "<|channel|>final<|message|>",
    "beam": "<|channel|>final<|message|>",
    "muse": " to=user<|message|>",
    "musespark": " to=user<|message|>",
    "inkling": "<|content_text|>",
}


def call(name, room="den"):
    """The call's text. `room` goes in as it is, without any escaping."""
    return _CALLS[name].replace("ROOM", room)


def meant(room="den"):
    return [("dim", {"room": room, "pct": 40})]


def answer(name, text):
    """An output whose content is `text`."""
    return _ANSWER_HEADERS.get(name, "") + text
