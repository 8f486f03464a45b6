"""How a tokenizer is known, wherever it comes from, and what only looks like one."""

import pytest

from tests.lint.snippets import VLLM, check, method

LIBRARIES = """
    import asyncio, collections, contextlib, copy, importlib, operator, queue, shlex, types
    import weakref, cachetools, nltk, sentencepiece, tiktoken, tokenizers, transformers
    from functools import lru_cache
    from openai_harmony import load_harmony_encoding
    from tokenizers.decoders import DecodeStream
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
    from vllm.tokenizers import cached_tokenizer_from_config, detokenizer_utils
    from vllm.tokenizers.detokenizer_utils import detokenize_incrementally as next_text
    from vllm.entrypoints.openai.parser.harmony_utils import get_encoding
"""


def in_method(tmp_path, body):
    check(tmp_path, method(body, before=LIBRARIES))


@pytest.mark.parametrize(
    "maker",
    [
        "transformers.AutoProcessor.from_pretrained(text)",
        "transformers.Gemma3Processor.from_pretrained(text)",
        "tiktoken.get_encoding(text)",
        "tiktoken.Encoding(text)",
        "importlib.import_module('tiktoken').encoding_for_model(text)",
        "load_harmony_encoding(text)",
        "get_encoding()",
        "MistralTokenizer.v3()",
        "sentencepiece.SentencePieceProcessor(text)",
        "cached_tokenizer_from_config(other)",
        "copy.deepcopy(self.tokenizer)",
        "self.tokenizer.sp_model",
        "self.tokenizer_pool.acquire()",
        "self.tokenizers[0]",
        "weakref.ref(self.tokenizer)()",
        "other['tokenizer']",
        "other.pop('tokenizer', None)",
    ],
)
def test_makers(tmp_path, maker):
    in_method(tmp_path, f"x = {maker}\nx.encode(text)  # TOK001\nx.decode(ids)  # TOK001")


@pytest.mark.parametrize(
    "wrapped",
    [
        "lru_cache(maxsize=8)(self.tokenizer.decode)",
        "lru_cache(self.tokenizer.decode)",
        "functools.cache(functools.partial(self.tokenizer.decode, skip=True))",
        "cachetools.cached({})(self.tokenizer.decode)",
        "other.retry(times=3)(self.tokenizer.decode)",
        "lru_cache(None)(self.tokenizer)",
        "{'read': self.tokenizer.decode}['read']",
    ],
)
def test_wrappers(tmp_path, wrapped):
    in_method(tmp_path, f"self.read = {wrapped}\nself.read(ids)  # TOK001")


@pytest.mark.parametrize(
    "body",
    [
        "DecodeStream().step(other, 1)  # TOK001",
        "other.stream.step(self.tokenizer._tokenizer, 1)  # TOK001",
        "next_text(other, ids)  # TOK001",
        "detokenizer_utils.convert_ids_list_to_tokens(self.tokenizer, ids)  # TOK001",
        "transformers.TextStreamer(self.tokenizer)  # TOK001",
        "other.decode_tokens(ids, tokenizer=text)  # TOK001",
        "tokenizers.Tokenizer.decode(other, ids)  # TOK001",
        "type(self.tokenizer).encode(other, text)  # TOK001",
        "other.Splitter(measure=self.tokenizer.encode)  # TOK001",
        "asyncio.to_thread(self.tokenizer.encode, text)  # TOK001",
        "other.submit(lambda t, i: t.decode(i), self.tokenizer, ids)  # TOK001",
        "list(map(self.tokenizer, other))  # TOK001",
        "self.tokenizer.encode_ordinary(text)  # TOK001\nself.tokenizer.DecodeIds(ids)  # TOK001",
        "self.tokenizer.async_encode(text)  # TOK001",
        "setattr(self.tokenizer, 'padding_side', text)  # TOK001",
        "operator.methodcaller('decode', ids)(self.tokenizer)  # TOK001",
        "operator.methodcaller('get_vocab')(self.tokenizer)",
        "getattr(self.tokenizer, text)(ids)  # TOK001\nother.log(getattr(self.tokenizer, text))",
        "other.Thread(target=lambda t: t.decode(ids), args=(self.tokenizer,))  # TOK001",
        "class Ids(dict):\n    def __missing__(_, key):\n        self.tokenizer(key)  # TOK001\n"
        "Ids()[text]",
        "other.step(1), other.Grammar.from_huggingface(self.tokenizer), other.log(self.tokenizer)",
        "self.tokenizer.encode_single_token(text), self.tokenizer.added_tokens_decoder.get(1)",
        "transformers.ViTImageProcessor.from_pretrained(text)(other)",
    ],
)
def test_library_code(tmp_path, body):
    in_method(tmp_path, body)


@pytest.mark.parametrize(
    "body",
    [
        "d = {'a': self.tokenizer, 'b': other}\nd['a'].decode(ids)  # TOK001\nd['b'].decode(ids)",
        "d = dict(a=self.tokenizer)\nfor k, v in d.items():\n    k(ids)\n    v(ids)  # TOK001",
        "d = {}\nd[text] = self.tokenizer\nd.get(other).decode(ids)  # TOK001",
        "self.q = queue.Queue()\nself.q.put(self.tokenizer)\nself.q.get()(text)  # TOK001",
        "s = types.SimpleNamespace(a=self.tokenizer)\ns.a(text)  # TOK001\ns.b(text)",
        "other.local.a = copy.copy(self.tokenizer)\nother.local.a(text)  # TOK001",
        "def both():\n    return other, self.tokenizer\na, b = both()\na(ids)\nb(ids)  # TOK001",
        "def f(*a, **k):\n    g(*a, **k)\ndef g(x, y, z):\n    x(1)\n    y(1)  # TOK001\n"
        "    z(1)  # TOK001\nf(other, self.tokenizer, z=self.tokenizer)",
        "@contextlib.contextmanager\ndef borrow():\n    yield self.tokenizer\n"
        "with borrow() as t:\n    t.decode(ids)  # TOK001",
        "class Lease:\n    def __enter__(_):\n        return self.tokenizer\n"
        "with Lease() as t:\n    t.decode(ids)  # TOK001",
        "class Proxy:\n    def __init__(p, t):\n        p.t = t\n    def __getattr__(p, n): ...\n"
        "Proxy(self.tokenizer).decode(ids)  # TOK001",
        "t = None\ndef fill():\n    nonlocal t\n    t = self.tokenizer\nfill()\nt(text)  # TOK001",
        "x = [self.tokenizer]\nx = [x]\ndef f(*a):\n    f(1, *a)\nf(self.tokenizer)",
    ],
)
def test_containers(tmp_path, body):
    in_method(tmp_path, body)


@pytest.mark.parametrize("count", [3, pytest.param(30, marks=pytest.mark.sweep(0))])
def test_values_that_feed_on_themselves_settle_and_the_tokenizer_is_found(tmp_path, count):
    steps = "".join(f"x = x.part{n}\nx = {{'key{n}': x}}\nx = same(x)\n" for n in range(count))
    things = "".join(f"class C{n}: ...\nsame(C{n}())\n" for n in range(200))
    use = "same(self.tokenizer).decode(ids)  # TOK001"
    in_method(tmp_path, f"def same(one):\n    return one\nx = asyncio\n{steps}{things}{use}")


@pytest.mark.parametrize(
    "thing",
    [
        "shlex.shlex(text)",
        "re.compile(text).findall",
        "str.split",
        "codecs.getincrementaldecoder(text)()",
        "nltk.RegexpTokenizer(text)",
        "{'a': 1}",
        "HexTokenizer()",
        "make_tokenizer()",
        "lambda line: line.split()",
    ],
)
def test_a_name_is_not_trusted_against_the_code(tmp_path, thing):
    source = f"""
        {VLLM}
        import abc, codecs, nltk, re, shlex
        class P(Base):
            def first(self, text):
                t = self.tokenizer
                return t(text), t.tokenize(text), t.decode(text)
            def later(self, text):
                self.tokenizer = {thing}
        class HexTokenizer(abc.ABC):
            def encode(self, text): ...
            def decode(self, text): ...
        def make_tokenizer():
            return shlex.shlex()
    """
    check(tmp_path, {"p.py": source})


@pytest.mark.parametrize(
    ("parameters", "body"),
    [
        ("engine", "engine.encode('a')  # TOK001"),
        ("t, /, codec=None", "t.decode([1])  # TOK001\n        codec.decode([1])"),
        ("*args", "args[0].encode('a')  # TOK001\n        args[1].decode([1])"),
        ("*args", "first, *rest = args\n        first('a')  # TOK001\n        rest[0]('a')"),
        ("*a, **k", "t = a[0] if a else k['tokenizer']\n        t('a')  # TOK001"),
        ("**k", "k.get('tokenizer').encode('a')  # TOK001\n        k.get('hook')('a')"),
        ("marker, tokenizer", "marker.encode('utf-8')"),
    ],
)
def test_vllm_passes_the_tokenizer_first(tmp_path, parameters, body):
    source = f"{VLLM}\nclass P(Base):\n    def __init__(self, {parameters}):\n        {body}"
    check(tmp_path, {"p.py": source})


def test_sglang_passes_it_to_a_hook_and_not_to_the_constructor(tmp_path):
    source = """
        from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector
        class P(BaseReasoningFormatDetector):
            def __init__(self, codec):
                codec.decode([1])
            def get_think_end_token_ids(self, t):
                return t.encode("a")  # TOK001
    """
    check(tmp_path, {"p.py": source})


@pytest.mark.parametrize(
    ("start", "filling", "reading"),
    [
        ("_T = None", "global _T; _T = thing", "_T"),
        ("", "global _T; _T = thing", "_T"),
        ("_T = {}", "_T['main'] = thing", "_T.get('main')"),
        ("_T = []", "_T.append(thing)", "_T[-1]"),
        ("import threading; _T = threading.local()", "_T.mine = thing", "_T.mine"),
        ("import contextvars as c; _T = c.ContextVar('t')", "_T.set(thing)", "_T.get()"),
        ("class Shared: one = None", "Shared.one = thing", "Shared.one"),
        ("class Shared: pass\n_T = Shared()", "_T.one = thing", "_T.one"),
    ],
)
@pytest.mark.parametrize("lint", [".", "pkg/parser.py"])
def test_a_global_that_set_up_code_fills(tmp_path, start, filling, reading, lint):
    files = {
        "pkg/__init__.py": "",
        "pkg/state.py": f"{start}\ndef keep(thing): {filling}\ndef take(): return {reading}",
        "pkg/start.py": """
            from . import state
            def configure(source):
                state.keep(source)
            def start(server):
                configure(server.tokenizer)
                server.tokenizer.encode("not on the request path")
        """,
        "pkg/parser.py": f"""
            {VLLM}
            from .state import take
            class P(Base):
                def run(self, ids):
                    return take().decode(ids)  # TOK001
        """,
    }
    check(tmp_path, files, lint)


def test_a_global_that_another_module_assigns(tmp_path):
    files = {
        "start.py": "import p\ndef start(tokenizer):\n    p.read = tokenizer.decode",
        **method("read(ids)  # TOK001\nCODEC.decode(ids)", before="read = CODEC = None"),
    }
    check(tmp_path, files, "p.py")


@pytest.mark.parametrize("name", ["bind", "attach", "adopt", "hand_over"])
def test_to_hand_one_on_is_no_use_of_it(tmp_path, name):
    body = f"""
        self.helper.{name}_tokenizer(self.tokenizer)
        self.helper.draft_tokenizer(text)  # TOK001
    """
    check(tmp_path, method(body))
