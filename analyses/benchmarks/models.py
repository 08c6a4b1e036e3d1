"""Llama-3-8B's shape with random weights, for benchmarks that cannot have the real ones."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from interp.model.names import model_id

RANDOM_8B = "random-8b"


def model_source(name: str, scratch: Path) -> str:
    """The id or folder of a model. `random-8b:2` has two layers."""
    kind, _, layers = name.partition(":")
    if kind != RANDOM_8B:
        return model_id(name)
    folder, tokenizer = scratch / kind, AutoTokenizer.from_pretrained(model_id("smollm2-135m"))
    config = LlamaConfig(
        vocab_size=128256, hidden_size=4096, intermediate_size=14336, num_hidden_layers=int(layers or 32),
        num_attention_heads=32, num_key_value_heads=8, max_position_embeddings=8192, rms_norm_eps=1e-5,
        rope_parameters={"rope_type": "default", "rope_theta": 500000.0}, eos_token_id=tokenizer.eos_token_id,
    )  # fmt: skip
    config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    with torch.device("meta"):
        shapes = {name: weights.shape for name, weights in LlamaForCausalLM(config).named_parameters()}
    torch.manual_seed(0)
    for name, shape in shapes.items():  # a file each, so that the whole model is never held
        weights = torch.ones(shape) if "norm" in name else torch.empty(shape).uniform_(-0.02, 0.02)
        save_file({name: weights.bfloat16()}, folder / f"{name}.safetensors", {"format": "pt"})
    index = {"metadata": {}, "weight_map": {name: f"{name}.safetensors" for name in shapes}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return str(folder)
