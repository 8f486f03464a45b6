"""The whole of `vllm serve`, with its scheduler and its grammar back end, on the CPU.

Only the executor, which would run the kernels, is ours. A request may bring `wishes` in its
`vllm_xargs`: texts that the model would like to write, the dearest first. It then writes the first
that the grammar's masks allow. Without wishes, the real model writes, through transformers.
"""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cached_property, partial

import httpx
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from vllm.platforms import current_platform

from tests.hosts.support import allows
from tests.support import ROOT

current_platform.device_type = "cpu"  # before any argument is parsed

from vllm.v1.executor.abstract import Executor  # noqa: E402
from vllm.v1.outputs import ModelRunnerOutput  # noqa: E402


def _wishful(wishes, end_id):
    """Yield a token for each test of tokens that is sent in."""
    wishes, token_id = [[*wish, end_id] for wish in wishes], None
    while True:
        is_allowed = yield token_id
        wishes = [wish for wish in wishes if wish and is_allowed(wish[0])]
        token_id = wishes[0][0] if wishes else next(filter(is_allowed, range(1 << 20)))
        wishes = [wish[1:] for wish in wishes if wish[0] == token_id]


def _greedy(model, prompt_ids):
    new, past, token_id = list(prompt_ids), None, None
    while True:
        is_allowed = yield token_id
        with torch.inference_mode():
            step = model(torch.tensor([new]), past_key_values=past)
        ranking = step.logits[0, -1].argsort(descending=True).tolist()
        token_id = next(filter(is_allowed, ranking))
        new, past = [token_id], step.past_key_values


def _any(token_id):
    return True


def _result(value, as_future):
    if as_future:
        (future := Future()).set_result(value)
        return future
    return value


class CpuExecutor(Executor):
    def _init_executor(self):
        self._tokenizer = AutoTokenizer.from_pretrained(self.model_config.model)
        self._writers, self._batch = {}, []

    @cached_property
    def _model(self):
        return AutoModelForCausalLM.from_pretrained(self.model_config.model, dtype=torch.float32)

    def check_health(self):
        return None

    def compile_or_warm_up_model(self):
        return []

    def collective_rpc(self, method, *_, non_block=False, single_value=False, **__):
        """Answer as a worker whose model has no layer that needs a cache."""
        answer = {
            "get_supported_tasks": ("generate",),
            "get_kv_cache_spec": {},
            "get_kv_cache_layer_configs": {},
            "get_supported_kv_cache_layouts": ["LBHNC"],
        }.get(method)
        return _result(answer if single_value else [answer], non_block)

    def execute_model(self, scheduler_output, non_block=False):
        for name in scheduler_output.finished_req_ids:
            self._writers.pop(name, None)
        for new in scheduler_output.scheduled_new_reqs:
            self._writers[new.req_id] = writer = self._writer(new)
            next(writer)
        self._batch = list(scheduler_output.num_scheduled_tokens)
        return _result(None if self._batch else ModelRunnerOutput(req_ids=[]), non_block)

    def _writer(self, request):
        if texts := (request.sampling_params.extra_args or {}).get("wishes"):
            wishes = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
            return _wishful(wishes, self._tokenizer.eos_token_id)
        return _greedy(self._model, request.prompt_token_ids)

    def sample_tokens(self, grammar_output, non_block=False):
        names = grammar_output.structured_output_request_ids if grammar_output else ()
        masks = {name: grammar_output.grammar_bitmask[row] for row, name in enumerate(names)}
        tests = {name: partial(allows, mask) for name, mask in masks.items()}
        tokens = [[self._writers[name].send(tests.get(name, _any))] for name in self._batch]
        return _result(ModelRunnerOutput(req_ids=self._batch, sampled_token_ids=tokens), non_block)


@contextmanager
def vllm_serve(model, *flags, env=()):
    """Run the server in a process of its own, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    flags = [
        *("--model", str(model), "--served-model-name", "m", "--max-model-len", "4096"),
        *("--host", "127.0.0.1", "--port", str(port), "--uvicorn-log-level", "error"),
        *("--distributed-executor-backend", "tests.hosts.vllm_engine.CpuExecutor"),
        *("--enforce-eager", "--no-async-scheduling", "--no-enable-prefix-caching", *flags),
    ]
    env = {
        **os.environ,
        "VLLM_WORKER_MULTIPROC_METHOD": "fork",
        "OMP_NUM_THREADS": "1",
        **dict(env),
    }
    with subprocess.Popen([sys.executable, "-m", __name__, *flags], cwd=ROOT, env=env) as server:
        try:
            while not _is_up(url):
                assert server.poll() is None, "vllm serve did not start"
                time.sleep(0.3)
            yield url
        finally:
            server.terminate()


def _is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


if __name__ == "__main__":
    import uvloop
    from vllm.entrypoints.common.cli_args import make_arg_parser
    from vllm.entrypoints.launchers.api_server.entry import run_server
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    uvloop.run(run_server(make_arg_parser(FlexibleArgumentParser()).parse_args()))
