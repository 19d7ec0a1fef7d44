"""Converts a Llama checkpoint in safetensors to a 4-bit GGUF file, without torch."""

import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from tqdm import tqdm


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in tqdm(_tensors(source / "model.safetensors"), "Converting", unit=" tensors"):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp interleaves the two rotary halves of each head.
            halves = weights.reshape(config["num_attention_heads"], 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)  # noqa: PLW2901
        kinds = gguf.GGMLQuantizationType
        kind = kinds.F32 if weights.ndim == 1 else kinds.Q8_0 if "embed" in name else kinds.Q4_0
        writer.add_tensor(names.get_name(name, (".weight",)) or name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Read by hand because numpy has no bfloat16, which is the upper half of a float32."""
    content = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    for name, tensor in json.loads(content[8:start].tobytes()).items():
        if name != "__metadata__":
            begin, end = tensor["data_offsets"]
            halves = np.asarray(content[start + begin : start + end]).view(np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
