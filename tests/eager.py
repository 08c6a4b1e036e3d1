"""A plain eager pass with torch's hooks, as a researcher would write it. No interp code."""

import copy
from types import SimpleNamespace

import torch

from tests.oracle import NORMS_ITS_ATTENTION, body_of, child, norm_after_attention


def eager_pass(network, ids):
    """Every position's residuals as `[layer, pos, d_model]`, attention as `[layer, head, pos, key]`, and logprobs."""
    network = copy.deepcopy(network)
    config = network.config.get_text_config()
    config._attn_implementation = config._experts_implementation = "eager"
    body = body_of(network)
    inputs, attended, outputs = [], [], []

    def into(found):
        return lambda _, __, output: found.append((output[0] if isinstance(output, tuple) else output)[0].clone())

    for block in child(body, "layers", "h", "blocks"):
        adding = child(block, "self_attn", "attn", "attention", "self_attention")
        if network.config.model_type in NORMS_ITS_ATTENTION:
            adding = norm_after_attention(block)
        block.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0][0].clone()))
        adding.register_forward_hook(into(attended))
        block.register_forward_hook(into(outputs))
    with torch.no_grad():
        result = network(torch.tensor([ids], device=network.device), output_attentions=True)
    return SimpleNamespace(
        pre_ffn=torch.stack(inputs) + getattr(config, "residual_multiplier", 1) * torch.stack(attended),
        post_ffn=torch.stack(outputs),
        attention=torch.cat(result.attentions),
        logprobs=result.logits[0].log_softmax(-1),
    )


def assert_equals_eager(capture, network, tolerance=1e-4):
    eager = eager_pass(network, capture.prompt_ids + capture.target_ids)
    at, layers = capture.positions, capture.layers
    close = {"atol": tolerance, "rtol": tolerance, "check_device": False}
    scale = eager.post_ffn.abs().max().item()
    torch.testing.assert_close(capture.pre_ffn / scale, eager.pre_ffn[layers][:, at] / scale, **close)
    torch.testing.assert_close(capture.post_ffn / scale, eager.post_ffn[layers][:, at] / scale, **close)
    torch.testing.assert_close(capture.attention, eager.attention[layers][:, :, at], **close)
    if layers[-1] == len(eager.post_ffn) - 1:
        torch.testing.assert_close(
            capture.lens(capture.post_ffn[-1]), eager.logprobs[at], **close | {"atol": 10 * tolerance}
        )
