"""Teaching Hermes calls to a model whose chat template does not render tools, such as SmolLM2."""

import json

INSTRUCTIONS = """You are an assistant that calls functions. These are the functions:
- play_music(genre: string): Play music.
{functions}

Answer with a call, in this form:
<tool_call>
{{"name": "function_name", "arguments": {{"key": "value"}}}}
</tool_call>"""

# One solved turn makes a small model far more reliable than instructions alone.
EXAMPLE = [
    {"role": "user", "content": "Play some jazz."},
    {
        "role": "assistant",
        "content": "<tool_call>\n"
        '{"name": "play_music", "arguments": {"genre": "jazz"}}\n</tool_call>',
    },
]


def with_tools(messages: list[dict], tools: list[dict] | None) -> list[dict]:
    """Return plain-text messages that offer the tools and show the earlier calls."""
    plain = [{"role": message["role"], "content": _text(message)} for message in messages]
    if not tools:
        return plain
    functions = "\n".join(_signature(tool.get("function", tool)) for tool in tools)
    return [
        {"role": "system", "content": INSTRUCTIONS.format(functions=functions)},
        *EXAMPLE,
        *plain,
    ]


def _signature(function: dict) -> str:
    """Shown a JSON schema, a small model copies it, so it gets `name(key: type)` instead."""
    properties = function.get("parameters", {}).get("properties", {})
    parameters = ", ".join(f"{key}: {kind.get('type', 'any')}" for key, kind in properties.items())
    return f"- {function['name']}({parameters}): {function.get('description', '')}"


def _text(message: dict) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    for call in message.get("tool_calls") or ():
        name, arguments = json.dumps(call["function"]["name"]), call["function"]["arguments"]
        content += f'<tool_call>\n{{"name": {name}, "arguments": {arguments}}}\n</tool_call>'
    return content
