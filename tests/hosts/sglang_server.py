"""SGLang's real chat serving class, over a manager that says what a test tells it to."""

import asyncio
import importlib.abc
import importlib.machinery
import json
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

from openai.types.chat import ChatCompletionChunk
from transformers import AutoConfig

from tests.hosts.support import assemble

_GPU_ONLY = ("torchvision", "sgl_kernel", "IPython", "sglang.srt.managers.tokenizer_manager")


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
        self.text, self.tokens_per_delta, self.finish = "", 1, "stop"
        self.requests = []

    def config_value(self, name):
        return getattr(self.server_args, name)

    def create_abort_task(self, request):
        return None

    async def generate_request(self, request, raw_request=None):
        self.requests.append(request)
        skip = request.sampling_params["skip_special_tokens"]
        ids = self.tokenizer.encode(self.text, add_special_tokens=False)
        step = self.tokens_per_delta if request.stream else len(ids)
        for end in range(step, len(ids) + step, step):
            is_last = end >= len(ids)
            text = self.tokenizer.decode(ids[:end], skip_special_tokens=skip)
            info = {"id": "r", "prompt_tokens": 1, "completion_tokens": end, "weight_version": "0"}
            info["finish_reason"] = {"type": self.finish, "matched": None} if is_last else None
            yield {
                "text": text.rstrip("\ufffd"),
                "output_ids": ids[:end],
                "meta_info": info,
                "index": 0,
            }


class Server:
    def __init__(self, folder, tokenizer, parser, reasoning):
        from sglang.srt.plugins import load_plugins

        load_plugins()

        from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
        from sglang.srt.parser.template_manager import TemplateManager
        from sglang.srt.runtime_context import publish
        from sglang.srt.server_args import ServerArgs

        options = ServerArgs(
            model_path="dummy", tool_call_parser=parser, reasoning_parser=reasoning
        )
        publish(options, role="tokenizer")
        self.manager, self.templates = (
            ScriptedManager(folder, tokenizer, options),
            TemplateManager(),
        )
        self.templates.initialize_templates(self.manager, "dummy")
        self._chat = OpenAIServingChat(self.manager, self.templates)

    def ask(self, text, tokens_per_delta, finish="stop", **options):
        """Return the choice. Without `tokens_per_delta`, the request is not streamed."""
        from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest

        manager = self.manager
        manager.text, manager.tokens_per_delta, manager.finish = text, tokens_per_delta, finish
        messages = [{"role": "user", "content": "Hi"}]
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
