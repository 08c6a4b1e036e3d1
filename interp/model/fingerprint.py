"""Telling models apart by what they compute, whatever they are called."""

from typing import Any

import torch

from interp.core.files import digest
from interp.model.wrappers import adapter_state

# The first release loaded only these types. Its runs hold their fingerprints, which must therefore stay as they are.
_FIRST_TYPES = "llama mistral mixtral qwen2 qwen3 phi3 gemma2 gemma3_text gemma3 olmo2 gpt2 gpt_neox falcon mpt".split()
_FACTORS = """
    attention_multiplier embedding_multiplier residual_multiplier logits_scaling final_logit_softcapping
    layer_types no_rope_layers num_experts_per_tok norm_topk_prob
""".split()


def fingerprint_of(network: Any, tokenizer: Any) -> str:
    config = network.config.get_text_config()
    sums = [sum_of_bits(weights) for weights in network.parameters()]
    shape = [getattr(config, name, None) for name in ("rope_parameters", "sliding_window", "rms_norm_eps")]
    parts = [sums, shape, tokenizer.get_vocab(), tokenizer.chat_template]
    if adapters := adapter_state(network):
        parts.append(adapters)
    if network.config.model_type not in _FIRST_TYPES:
        saved = network.state_dict().keys()
        parts.append([sum_of_bits(buffer) for name, buffer in network.named_buffers() if name in saved])
        parts.append([getattr(config, name, None) for name in _FACTORS])
    return digest(parts)


def sum_of_bits(weights: torch.Tensor) -> int:
    """The sum of its 64-bit words, wrapping round: exact, the same on every device, and as quick as reading them."""
    octets = weights.detach().reshape(-1).view(torch.uint8)
    if len(octets) % 8 or octets.storage_offset() % 8 or octets.data_ptr() % 8:
        octets = torch.cat([octets, octets.new_zeros(-len(octets) % 8)])
    return int(octets.view(torch.int64).sum())
