"""Converting Granite 4.0 350M to GGUF, as llama.cpp's packages come without a converter."""

import json
from pathlib import Path

import gguf
import numpy
import safetensors
from huggingface_hub import snapshot_download

_ARCHITECTURE = gguf.MODEL_ARCH.GRANITE
_FUSED = "shared_mlp.input_linear"


def convert(model: str, target: Path) -> None:
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    config = _read(folder / "config.json")
    file = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    for add, key in (
        (file.add_context_length, "max_position_embeddings"),
        (file.add_block_count, "num_hidden_layers"),
        (file.add_embedding_length, "hidden_size"),
        (file.add_feed_forward_length, "shared_intermediate_size"),
        (file.add_head_count, "num_attention_heads"),
        (file.add_head_count_kv, "num_key_value_heads"),
        (file.add_layer_norm_rms_eps, "rms_norm_eps"),
        (file.add_rope_freq_base, "rope_theta"),
        (file.add_attention_scale, "attention_multiplier"),
        (file.add_embedding_scale, "embedding_multiplier"),
        (file.add_residual_scale, "residual_multiplier"),
        (file.add_logit_scale, "logits_scaling"),
    ):
        add(config[key])
    _add_tokenizer(file, folder)
    _add_weights(file, folder, config)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def _add_tokenizer(file: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(sorted(tokens), gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:  # llama.cpp leaves a control token out of the text
        kinds[added["id"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("dbrx")
    file.add_token_list([tokens[number] for number in kinds])
    file.add_token_types(list(kinds.values()))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(file, quiet=True)


def _add_weights(file: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    names = gguf.TensorNameMap(_ARCHITECTURE, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        # NumPy has no bfloat16, which is the upper half of a float32.
        halves = numpy.frombuffer(tensor["data"], numpy.uint16).reshape(tensor["shape"])
        weights = (halves.astype(numpy.uint32) << 16).view(numpy.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Rotary embeddings pair row 0 of a head with 32 in transformers, with 1 in llama.cpp.
            paired = numpy.arange(len(weights)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
            weights = weights[paired.ravel()]
        if weights.ndim > 1:
            weights = weights.astype(numpy.float16)
        # Here the gate's rows and the up projection's are one matrix, and in llama.cpp two.
        name = name.replace("shared_mlp.output_linear", "mlp.down_proj")
        parts = (
            [name.replace(_FUSED, f"mlp.{half}_proj") for half in ("gate", "up")]
            if _FUSED in name
            else [name]
        )
        for part, rows in zip(parts, numpy.split(weights, len(parts)), strict=True):
            file.add_tensor(names.get_name(part, try_suffixes=[".weight"]), rows)


def _read(path: Path) -> dict:
    return json.loads(path.read_text(encoding="utf-8"))
