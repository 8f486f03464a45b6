"""callsift in lmdeploy, as an example of an adapter. Import this before the server starts."""

from lmdeploy.serve.openai.protocol import DeltaMessage, ToolCall
from lmdeploy.serve.parsers import ResponseParser, ResponseParserManager

from callsift import Finish, Message, Request
from callsift.servers import hosting
from callsift.servers.openai import ChunkEncoder, assistant_message


@ResponseParserManager.register_module("default", force=True)
class CallsiftParser(ResponseParser):
    @classmethod
    def set_parsers(cls, reasoning_parser_name=None, tool_parser_name=None, tokenizer=None):
        """At start-up, which is the only time that the tokenizer is looked at."""
        cls.parser = hosting.served_parser(tokenizer) or hosting.named_parser()
        cls.tool_parser_cls = cls  # without one, lmdeploy refuses requests that have tools

    def __init__(self, request):
        super().__init__(request)
        request.skip_special_tokens = False  # as some formats' markers are special tokens
        asked = Request.from_body(request)
        self.stream = hosting.open_stream(self.parser, asked, whole_calls=True)
        self.encoder = ChunkEncoder(request=asked, reasoning_key="reasoning_content")

    def stream_chunk(self, delta_text, delta_token_ids, final=False, **_):
        events = self.stream.feed(delta_text)
        if final:  # lmdeploy does not say why, and writes the finish reason itself
            events += [one for one in self.stream.finish("unknown") if type(one) is not Finish]
        deltas = [chunk["choices"][0]["delta"] for chunk in self.encoder.encode(events)]
        return [(DeltaMessage(**delta), "tool_calls" in delta) for delta in deltas]

    def parse_complete(self, text, token_ids=None, **_):
        message = Message.from_events(self.stream.feed(text) + self.stream.finish("unknown"))
        calls = [ToolCall(**call) for call in assistant_message(message).get("tool_calls", ())]
        return message.content, calls or None, message.reasoning
