"""SmolLM2's files: for ONNX from ONNX Runtime's model builder, and for llama.cpp."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download

from downloads import cached

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def onnx_file(precision: str, folder: Path) -> Path:
    """`precision` is the builder's: int4, int8 or fp32. The weights lie beside the file."""

    def write(draft: Path) -> None:
        source = snapshot_download(SMOLLM2, allow_patterns=["*.json", "*.txt", "*.safetensors"])
        options = ["-i", source, "-o", str(draft), "-p", precision, "-e", "cpu"]
        options += ["-c", str(draft.parent / "cache"), "--extra_options", "hf_token=false"]
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        subprocess.run(builder + options, check=True, stdout=sys.stderr)

    return cached(folder / "smollm2" / precision, write) / "model.onnx"


def write_gguf(path: Path) -> None:
    """Every matrix is in blocks of 32 nibbles, as in the ONNX file. It has no tokenizer."""
    import gguf
    import ml_dtypes  # noqa: F401 (it gives NumPy bfloat16)
    from safetensors.numpy import load_file

    config = json.loads(Path(hf_hub_download(SMOLLM2, "config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    pairs = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, stored in load_file(hf_hub_download(SMOLLM2, "model.safetensors")).items():
        weight = stored.astype(np.float32)
        if "q_proj" in name or "k_proj" in name:  # llama.cpp turns neighbours, not halves
            weight = weight.reshape(-1, 2, pairs, weight.shape[1]).swapaxes(1, 2)
        kind = gguf.GGMLQuantizationType["Q4_0" if stored.ndim == 2 else "F32"]
        blocks = gguf.quantize(weight.reshape(stored.shape), kind)
        writer.add_tensor(names.get_name(name, [".weight"]) or name, blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_file(folder: Path) -> Path:
    return cached(folder / "smollm2" / "q4_0.gguf", write_gguf)
