"""The scores computed the slow, plain way: float64, eager attention, every position, SciPy. No interp code."""

import copy

import numpy as np
import torch
from scipy.spatial.distance import jensenshannon
from scipy.special import entr, log_softmax, softmax

NORMS_ITS_ATTENTION = ("gemma2", "gemma3", "gemma3_text", "gemma4", "gemma4_text", "olmo2", "olmo3")
NORMS_ADD_ONE = ("gemma", "gemma2", "gemma3", "gemma3_text")


def child(module, *names):
    return next(getattr(module, name) for name in names if hasattr(module, name))


class Oracle:
    def __init__(self, network, in_place=False):
        self.network = (network if in_place else copy.deepcopy(network)).double().cpu()
        self.type, self.config = network.config.model_type, self.network.config.get_text_config()
        self.config._attn_implementation = self.config._experts_implementation = "eager"
        self.body = getattr(self.network.base_model, "language_model", self.network.base_model)

    def lens(self, states):
        norm = child(self.body, "norm", "ln_f", "norm_f", "final_layer_norm")
        weight, bias = norm.weight.detach().numpy(), getattr(norm, "bias", None)
        if isinstance(norm, torch.nn.LayerNorm):
            states = states - states.mean(-1, keepdims=True)
        scaled = states / np.sqrt((states**2).mean(-1, keepdims=True) + child(norm, "variance_epsilon", "eps"))
        scaled = scaled * (1 + weight if self.type in NORMS_ADD_ONE else weight)
        scaled = scaled if bias is None else scaled + bias.detach().numpy()
        logits = scaled @ child(self.network, "lm_head", "embed_out").weight.detach().numpy().T
        logits = logits / getattr(self.config, "logits_scaling", 1)
        cap = None if self.type == "gemma3" else getattr(self.config, "final_logit_softcapping", None)
        return softmax(cap * np.tanh(logits / cap) if cap else logits, axis=-1)

    def __call__(self, prompt_ids, target_ids, spans):
        """`mid` is a block's input plus what its attention adds, which holds for parallel blocks too."""
        inputs, attended, outputs, hooks = [], [], [], []

        def into(found):
            return lambda _, __, out: found.append((out[0] if isinstance(out, tuple) else out)[0].numpy().copy())

        for block in child(self.body, "layers", "h", "blocks"):
            adding = child(block, "self_attn", "attn", "attention", "self_attention")
            adding = block.post_attention_layernorm if self.type in NORMS_ITS_ATTENTION else adding
            hooks.append(block.register_forward_pre_hook(lambda _, args: inputs.append(args[0][0].numpy())))
            hooks.append(adding.register_forward_hook(into(attended)))
            hooks.append(block.register_forward_hook(into(outputs)))
        with torch.no_grad():
            result = self.network(
                torch.tensor([[*map(int, prompt_ids), *map(int, target_ids)]]), output_attentions=True
            )
        for hook in hooks:
            hook.remove()

        at = np.arange(len(target_ids)) + len(prompt_ids) - 1
        rows = np.stack([layer[0][:, at].numpy() for layer in result.attentions])
        factor = getattr(self.config, "residual_multiplier", 1)
        mids = [state[at] + factor * added[at] for state, added in zip(inputs, attended, strict=True)]
        lensed = self.lens(np.concatenate([*mids, *(state[at] for state in outputs)]))
        before, after = lensed.reshape(2, len(outputs), len(at), -1)
        return {
            "logprobs": log_softmax(result.logits[0, at].numpy(), axis=-1)[np.arange(len(at)), list(target_ids)],
            "pks": np.array([jensenshannon(p, q, axis=-1) ** 2 for p, q in zip(before, after, strict=True)]),
            "attention": np.array([[layer[..., a:b].sum(-1).mean() for a, b in spans] for layer in rows]),
            "attention_entropy": entr(rows).sum(-1).mean((1, 2)),
        }

    def check(self, probes, tolerance=1e-4):
        assert len(probes)
        for row in probes.to_dict("records"):
            for name, expected in self(row["prompt_ids"], row["target_ids"], row["passage_spans"]).items():
                found = np.array([np.asarray(item) for item in row[name]])
                np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)
