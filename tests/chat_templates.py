"""Small chat templates, for formats that no declaration covers."""

NAME, ID, JSON = "{{ c.name }}", "{{ t.id }}", "{{ c.arguments | tojson }}"
_RAW = "{{ v if v is string else v | tojson }}"
_OBJECT = f'{{"tool_name": "{NAME}", "parameters": {JSON}}}'


def template(call, before="", between="", after="", *, system=""):
    """Reasoning is in `<plan>`, and a turn ends with `<|over|>`. Every newline is printed."""
    text = (
        system + "{% for m in messages %}<|turn|>{{ m.role }}\n"
        "{% if m.reasoning_content %}<plan>{{ m.reasoning_content }}</plan>{% endif %}"
        "{{ m.content or '' }}{% if m.tool_calls %}" + before + "{% for t in m.tool_calls %}"
        "{% set c = t.function %}" + call + "{% if not loop.last %}" + between + "{% endif %}"
        "{% endfor %}" + after + "{% endif %}<|over|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
    )
    return text.replace("%}\n", "%}\n\n")


def each(argument):
    argument = argument.replace("KEY", "{{ k }}").replace("RAW", _RAW)
    return "{% for k, v in c.arguments.items() %}" + argument + "{% endfor %}"


# Each template, with what its model writes for `dim(room="den")`.
NEW_FORMATS = {
    "a name in the opening tag": (
        template(f'<call name="{NAME}">{JSON}</call>', between="\n"),
        '<call name="dim">{"room": "den"}</call>',
    ),
    "an id and a name in the opening tag": (
        template(f'<call id="{ID}" name="{NAME}">\n{JSON}\n</call>'),
        '<call id="x1" name="dim">\n{"room": "den"}\n</call>',
    ),
    "a name in a control token": (
        template(f"<|tool:{NAME}|>{JSON}<|/tool|>"),
        '<|tool:dim|>{"room": "den"}<|/tool|>',
    ),
    "an id before the name": (
        template(f"<|call|>{ID}<|fn|>{NAME}<|args|>{JSON}<|done|>", "<|calls|>", "", "<|/calls|>"),
        '<|calls|><|call|>7<|fn|>dim<|args|>{"room": "den"}<|done|><|/calls|>',
    ),
    "numbered calls": (
        template(f"<step>{{{{ loop.index }}}}. {NAME} {JSON}</step>"),
        '<step>1. dim {"room": "den"}</step>',
    ),
    "a word before a fenced array": (
        template(_OBJECT, "Action:\n```json\n[", ", ", "]\n```"),
        'Action:\n```json\n[{"tool_name": "dim", "parameters": {"room": "den"}}]\n```',
    ),
    "Python in a fence": (
        template(
            f"{NAME}({each('KEY={{ v | tojson }}{{ SEPARATOR if not loop.last }}')})".replace(
                "SEPARATOR", "', '"
            ),
            *("```tool_code\n", "\n", "\n```"),
        ),
        '```tool_code\ndim(room="den")\n```',
    ),
    "other keys": (
        template(f'<use>{{"input": {JSON}, "kind": "use", "fn": "{NAME}"}}</use>'),
        '<use>{"fn": "dim", "kind": "use", "input": {"room": "den"}}</use>',
    ),
    "OpenAI's own object": (
        template("<use>{{ t | tojson }}</use>"),
        '<use>{"type": "function", "function": {"name": "dim", "arguments": {"room": "den"}}}'
        "</use>",
    ),
    "words for markers": (
        template(f"Action: {NAME}\nAction Input: {JSON}", "\n", "\n"),
        'Action: dim\nAction Input: {"room": "den"}',
    ),
    "indented tags": (
        template(f'<use tool="{NAME}">\n' + each('  <arg key="KEY">RAW</arg>\n') + "</use>"),
        '<use tool="dim">\n  <arg key="room">den</arg>\n</use>',
    ),
    "JSON values in tags": (
        template(f"<|c|>{NAME}" + each("<|k|>KEY<|v|>{{ v | tojson }}<|e|>") + "<|/c|>"),
        '<|c|>dim<|k|>room<|v|>"den"<|e|><|/c|>',
    ),
    "elements in the name's own tag": (
        template(f"<{NAME}>\n" + each("<KEY>RAW</KEY>\n") + f"</{NAME}>", between="\n"),
        "<dim>\n<room>den</room>\n</dim>",
    ),
    "elements after a name's element": (
        template(f"<use><tool>{NAME}</tool><args>" + each("<KEY>RAW</KEY>") + "</args></use>"),
        "<use><tool>dim</tool><args><room>den</room></args></use>",
    ),
    "markers that look like code": (
        template(f'<$x\\d(+""">{NAME}<.*\x1b>{JSON}</$x>'),
        '<$x\\d(+""">dim<.*\x1b>{"room": "den"}</$x>',
    ),
}


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new)


# Calls stand in a message of their own, which has no content.
ROUTED = (
    "{% for m in messages %}{% if m.role != 'assistant' %}"
    "<|begin|>{{ m.role }}<|content|>{{ m.content }}<|end|>{% else %}"
    "{% if m.reasoning %}<|begin|>assistant<|think|>{{ m.reasoning }}<|end|>{% endif %}"
    "{% if m.tool_calls %}<|begin|>assistant<|tool_calls|>{% for t in m.tool_calls %}"
    f"{{% set c = t.function %}}<|tool_call:begin|>{ID}<|tool_call:name|>{NAME}"
    f"<|tool_call:args|>{JSON}<|tool_call:end|>{{% endfor %}}<|calls|>"
    "{% else %}<|begin|>assistant<|content|>{{ m.content }}<|end|>{% endif %}{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}<|begin|>assistant{% endif %}"
)
_ORDER = (
    "<|turn|>system\nWrite 'Action:' and then a list of what is to be done, in this way:\n"
    '```json\n[{"tool_name": its name, "parameters": its input}]\n```<|over|>\n'
)
_ACTION, _LAST = "\nAction:\n```json\n[", "{% if add_generation_prompt %}"
_FENCED = template(_OBJECT, _ACTION, ", ", "]\n```")
INSTRUCTED_AGAIN = {
    "after the last message": replaced(_FENCED, _LAST, _ORDER + _LAST),
    "and calls end no turn": replaced(
        replaced(_FENCED, "{% endif %}<|over|>\n", "{% else %}<|over|>\n{% endif %}"),
        _LAST,
        _ORDER + _LAST,
    ),
    "before the calls": template(
        _OBJECT, f"<|over|>\n{_ORDER}<|turn|>assistant{_ACTION}", ", ", "]\n```"
    ),
    "and no header follows": template(_OBJECT, f"<|over|>\n{_ORDER}{_ACTION}", ", ", "]\n```"),
}
