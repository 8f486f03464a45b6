"""A model of some 300 KB that says the same tokens to every prompt.

Its one layer adds nothing, so the next token depends on the last alone. Each token of the reply has
its own axis in the embedding, and that axis scores the token after it.
"""

import gguf
import numpy
from transformers.convert_slow_tokenizer import bytes_to_unicode

END = "<|end of turn|>"
_AXES = 256
_LETTERS = bytes_to_unicode()


def tokens_of(text):
    """Cut a text between characters. A vocabulary has each token once, so no two are alike."""
    tokens, token = [], b""
    for char in text:
        token += char.encode()
        if len(token) >= 4 and token not in tokens:
            tokens.append(token)
            token = b""
    while token and (len(token) < 2 or token in tokens):
        token = tokens.pop() + token
    return [*tokens, token] if token else tokens


def write_parrot(tokens, path):
    spelled = ["".join(_LETTERS[byte] for byte in token) for token in tokens]
    merged = _LETTERS[0] * 2  # a vocabulary needs a merge
    for_prompts = [*(_LETTERS[byte] for byte in range(256)), merged]
    vocabulary = [*for_prompts, *spelled, END]
    assert len(set(vocabulary)) == len(vocabulary) and len(tokens) < _AXES

    embedding = numpy.zeros((len(vocabulary), _AXES), numpy.float32)
    scores = numpy.zeros_like(embedding)
    embedding[: len(for_prompts), 0] = 1
    for axis, token_id in enumerate(range(len(for_prompts), len(vocabulary))):
        scores[token_id, axis] = 10
        embedding[token_id, (axis + 1) % _AXES] = 1

    file = gguf.GGUFWriter(path, "llama")
    file.add_context_length(8192)
    file.add_block_count(1)
    file.add_embedding_length(_AXES)
    file.add_feed_forward_length(32)
    file.add_head_count(4)
    file.add_head_count_kv(4)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_file_type(gguf.LlamaFileType.ALL_F32)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("gpt-2")
    file.add_token_list(vocabulary)
    file.add_token_types([gguf.TokenType.NORMAL] * (len(vocabulary) - 1) + [gguf.TokenType.CONTROL])
    file.add_token_merges([f"{_LETTERS[0]} {_LETTERS[0]}"])
    file.add_eos_token_id(len(vocabulary) - 1)
    file.add_add_bos_token(False)
    file.add_tensor("token_embd.weight", embedding)
    file.add_tensor("output.weight", scores)
    file.add_tensor("output_norm.weight", numpy.ones(_AXES, numpy.float32))
    for name, shape in _shapes_of_a_layer():
        file.add_tensor(f"blk.0.{name}.weight", numpy.zeros(shape, numpy.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def _shapes_of_a_layer():
    for name in ("attn_norm", "ffn_norm"):
        yield name, (_AXES,)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output"):
        yield name, (_AXES, _AXES)
    for name in ("ffn_gate", "ffn_up"):
        yield name, (32, _AXES)
    yield "ffn_down", (_AXES, 32)
