"""Writing calls in each grammar, for tests and benchmarks that need no template."""

import json


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _raw(value):
    return value if isinstance(value, str) else _json(value)


def _pairs(form, arguments):
    return "".join(
        form.format(key=key, value=_raw(value), is_text=_json(isinstance(value, str)))
        for key, value in arguments.items()
    )


def _notation(value, delimiter):
    if isinstance(value, str):
        return f"{delimiter}{value}{delimiter}"
    if isinstance(value, list):
        return f"[{','.join(_notation(item, delimiter) for item in value)}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_notation(v, delimiter)}' for key, v in value.items())}}}"
    return _json(value)


def _elements(value, tag="]<]minimax[>[<"):
    if not isinstance(value, list | dict):
        return _raw(value)
    children = value.items() if isinstance(value, dict) else (("item", item) for item in value)
    return "".join(f"{tag}{key}>{_elements(child)}{tag}/{key}>" for key, child in children)


def hermes(name, arguments):
    return f"<tool_call>\n{_json({'name': name, 'arguments': arguments})}\n</tool_call>"


def llama3_json(name, arguments):
    return _json({"name": name, "parameters": arguments})


def functiongemma(name, arguments):
    return f"<start_function_call>call:{name}{_notation(arguments, '<escape>')}<end_function_call>"


def gemma4(name, arguments):
    body = _notation(arguments, '<|"|>')
    return f"<|tool_call>call:{name}{body}<tool_call|>"


def qwen3_coder(name, arguments):
    body = _pairs("<parameter={key}>\n{value}\n</parameter>\n", arguments)
    return f"<tool_call>\n<function={name}>\n{body}</function>\n</tool_call>"


def glm47(name, arguments):
    body = _pairs("<arg_key>{key}</arg_key><arg_value>{value}</arg_value>", arguments)
    return f"<tool_call>{name}{body}</tool_call>"


def deepseek_v32(name, arguments):
    body = _pairs(
        '<§parameter name="{key}" string="{is_text}">{value}</§parameter>\n'.replace(
            "§", "｜DSML｜"
        ),
        arguments,
    )
    opener = f'<｜DSML｜function_calls>\n<｜DSML｜invoke name="{name}">\n'
    return f"{opener}{body}</｜DSML｜invoke>\n</｜DSML｜function_calls>"


def kimi_k2(name, arguments):
    header = f"<|tool_call_begin|>functions.{name}:0<|tool_call_argument_begin|>"
    call = f"{header}{_json(arguments)}<|tool_call_end|>"
    return f"<|tool_calls_section_begin|>{call}<|tool_calls_section_end|>"


def pythonic(name, arguments):
    return f"[{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})]"


def openai(name, arguments):
    header = f"<|start|>assistant<|channel|>commentary to=functions.{name} <|constrain|>json"
    return f"{header}<|message|>{_json(arguments)}<|call|>"


def minimax_m3(name, arguments):
    tag = "]<]minimax[>[<"
    call = f'{tag}invoke name="{name}">{_elements(arguments)}{tag}/invoke>'
    return f"{tag}tool_call>\n{call}\n{tag}/tool_call>"


WRITERS = {
    writer.__name__: writer
    for writer in (
        *(hermes, llama3_json, functiongemma, qwen3_coder, glm47, deepseek_v32, kimi_k2, gemma4),
        *(pythonic, openai, minimax_m3),
    )
}
