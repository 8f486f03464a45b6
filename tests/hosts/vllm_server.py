"""vLLM's real HTTP app, over an engine that says what a test tells it to."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass, field

from vllm.platforms import current_platform

from tests.hosts.support import serving

current_platform.device_type = "cpu"  # before any argument is parsed


@dataclass
class Script:
    text: str = ""
    tokens_per_delta: int = 1
    finish: str = "stop"
    ids: list | None = None
    requests: list = field(default_factory=list)


class ScriptedEngine:
    """Stands where the GPU would. Text passes through vLLM's own detokenizer."""

    errored = False

    def __init__(self, config):
        from vllm.renderers.registry import renderer_from_config
        from vllm.v1.engine.input_processor import InputProcessor

        self.vllm_config, self.model_config = config, config.model_config
        self.renderer = renderer_from_config(config)
        self.input_processor = InputProcessor(config, self.renderer)
        self.tokenizer = self.renderer.tokenizer
        self.script = Script()

    def check_admission(self, *arguments, **options):
        return None

    async def is_tracing_enabled(self):
        return False

    async def abort(self, *arguments, **options):
        return None

    async def generate(self, prompt, sampling, request_id, **options):
        from vllm.outputs import CompletionOutput, RequestOutput
        from vllm.sampling_params import RequestOutputKind
        from vllm.v1.engine.detokenizer import IncrementalDetokenizer

        script = self.script
        script.requests.append((sampling, options))
        request = self.input_processor.process_inputs(request_id, prompt, sampling, ("generate",))
        detokenizer = IncrementalDetokenizer.from_new_request(self.tokenizer, request)
        ids = list(script.ids or self.tokenizer.encode(script.text, add_special_tokens=False))
        ids += [self.tokenizer.eos_token_id] * (script.finish == "stop")
        is_streamed = sampling.output_kind == RequestOutputKind.DELTA
        step = script.tokens_per_delta if is_streamed else len(ids)
        for start in range(0, len(ids), step):
            new, is_last = ids[start : start + step], start + step >= len(ids)
            stop_string = detokenizer.update(new, is_last and script.finish == "stop")
            reason = "stop" if stop_string else script.finish if is_last else None
            text = detokenizer.get_next_output_text(bool(reason), is_streamed)
            output = CompletionOutput(
                0, text, new, None, None, finish_reason=reason, stop_reason=stop_string
            )
            yield RequestOutput(
                request_id, None, request.prompt_token_ids, None, [output], bool(reason)
            )
            if reason:
                return
            await asyncio.sleep(0)


@contextmanager
def vllm_server(folder, parser, reasoning):
    """Start the app with the flags that an operator would give. Yield its URL and its engine."""
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.common.cli_args import make_arg_parser
    from vllm.entrypoints.launchers.api_server.app_state import init_app_state
    from vllm.entrypoints.launchers.app import build_app
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    flags = ["--model", str(folder), "--served-model-name", "m", "--disable-log-stats"]
    flags += ["--enable-auto-tool-choice", "--tool-call-parser", parser] if parser else []
    flags += ["--reasoning-parser", reasoning] if reasoning else []
    options = make_arg_parser(FlexibleArgumentParser()).parse_args(flags)
    engine = ScriptedEngine(AsyncEngineArgs.from_cli_args(options).create_engine_config())
    app = build_app(options, ("generate",))
    asyncio.run(init_app_state(engine, app.state, options, ("generate",)))
    with serving(app) as url:
        yield url, engine
