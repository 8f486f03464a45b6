"""Awkward replies, and the official templates that serve as oracles for them."""

from dataclasses import replace

from callsift.registry._probes import Probes
from callsift.registry._sandbox import TemplateError
from callsift.registry._templates import Dialect, SampleReply
from tests.support import load, markers_of, tool

_TABLE = """
apertus apertus apertus2509             | cohere2_moe cohere_command4 cohere_command4
deepseek_r1 deepseek_v3 deepseek_r1     | deepseek_r1_0528 deepseek_v3 deepseek_r1
deepseek_v3_0324 deepseek_v3 -          | deepseek_v3_1 deepseek_v31 deepseek_v3
deepseek_v3_2.llamacpp deepseek_v32 deepseek_v3 | deepseek_v4.llamacpp deepseek_v4 deepseek_v4
deepseek_v4_1 deepseek_v41 deepseek_v41 | gemma4 gemma4 gemma4 | gemma4_e2b gemma4 gemma4
functiongemma.litert functiongemma -    | functiongemma.vllm functiongemma -
gigachat3 gigachat3 -                   | gigachat3_1 gigachat3 -
glm4_5 glm45 glm45 | glm4_7 glm47 glm47 | glm5_3 glm47 glm47 | spark2_5 spark25 glm47
gpt_oss openai openai_gptoss            | granite3_0.vllm granite -
granite4_0 granite4 - | granite4_1 granite4 - | granite_20b_fc.vllm granite-20b-fc -
hermes2_3 hermes -                      | hunyuan_a13b.vllm hunyuan_a13b hunyuan_a13b
hy3 hy_v3 hy_v3 | inkling inkling inkling | internlm2.vllm internlm -
k2_horizon k2_horizon k2_horizon        | kimi_k2 kimi_k2 - | kimi_k3.llamacpp kimi_k3 kimi_k3
laguna poolside_v1 poolside_v1          | lfm2 lfm2 - | lfm2_5 lfm2 qwen3 | ling3 ling3 ling3
llama3_1 llama3_json -                  | llama3_2 llama3_json -
llama4.transformers llama4_json -       | llama4_json.vllm llama4_json -
minicpm5 minicpm5 qwen3                 | minimax_m1 minimax_m1 -
minimax_m2 minimax_m2 minimax_m2        | minimax_m3 minimax_m3 minimax_m3
mistral_large_4 mistral mistral         | mistral_medium_3_5 mistral mistral
mistral_v11 mistral -                   | mistral_v11.llamacpp mistral -
mistral_v13 mistral mistral             | mistral_v13_reasoning mistral mistral
mistral_v3 mistral -                    | mistral_v3_nemo mistral -
muse_glimmer muse muse                  | muse_spark muse muse
nemotron_3_nano qwen3_coder qwen3       | nemotron_3_super qwen3_coder qwen3
nemotron_nano_v2 nemotron_json qwen3    | olmo3 olmo3 -
qwen2_5 hermes - | qwen3 hermes qwen3   | qwen3_instruct_2507 hermes -
qwen3_thinking_2507 hermes qwen3        | qwen3_5 qwen3_coder qwen3 | qwen3_6 qwen3_coder qwen3
qwen3_8 qwen3_coder qwen3               | qwen3_coder qwen3_coder - | qwen3_coder_next qwen3_coder -
seed_oss seed_oss seed_oss              | step3_5 qwen3_coder qwen3 | xlam_qwen.vllm xlam -
"""
ORACLES = {
    template: (parser, None if reasoning == "-" else reasoning)
    for template, parser, reasoning in map(str.split, _TABLE.strip().replace("\n", "|").split("|"))
}
"""Each template's tool parser and reasoning parser."""

# These render content beside calls as something else: reasoning, or a turn of its own.
_CONTENT_OR_CALLS = ("gpt_oss", "nemotron_nano_v2")
_STRING_ARGUMENTS = ("deepseek_r1", "deepseek_r1_0528", "deepseek_v3_0324", "deepseek_v3_1")

_ANSWER_PADDING = {
    "functiongemma.vllm": "\n{}",
    "granite_20b_fc.vllm": "{} ",
    "hunyuan_a13b.vllm": "助手：{}",
    "mistral_v3": " {}",
}
# These templates break on some schemas, or rewrite control tokens inside values.
_NO_SCHEMAS = ("hermes2_3",)
_NO_MARKERS = ("muse_spark",)

_NAMES = ("dim_lamp", "get_weather", "fs.read-file", "_mcp__Search2")
_KEYS = ("name", "arguments", "my key", "path", "dry-run", "a.b", "都市", "from", "type")
_PIECES = (
    *(
        "den",
        "two words",
        "007",
        "null",
        "true",
        "None",
        "-1.5",
        '{"a": 1}',
        "[1, 2]",
        "漢字",
        "🙂",
    ),
    *('"', "'", "\\", "\\n", "\n", "\n\n", " ", "\t", "<", ">", "&amp;", "{", "}", "]", ",", ":"),
)
_WORDS = ("Too", "bright", "so", "a < b", "{x}", "[1]", "漢字", "🙂", "it's", "line\nbreak", "\\")
_SCALARS = (0, -7, 40, 10**30, 1.5, -2e-9, True, False, None)
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: schema_of(v) for k, v in value.items()}}
    if isinstance(value, list):
        items = {"prefixItems": [schema_of(item) for item in value]} if value else {}
        return {"type": "array", **items}
    return {"type": _TYPES[type(value)]}


def tools_for(calls):
    tools = [tool(name, **schema_of(arguments)["properties"]) for name, arguments in calls]
    for one in tools:  # several templates read these without checking
        one["function"]["description"] = ""
        one["function"]["parameters"]["required"] = []
        for schema in one["function"]["parameters"]["properties"].values():
            schema["description"] = ""
    return tools


class Generator:
    """Makes replies that hold a format's own markers, short of the documented ambiguities."""

    def __init__(self, parser, random):
        self.random = random
        layout = parser._layout
        self.markers = markers_of(parser)
        closers = layout.reasoning.compiled.ends if layout.reasoning else ()
        closers += layout.reasoning.compiled.answer_ends if layout.reasoning else ()
        # A closer in reasoning is the end of it, and a whole header begins a message.
        headers = (
            getattr(layout.tool, "_message_starts", ()),
            layout.tool and layout.tool.compiled.call_starts,
        )
        excluded = {
            *closers,
            *(m for group in headers if layout.channels for m in group),
        }
        self.mentions = [marker for marker in self.markers if marker not in excluded]

    def string(self):
        pieces = [self.random.choice(_PIECES) for _ in range(self.random.randint(0, 4))]
        for _ in range(self.random.randint(0, 2)):
            # What follows a closer decides whether it is one, so here that is a word.
            marker = self.random.choice(self.markers) + self.random.choice((" x", "x", "\nx"))
            pieces.insert(self.random.randint(0, len(pieces)), marker)
        return "".join(pieces) + self.random.choice(("", "", "", self.random.choice(self.markers)))

    def value(self, depth=0):
        kind = self.random.randrange(4 if depth < 2 else 2)
        if kind == 0:
            return self.string()
        if kind == 1:
            return self.random.choice(_SCALARS)
        if kind == 2:
            return [self.value(depth + 1) for _ in range(self.random.randint(0, 3))]
        return self.arguments(depth + 1)

    def arguments(self, depth=0):
        keys = self.random.sample(_KEYS, self.random.randint(0, 3))
        return {key: self.value(depth) for key in keys}

    def prose(self, first, markers=()):
        words = self.random.choices(
            (*_WORDS, *(f"{marker} is" for marker in markers)), k=self.random.randint(0, 5)
        )
        return " ".join([first, *words, "then."])

    def reply(self):
        names = self.random.sample(_NAMES, self.random.choice((0, 1, 1, 2, 3)))
        return SampleReply(
            self.prose("Well") if not names or self.random.random() < 0.5 else "",
            self.prose("Hmm", self.mentions) if self.random.random() < 0.6 else "",
            [(name, self.arguments()) for name in names],
        )


class Oracle:
    """One template, which renders generated replies."""

    def __init__(self, folder, name):
        self.name = name
        self.parser = load(*ORACLES[name])
        self.dialect = Dialect(name in _STRING_ARGUMENTS, name == "mistral_v13_reasoning", True)
        self.probes = Probes((folder / f"{name}.jinja").read_text(encoding="utf-8"))

    def probe(self, random):
        """Render a reply, reduced to what this template can carry."""
        while True:
            generator = Generator(self.parser, random)
            if self.name in _NO_MARKERS:
                generator.markers = generator.mentions = ["</atem:invoke>", "</atem:parameter>"]
            reply = generator.reply()
            described = [] if self.name in _NO_SCHEMAS else reply.calls
            if self.name in _CONTENT_OR_CALLS and reply.calls:
                reply = replace(reply, content="")
            if self.name == "minimax_m3":  # it leaves null members out
                reply = replace(reply, calls=[(n, _without_nulls(a)) for n, a in reply.calls])
            try:
                probe = self.probes.render(
                    reply, self.dialect, tools_for([*described, ("unused", {})])
                )
            except TemplateError:
                if len(reply.calls) < 2:  # some refuse a second call
                    raise
            else:
                if probe.reply.reasoning or "Hmm" not in probe.output:  # else it was altered
                    return probe

    def case(self, random, label):
        """A case in the fixture format."""
        probe = self.probe(random)
        parser, reasoning = ORACLES[self.name]
        content = probe.reply.content
        if not probe.reply.calls:
            content = _ANSWER_PADDING.get(self.name, "{}").format(content)
        prompt = probe.prompt[probe.prompt.rfind("?") + 1 :]
        if self.name.startswith(("deepseek_r1", "nemotron_nano_v2")):
            prompt += "</think>"  # their history drops the reasoning, closer and all
        return {
            "id": f"{self.name}-{label}",
            "source": f"rendered through the {self.name} chat template",
            "parser": parser,
            "reasoning": reasoning,
            "prompt_tail": prompt,
            "tools": [
                tool(name, **schema_of(given)["properties"]) for name, given in probe.reply.calls
            ],
            "text": probe.output + probe.ending,
            "finish": "stop",
            "expected": {
                "content": content or None,
                "reasoning": probe.reply.reasoning or None,
                "tool_calls": [{"name": n, "arguments": a} for n, a in probe.reply.calls],
                "problems": [],
            },
        }


def _without_nulls(value):
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
