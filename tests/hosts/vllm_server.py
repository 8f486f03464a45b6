"""vLLM's real HTTP app and grammar back end, over a model that says what a test tells it to."""

import asyncio
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import takewhile

import openai
from vllm.platforms import current_platform

from tests.hosts.support import TOOLS, Script, allows, stand_in_model
from tests.serving import assemble, serving

current_platform.device_type = "cpu"  # before any argument is parsed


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

    @cached_property
    def grammars(self):
        from vllm.v1.structured_output import StructuredOutputManager

        return StructuredOutputManager(self.vllm_config)

    def schedule(self):
        """Return the last request as the scheduler holds it, with its grammar compiled."""
        from vllm.v1.request import Request

        request = Request.from_engine_core_request(self._last, None)
        self.grammars.grammar_init(request)
        request.structured_output_request._grammar.result()
        return request

    def step(self, request, token_id):
        """Take one of the scheduler's steps, unless its mask refuses the token."""
        name = request.request_id
        if not allows(self.grammars.grammar_bitmask({name: request}, [name], {})[0], token_id):
            return False
        request.append_output_token_ids(token_id)
        assert self.grammars.accept_tokens(request, [token_id])
        return True

    async def generate(self, prompt, sampling, request_id, **options):
        from vllm.outputs import CompletionOutput, RequestOutput
        from vllm.sampling_params import RequestOutputKind
        from vllm.v1.engine.detokenizer import IncrementalDetokenizer

        script = self.script
        script.requests.append((sampling, options))
        request = self.input_processor.process_inputs(request_id, prompt, sampling, ("generate",))
        detokenizer = IncrementalDetokenizer.from_new_request(self.tokenizer, request)
        ids = script.output_ids(self.tokenizer, request.prompt_token_ids)
        request.reasoning_ended = options.get("reasoning_ended")
        request.reasoning_parser_kwargs = options.get("reasoning_parser_kwargs")
        self._last = request
        if script.is_enforced and sampling.structured_outputs:
            allowed = list(takewhile(partial(self.step, self.schedule()), ids))
            if len(allowed) < len(ids):
                script.is_refused, ids = True, [*allowed, self.tokenizer.eos_token_id]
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
            await asyncio.sleep(script.seconds)


@contextmanager
def vllm_server(folder, parser, reasoning, *more_flags):
    """Start the app with the flags that an operator would give. Yield its URL and its engine."""
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.common.cli_args import make_arg_parser
    from vllm.entrypoints.launchers.api_server.app_state import init_app_state
    from vllm.entrypoints.launchers.app import build_app
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    flags = ["--model", str(folder), "--served-model-name", "m", "--disable-log-stats", *more_flags]
    flags += ["--enable-auto-tool-choice", "--tool-call-parser", parser] if parser else []
    flags += ["--reasoning-parser", reasoning] if reasoning else []
    options = make_arg_parser(FlexibleArgumentParser()).parse_args(flags)
    engine = ScriptedEngine(AsyncEngineArgs.from_cli_args(options).create_engine_config())
    app = build_app(options, ("generate",))
    asyncio.run(init_app_state(engine, app.state, options, ("generate",)))
    with serving(app) as url:
        yield url, engine


class Server:
    def __init__(self, url, engine):
        self.url, self.engine = url, engine
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)

    def ask(self, script, stream, prompt="", tools=TOOLS, **options):
        self.engine.script = script
        options.setdefault("messages", [{"role": "user", "content": prompt}])
        reply = self.client.chat.completions.create(
            model="m", tools=tools, stream=stream, **options
        )
        return assemble(reply) if stream else reply.choices[0].model_dump()


@contextmanager
def running(folder, parser, reasoning, flags=None, more_flags=(), **model):
    """Serve a stand-in for a family, by default with callsift's parsers for it."""
    stand_in_model(folder, parser, reasoning, **model)
    flags = flags or [name and f"callsift_{name}" for name in (parser, reasoning)]
    with vllm_server(folder, *flags, *more_flags) as started:
        yield Server(*started)
