"""Response templates, as a checkpoint would describe each of several families."""

FUNCTION = {"type": "function", "function": "{content}"}
NAMED = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
THINK = {"open": "<think>", "close": "</think>"}
TEXT_OR_JSON = {"name": "json", "args": {"allow_non_json": True}}


def template(calls=None, reasoning=THINK, content=None, anchor="<|im_start|>assistant\n"):
    fields = {
        "reasoning_content": reasoning,
        "tool_calls": calls,
        "content": content or {"close": "<|im_end|>"},
    }
    return {"start_anchor": anchor, "fields": {k: v for k, v in fields.items() if v}}


def named(opener, closer, content="json", transform=NAMED, **options):
    anchors = {"open_pattern": opener, "close_pattern": closer}
    return {
        **anchors,
        "repeats": True,
        "content": content,
        "content_args": options,
        "transform": transform,
    }


def listed(opener, closer, content, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {
        "open": opener,
        "close": closer,
        "content": content,
        "transform_each": True,
        "transform": {"type": "function", "function": function},
    }


# Each is named after the built-in tool format and reasoning style that read the same text.
TEMPLATES = {
    ("hermes", "qwen3"): template(named(r"\s*<tool_call>", "</tool_call>", transform=FUNCTION)),
    ("qwen3_coder", "qwen3"): template(
        named(
            r"\s*<tool_call>\s*<function=(?P<name>[\w.-]+)>",
            "</tool_call>",
            "xml-inline",
            tag_pattern=r"<parameter=(?P<key>[^>]+)>\n?(?P<value>.*?)\n?</parameter>",
            value_parser=TEXT_OR_JSON,
        )
    ),
    ("glm47", "glm47"): template(
        named(
            r"<tool_call>(?P<name>[^<\s]+)",
            "</tool_call>",
            "xml-inline",
            tag_pattern=r"<arg_key>(?P<key>.*?)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>",
        ),
        {"open_pattern": r"^|<think>", "close": "</think>"},
    ),
    ("mistral", "mistral"): template(
        named(r"\[TOOL_CALLS\](?P<name>[\w.-]+)\[ARGS\]", r"(?=\[TOOL_CALLS\])|\Z"),
        {"open": "[THINK]", "close": "[/THINK]"},
    ),
    ("gemma4", "gemma4"): template(
        named(
            r"<\|tool_call>call:(?P<name>[\w.-]+)",
            r"<tool_call\|>",
            unquoted_keys=True,
            string_delims=[['<|"|>', '<|"|>']],
        ),
        {"open": "<|channel>thought\n", "close": "<channel|>"},
    ),
    ("lfm2", "qwen3"): template(
        listed(
            "<|tool_call_start|>", "<|tool_call_end|>", "python-call-list", "{name}", "{arguments}"
        )
    ),
    ("cohere_command3", "cohere_command3"): template(
        listed("<|START_ACTION|>", "<|END_ACTION|>", "json", "{tool_name}", "{parameters}"),
        {"open": "<|START_THINKING|>", "close": "<|END_THINKING|>"},
        {"open": "<|START_RESPONSE|>", "close": "<|END_RESPONSE|>"},
    ),
    ("openai", "openai_gptoss"): template(
        named(
            r"<\|channel\|>commentary to=functions\.(?P<name>[\w.-]+).*?<\|message\|>",
            r"<\|call\|>|\Z",
        ),
        {"open": "<|channel|>analysis<|message|>", "close": "<|end|>"},
        {
            "open_pattern": r"<\|channel\|>(?:final|commentary)<\|message\|>",
            "close": ["<|end|>", "<|return|>"],
        },
        "<|start|>assistant",
    ),
}
