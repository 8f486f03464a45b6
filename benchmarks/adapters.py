"""What transformers' and mlx-lm's servers spend on one reply, with their own parsing and with ours.

Both read a call in Hermes' format, in Granite's tokens, through the server's own code. The model is
scripted, and the two take turns.
"""

import asyncio
import io
import statistics
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from huggingface_hub import snapshot_download
from mlx_lm import server as mlx
from mlx_lm.utils import load_tokenizer
from transformers import AutoTokenizer
from transformers.cli.serving import utils as serving

from benchmarks.workloads import source_code
from callsift.servers import hosting, mlx_lm
from callsift.servers.transformers._serve import ServedReader, _stream_for
from tests.support import GRANITE, tool, written

ROUNDS = 31
TOOLS = [tool("write", path="string", text="string")]
CALLS = {
    "small": written("hermes", "write", {"path": "a.py", "text": "pass"}),
    "10 KB": written("hermes", "write", {"path": "a.py", "text": source_code(10_000)}),
}
MESSAGES = [{"role": "user", "content": "Write it."}]


def in_transformers(tokenizer, prompt: list[int], ids: list[int], is_streamed: bool) -> str:
    config = SimpleNamespace(model_type="qwen2")  # whose format the server knows
    if not is_streamed:
        return serving.parse_assistant_message(tokenizer, config, ids, prompt, tools=TOOLS)[2][
            0
        ].name
    parser = _stream_for(serving.build_response_parser, tokenizer, config, prompt, TOOLS)
    streamer = serving.Detokenizer(tokenizer._tokenizer, queue := asyncio.Queue(), parser)
    for one in ids:
        streamer.put_token(one)
    streamer.end()
    return queue.get_nowait().name


class Handler(mlx.APIHandler):
    """One request, without its socket. Each setting that it does not have is 0."""

    requested_model, headers, stream_options, request_id = "m", {}, None, "a"
    object_type, requestline, request_version = "chat.completion", "", "HTTP/1.1"

    def __init__(self, tokenizer, prompt: list[int], tokens: list, is_streamed: bool) -> None:
        context = mlx.GenerationContext(
            True, False, tokenizer.tool_parser, tokenizer.machine, "normal", prompt
        )
        replies = (mlx.Response(*token, ()) for token in tokens)
        self.response_generator = SimpleNamespace(
            generate=lambda *_, **__: (context, replies),
            cli_args=SimpleNamespace(allowed_origins=()),
        )
        self.stream, self.wfile, self._headers_buffer = is_streamed, io.BytesIO(), []
        self.body = {"messages": MESSAGES, "tools": TOOLS}

    def __getattr__(self, name: str) -> int:
        return 0

    def log_message(self, *_) -> None:
        pass


def in_mlx(handle, tokenizer, prompt: list[int], tokens: list, is_streamed: bool) -> str:
    handler = Handler(tokenizer, prompt, tokens, is_streamed)
    handle(handler, mlx.CompletionRequest("chat", "", MESSAGES, TOOLS, None), [])
    return "write" if b'"name": "write"' in handler.wfile.getvalue() else ""


def compare(label: str, theirs, ours) -> None:
    times = {theirs: [], ours: []}
    for run in [*times] * ROUNDS:
        began = time.process_time()
        assert run() == "write"
        times[run].append((time.process_time() - began) * 1000)
    own, with_ours = map(statistics.median, times.values())
    print(f"| {label} | {own:.2f} ms | {with_ours:.2f} ms |", flush=True)


def main() -> None:
    plain, served = (AutoTokenizer.from_pretrained(GRANITE) for _ in range(2))
    parser = hosting.served_parser(served)
    ServedReader(parser).stand_in_for(served)
    wrapped = load_tokenizer(Path(snapshot_download(GRANITE, allow_patterns=["*.json", "*.jinja"])))
    wrapped.machine = mlx.make_text_state_machine(wrapped)
    own_handling = mlx.APIHandler.handle_completion
    mlx_lm._install()
    mlx_lm._by_name["m"] = mlx_lm._Served(parser, frozenset(wrapped.eos_token_ids))
    prompt = plain.apply_chat_template(MESSAGES, TOOLS, add_generation_prompt=True)["input_ids"]
    prompt += plain.encode("<|im_start|>assistant\n")  # from where transformers' own parser reads
    print("| Server | Call | Reply | Its own | callsift |\n|---|---|---|--:|--:|")
    for size, text in CALLS.items():
        ids = [*plain.encode(text), plain.eos_token_id]
        tokens = [(plain.decode(one), one, 0.0, None) for one in ids[:-1]]
        tokens.append(("", ids[-1], 0.0, "stop"))
        for way, is_streamed in (("streamed", True), ("whole", False)):
            runs = (
                partial(in_transformers, one, prompt, ids, is_streamed) for one in (plain, served)
            )
            compare(f"transformers | {size} | {way}", *runs)
            handlings = own_handling, mlx.APIHandler.handle_completion
            runs = (partial(in_mlx, one, wrapped, prompt, tokens, is_streamed) for one in handlings)
            compare(f"mlx-lm | {size} | {way}", *runs)


if __name__ == "__main__":
    main()
