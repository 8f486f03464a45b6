"""Make Granite 4.0 in llama.cpp call a tool in three formats, of which it knows only the first.

python -m examples.llama_grammar PATH/TO/llama-server
"""

import sys

import httpx

import callsift
from examples.llama_cpp import server, weights

FLAGS = ("--ctx-size", "2048", "--skip-chat-parsing")
FORMATS = ("hermes", "llama3_json", "functiongemma")
SCHEMA = {
    "properties": {"city": {"type": "string", "maxLength": 12}, "units": {"enum": ["C", "F"]}},
    "required": ["city"],
}
TOOLS = [{"name": "get_weather", "parameters": SCHEMA}]


def forced_call(url: str, name: str) -> callsift.Message:
    parser = callsift.load(name)
    example = {"function": {"name": "get_weather", "arguments": {"city": "Rome"}}}
    body = {
        "messages": [
            {"role": "user", "content": "Weather in Rome?"},
            {"role": "assistant", "content": parser.write({"tool_calls": [example]})},
            {"role": "user", "content": "Weather in Paris?"},
        ],
        "grammar": parser.gbnf(TOOLS, "get_weather", strict=True),  # which cannot go with `tools`
        "preserved_tokens": parser.markers,
        "temperature": 0,
        "max_tokens": 80,
    }
    reply = httpx.post(f"{url}/chat/completions", json=body, timeout=300, trust_env=False)
    text = reply.raise_for_status().json()["choices"][0]["message"]["content"]
    return parser.parse(text, tools=TOOLS, schemas="check")


def main(llama_server: str = "llama-server") -> None:
    with weights() as model, server(llama_server, "--model", model, *FLAGS) as url:
        for name in FORMATS:
            print(name, forced_call(url, name).tool_calls)


if __name__ == "__main__":
    main(*sys.argv[1:])
