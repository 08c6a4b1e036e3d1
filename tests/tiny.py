"""Tiny random models and tokenizers, built offline."""

import functools
import json
from pathlib import Path

import interp

DEMO = [json.loads(line) for line in (Path(interp.__file__).parent / "data/demo.jsonl").read_text().splitlines()]
STORED = Path(__file__).with_name("stored")
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tokenizer(chat_template=CHAT_TEMPLATE, sentencepiece=False):
    """Adds a start token to plain text and writes one in its template, as Llama's do."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(
        tokenizer_object=_trained(sentencepiece), bos_token="<s>", eos_token="</s>", chat_template=chat_template
    )


@functools.cache
def _trained(sentencepiece):
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

    core = Tokenizer(models.BPE())
    if sentencepiece:
        core.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        core.pre_tokenizer = pre_tokenizers.Split("▁", "merged_with_next")
        core.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1, 0)])
        alphabet = [chr(code) for code in (10, *range(33, 127))]
    else:
        core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        core.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    special = ["<s>", "</s>", "<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(
        vocab_size=900, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([passage["text"] for row in DEMO for passage in row["ctxs"]], trainer)
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return core


LONG_ROPE = {
    "rope_type": "longrope", "rope_theta": 10000.0, "original_max_position_embeddings": 128,
    "short_factor": [1.0, 1.1, 1.2, 1.3], "long_factor": [1.0, 3.0, 9.0, 20.0],
}  # fmt: skip
_ALTERNATING = {"sliding_window": 70, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
_EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
_GEMMA4 = {
    "sliding_window": 70, "layer_types": ["sliding_attention", "full_attention", "full_attention"],
    "global_head_dim": 16, "num_global_key_value_heads": 1, "final_logit_softcapping": 4.0,
    "vocab_size_per_layer_input": 900,
}  # fmt: skip
_SCALED_BY_POSITION = {
    "rope_type": "yarn", "rope_theta": 10000.0, "factor": 64.0, "original_max_position_embeddings": 64,
    "llama_4_scaling_beta": 0.3,
}  # fmt: skip
_LLAMA4 = {
    "num_local_experts": 3, "intermediate_size_mlp": 48, "moe_layers": [0, 2], "no_rope_layers": [1, 0, 1],
    "attention_chunk_size": 70, "floor_scale": 16, "attn_scale": 0.3,
}  # fmt: skip
SHAPES = {
    "llama": {},
    "llama, full heads": {"num_key_value_heads": 4},
    "llama, one key head": {"num_key_value_heads": 1},
    "llama, tied and biased": {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
    "mistral, a window": {"family": "mistral", "sliding_window": 70},
    "mixtral": {"family": "mixtral", "num_local_experts": 3},
    "qwen2, a window on some layers": {"family": "qwen2", "use_sliding_window": True, **_ALTERNATING},
    "qwen3": {"family": "qwen3"},
    "phi3, a window": {"family": "phi3", "pad_token_id": 1, "sliding_window": 70},
    "phi3, long rope": {
        "family": "phi3", "pad_token_id": 1, "rope_parameters": LONG_ROPE, "original_max_position_embeddings": 128,
    },
    "gemma2, soft caps": {
        "family": "gemma2", "query_pre_attn_scalar": 5, "attn_logit_softcapping": 3.0, "final_logit_softcapping": 4.0,
        **_ALTERNATING,
    },
    "gemma3": {"family": "gemma3_text", "query_pre_attn_scalar": 5, "final_logit_softcapping": 4.0, **_ALTERNATING},
    "gemma3, with vision": {"family": "gemma3", "query_pre_attn_scalar": 5, **_ALTERNATING},
    "gemma": {"family": "gemma"},
    "gemma4, as 31b": {"family": "gemma4_text", "hidden_size_per_layer_input": 0, "attention_k_eq_v": True, **_GEMMA4},
    "gemma4, as e4b": {"family": "gemma4_text", "num_kv_shared_layers": 1, **_GEMMA4},
    "gemma4, experts and vision": {
        "family": "gemma4", "hidden_size_per_layer_input": 0, "enable_moe_block": True, "num_experts": 3,
        "top_k_experts": 2, "moe_intermediate_size": 16, "use_bidirectional_attention": "vision", **_GEMMA4,
    },
    "qwen2_moe, a window on some layers": {
        "family": "qwen2_moe", "use_sliding_window": True, "shared_expert_intermediate_size": 24, **_EXPERTS,
        "initializer_range": 0.2, **_ALTERNATING,  # at 0.3, its own float32 pass is 1e-4 from its float64 one
    },
    "qwen3_moe": {"family": "qwen3_moe", **_EXPERTS},
    "smollm3, a layer without rope": {"family": "smollm3", "pad_token_id": 1, "no_rope_layers": [1, 0, 1]},
    "ministral": {"family": "ministral", **_ALTERNATING},
    "ministral3, queries scaled by position": {"family": "ministral3", "rope_parameters": _SCALED_BY_POSITION},
    "mistral3, with vision": {"family": "mistral3", "sliding_window": None},
    "granite": {
        "family": "granite", "embedding_multiplier": 3.0, "residual_multiplier": 0.4, "attention_multiplier": 0.2,
        "logits_scaling": 2.5,
    },
    "gpt_oss, sinks": {"family": "gpt_oss", "num_local_experts": 3, "num_experts_per_tok": 2, **_ALTERNATING},
    "olmo2": {"family": "olmo2"},
    "olmo3": {"family": "olmo3", **_ALTERNATING},
    "gpt2": {"family": "gpt2"},
    "gpt2, scaled by layer": {"family": "gpt2", "scale_attn_by_inverse_layer_idx": True},
    "gpt_neox, parallel": {"family": "gpt_neox"},
    "gpt_neox, in sequence": {"family": "gpt_neox", "use_parallel_residual": False},
    "falcon, as 7b": {"family": "falcon"},
    "falcon, as 40b": {"family": "falcon", "new_decoder_architecture": True, "num_kv_heads": 2},
    "falcon, in sequence": {"family": "falcon", "parallel_attn": False, "multi_query": False},
    "mpt": {"family": "mpt", "max_seq_len": 4096},
    "phi": {"family": "phi"},
    "olmo": {"family": "olmo", "clip_qkv": 3.0},
    "gptj": {"family": "gptj", "rotary_dim": 4},
    "glm4": {"family": "glm4", "pad_token_id": 1},
    "llama4": {"family": "llama4_text", **_LLAMA4},
    "deepseek_v3": {
        "family": "deepseek_v3", "num_key_value_heads": 4, "head_dim": 4, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8,
        "v_head_dim": 6, "q_lora_rank": 16, "kv_lora_rank": 12, "first_k_dense_replace": 1, "n_routed_experts": 4,
        "num_experts_per_tok": 2, "n_group": 2, "topk_group": 1, "moe_intermediate_size": 16,
    },
}  # fmt: skip
_LINEAR = {
    "num_hidden_layers": 4, "layer_types": ["linear_attention", "full_attention"] * 2, "linear_key_head_dim": 8,
    "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 4,
}  # fmt: skip
# Layers 1 and 3 of each have attention, and the others have not.
HYBRIDS = {
    "qwen3_5": {"family": "qwen3_5_text", **_LINEAR},
    "qwen3_next": {"family": "qwen3_next", "shared_expert_intermediate_size": 24, **_EXPERTS, **_LINEAR},
    "lfm2": {
        "family": "lfm2", "num_hidden_layers": 5, "layer_types": ["conv", "full_attention"] * 2 + ["conv"],
        "block_auto_adjust_ff_dim": False,
    },
    "nemotron_h": {
        "family": "nemotron_h", "num_hidden_layers": 6, "hybrid_override_pattern": "M*-*ME", "mamba_num_heads": 4,
        "mamba_head_dim": 16, "ssm_state_size": 8, "n_groups": 2, "chunk_size": 32, "n_routed_experts": 3,
        "num_experts_per_tok": 2, "moe_intermediate_size": 16, "moe_shared_expert_intermediate_size": 16,
    },
}  # fmt: skip
# transformers loads only the text tower of these from a folder, but a user may pass the whole model.
WITH_VISION = {"llama4": {"family": "llama4", **_LLAMA4}, "qwen3_5": {"family": "qwen3_5", **_LINEAR}}


def _with_a_vision_tower(family, sizes):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    if family == "gemma4":
        vision |= {"num_key_value_heads": 1, "head_dim": 8, "position_embedding_size": 16}
    if family == "qwen3_5":
        vision |= {"depth": 1, "num_heads": 1, "out_hidden_size": 32}
    return {"text_config": sizes, "vision_config": vision, "mm_tokens_per_image": 4, "initializer_range": 0.3}


def network(family="llama", seed=0, **overrides):
    """Weights large enough for sharp distributions, and norms and biases far from their defaults."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    sizes = {"vocab_size": 900, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 48, "initializer_range": 0.3, "bos_token_id": 0, "eos_token_id": 1}
    if family != "mpt":
        sizes["max_position_embeddings"] = 4096
    if family not in ("gpt2", "gpt_neox", "falcon", "mpt", "gptj"):
        sizes |= {"num_key_value_heads": 2, "head_dim": 8}
    sizes |= overrides
    if family.startswith("gemma4"):
        sizes.setdefault("hidden_size_per_layer_input", 8)
    if family in ("gemma3", "gemma4", "mistral3", *WITH_VISION):
        sizes = _with_a_vision_tower(family, sizes)
    torch.manual_seed(seed)
    maker = AutoModelForImageTextToText if family in ("mistral3", *WITH_VISION) else AutoModelForCausalLM
    made = maker.from_config(AutoConfig.for_model(family, **sizes)).eval()
    with torch.no_grad():
        for name, weights in made.named_parameters():
            if name.endswith("bias"):
                weights.uniform_(-0.3, 0.3)
            elif "norm" in name or "ln_" in name:
                weights.uniform_(0.3, 1.7).sub_(
                    int(family in ("gemma", "gemma2", "gemma3", "gemma3_text", "qwen3_5", "qwen3_5_text", "qwen3_next"))
                )  # they add the 1
            elif name.endswith("sinks"):
                weights.uniform_(1, 6)
        for name, buffer in made.named_buffers():
            if name.endswith("layer_scalar"):
                buffer.uniform_(0.5, 1.5)
    return made


def save(folder, **overrides):
    network(**overrides).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)
