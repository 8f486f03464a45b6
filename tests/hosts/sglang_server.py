"""SGLang's real serving classes and grammar back end, over a model that says what it is told."""

import asyncio
import importlib.abc
import importlib.machinery
import json
import sys
from collections.abc import AsyncGenerator
from functools import cached_property
from types import SimpleNamespace
from unittest.mock import MagicMock

from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from openai.types.chat import ChatCompletionChunk
from transformers import AutoConfig

from tests.hosts.support import Script, allows
from tests.serving import assemble

_GPU_ONLY = (
    "dill",
    "gguf",
    "torchvision",
    "sgl_kernel",
    "IPython",
    "sglang.srt.managers.tokenizer_manager",
)


class _Stubs(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stands in for modules that the serving class imports and does not use here."""

    def find_spec(self, name, path=None, target=None):
        if any(name == stub or name.startswith(stub + ".") for stub in _GPU_ONLY):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return MagicMock(__name__=spec.name, __path__=[], __spec__=spec, __version__="0")

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, _Stubs())


class ScriptedManager:
    served_model_name = "m"
    request_logger = SimpleNamespace(log_requests=False, log_requests_level=0)

    def __init__(self, folder, tokenizer, server_args):
        self.model_path, self.tokenizer, self.server_args = str(folder), tokenizer, server_args
        self.processor = self.mm_processor = None
        self.model_config = SimpleNamespace(
            hf_config=AutoConfig.from_pretrained(folder),
            is_multimodal=False,
            context_len=8192,
            vocab_size=len(tokenizer),
            get_default_sampling_params=dict,
        )
        self.script = Script()

    def config_value(self, name):
        return getattr(self.server_args, name)

    def create_abort_task(self, request):
        return None

    async def generate_request(self, request, raw_request=None):
        script, params = self.script, request.sampling_params
        script.requests.append(request)
        prompt_ids = request.input_ids or self.tokenizer.encode(request.text)
        ids = script.output_ids(self.tokenizer, prompt_ids)
        scheduled = self._scheduled(request, prompt_ids)
        if script.is_enforced and (count := self._allowed(scheduled, ids)) < len(ids):
            script.is_refused, ids = True, [*ids[:count], self.tokenizer.eos_token_id]
        step, counted = script.tokens_per_delta if request.stream else len(ids), 0
        for end in range(step, len(ids) + step, step):
            self._count_reasoning(scheduled, ids[counted:end])
            counted, finish = end, None
            with_text = ids[: min(end, len(ids) - (script.finish == "stop"))]
            text = self.tokenizer.decode(
                with_text, skip_special_tokens=params.get("skip_special_tokens", True)
            )
            if stop := next((one for one in params.get("stop") or () if one in text), None):
                text, finish = text.partition(stop)[0], {"type": "stop", "matched": stop}
            elif end >= len(ids):
                finish = {"type": script.finish, "matched": ids[-1]}
            elif any(
                text.endswith(one[:n])
                for one in params.get("stop") or ()
                for n in range(1, len(one))
            ):
                continue  # the scheduler holds back what may become a stop string
            info = {"id": "r", "prompt_tokens": 1, "weight_version": "0", "finish_reason": finish}
            info |= {
                "completion_tokens": len(ids[:end]),
                "reasoning_tokens": scheduled.reasoning_tokens,
            }
            yield {
                "text": text.rstrip("\ufffd"),
                "output_ids": ids[:end],
                "meta_info": info,
                "index": 0,
            }
            if finish:
                return
            await asyncio.sleep(script.seconds)

    def _scheduled(self, request, prompt_ids):
        from sglang.srt.managers.schedule_batch import Req
        from sglang.srt.sampling.sampling_params import SamplingParams

        params = SamplingParams(**request.sampling_params)
        return Req("r", "", prompt_ids, params, require_reasoning=request.require_reasoning)

    @cached_property
    def scheduler(self):
        """What the scheduler asks of the reasoning parser when it starts."""
        from sglang.srt.parser.reasoning_parser import ReasoningParser

        tokenizer, name = self.tokenizer, self.server_args.reasoning_parser
        config = SimpleNamespace(think_end_ids=None, self_opened_think_start_ids=None)
        if name:
            detector = ReasoningParser(name, False, tokenizer=tokenizer).detector
            config.think_end_ids = detector.get_think_end_token_ids(tokenizer)
            config.think_end_lookahead_id = detector.get_think_end_lookahead_id(tokenizer)
            config.self_opened_think_start_ids = detector.get_self_opened_think_start_token_ids(
                tokenizer
            )
            closers = getattr(detector, "request_selectable_think_end_tokens", ())
            config.request_selectable_think_end_id_sequences = [
                tokenizer.encode(c) for c in closers
            ]
        return SimpleNamespace(model_config=config)

    def _count_reasoning(self, scheduled, ids):
        from sglang.srt.managers.scheduler_components import batch_result_processor as results

        results.SchedulerBatchResultProcessor._maybe_update_reasoning_tokens(
            self.scheduler, scheduled, ids
        )

    @cached_property
    def _grammars(self):
        from sglang.srt.constrained.base_grammar_backend import create_grammar_backend
        from sglang.srt.constrained.grammar_manager import GrammarManager

        tokenizer, closer = self.tokenizer, self.scheduler.model_config.think_end_ids
        manager = object.__new__(GrammarManager)
        manager.scheduler, manager.grammar_queue = self.scheduler, MagicMock()
        manager._enable_strict_thinking = self.server_args.enable_strict_thinking
        manager.grammar_backend = create_grammar_backend(
            self.server_args, tokenizer, len(tokenizer), {tokenizer.eos_token_id}, closer
        )
        return manager

    def _allowed(self, scheduled, ids):
        """Take the scheduler's steps, and return how many of the ids its masks let through."""
        if self._grammars.process_req_with_grammar(scheduled):  # it is being compiled
            compiled = scheduled.grammar.result()
            self._grammars.grammar_backend.set_cache(scheduled.grammar_key, compiled)
            self._grammars.process_req_with_grammar(scheduled)
        assert not scheduled.to_finish, scheduled.to_finish.message
        for count, token_id in enumerate(ids if (grammar := scheduled.grammar) else ()):
            mask = grammar.allocate_vocab_mask(len(self.tokenizer), 1, "cpu")
            grammar.fill_vocab_mask(mask, 0)
            if not allows(mask[0], token_id):
                return count
            grammar.accept_token(token_id)
        return len(ids)


class Server:
    def __init__(self, folder, tokenizer, parser, reasoning, **flags):
        from sglang.srt.plugins import load_plugins

        load_plugins()

        from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
        from sglang.srt.parser.template_manager import TemplateManager
        from sglang.srt.runtime_context import publish
        from sglang.srt.server_args import ServerArgs

        flags = {"grammar_backend": "xgrammar", **flags}
        options = ServerArgs(
            model_path="dummy", tool_call_parser=parser, reasoning_parser=reasoning, **flags
        )
        publish(options, role="tokenizer")
        self.manager, self.templates = (
            ScriptedManager(folder, tokenizer, options),
            TemplateManager(),
        )
        self.templates.initialize_templates(self.manager, "dummy", flags.get("chat_template"))
        self._chat = OpenAIServingChat(self.manager, self.templates)

    def app(self):
        """Return the three APIs as an ASGI app, with the routes of SGLang's own server."""
        from sglang.srt.entrypoints.anthropic.protocol import AnthropicMessagesRequest
        from sglang.srt.entrypoints.anthropic.serving import AnthropicServing
        from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, ResponsesRequest
        from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses

        app, anthropic = FastAPI(), AnthropicServing(self._chat)
        responses = OpenAIServingResponses(self.manager, self.templates)

        @app.post("/v1/chat/completions")
        async def chat(request: ChatCompletionRequest, raw: Request):
            return await self._chat.handle_request(request, raw)

        @app.post("/v1/responses")
        async def respond(request: ResponsesRequest, raw: Request):
            result = await responses.create_responses(request, raw)
            is_stream = isinstance(result, AsyncGenerator)
            return (
                StreamingResponse(result, media_type="text/event-stream") if is_stream else result
            )

        @app.post("/v1/messages")
        async def messages(request: AnthropicMessagesRequest, raw: Request):
            return await anthropic.handle_messages(request, raw)

        return app

    def ask(self, text, tokens_per_delta, finish="stop", prompt="", is_enforced=False, **options):
        """Return the choice. Without `tokens_per_delta`, the request is not streamed.

        `text` may be a function of the prompt.
        """
        from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest

        self.script = Script(text, tokens_per_delta, finish, is_enforced=is_enforced)
        self.script.write = text if callable(text) else None
        self.manager.script = self.script
        messages = options.pop("messages", [{"role": "user", "content": prompt}])
        request = ChatCompletionRequest(
            model="m", messages=messages, stream=bool(tokens_per_delta), **options
        )
        return asyncio.run(self._choice(request))

    async def _choice(self, request):
        response = await self._chat.handle_request(request, None)
        if hasattr(response, "choices"):
            return response.choices[0].model_dump()
        assert hasattr(response, "body_iterator"), response.body
        self.frames = [frame async for frame in response.body_iterator]
        frames = [frame.removeprefix("data: ") for frame in self.frames]
        assert frames.pop().strip() == "[DONE]"
        return assemble(ChatCompletionChunk.construct(**json.loads(frame)) for frame in frames)
