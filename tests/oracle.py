"""The scores computed the slow, plain way: float64, eager attention, every position, SciPy. No interp code."""

import copy

import numpy as np
import torch
from scipy.spatial.distance import jensenshannon
from scipy.special import log_softmax, softmax
from scipy.stats import entropy


class Oracle:
    def __init__(self, network):
        self.network = copy.deepcopy(network).double().cpu()
        self.network.set_attn_implementation("eager")

    def lens(self, states):
        norm, head = self.network.model.norm, self.network.lm_head
        scaled = states / np.sqrt((states**2).mean(-1, keepdims=True) + norm.variance_epsilon)
        return softmax(scaled * norm.weight.detach().numpy() @ head.weight.detach().numpy().T, axis=-1)

    def __call__(self, prompt_ids, target_ids, spans):
        inputs, attended, outputs, hooks = [], [], [], []
        for block in self.network.model.layers:
            hooks.append(block.register_forward_pre_hook(lambda _, args: inputs.append(args[0][0].numpy())))
            hooks.append(block.self_attn.register_forward_hook(lambda _, __, out: attended.append(out[0][0].numpy())))
            hooks.append(block.register_forward_hook(lambda _, __, out: outputs.append(out[0].numpy())))
        with torch.no_grad():
            result = self.network(
                torch.tensor([[*map(int, prompt_ids), *map(int, target_ids)]]), output_attentions=True
            )
        for hook in hooks:
            hook.remove()

        at = np.arange(len(target_ids)) + len(prompt_ids) - 1
        rows = np.stack([layer[0][:, at].numpy() for layer in result.attentions])
        before = [self.lens(state[at] + added[at]) for state, added in zip(inputs, attended, strict=True)]
        after = [self.lens(state[at]) for state in outputs]
        return {
            "logprobs": log_softmax(result.logits[0, at].numpy(), axis=-1)[np.arange(len(at)), list(target_ids)],
            "pks": np.array([jensenshannon(p, q, axis=-1) ** 2 for p, q in zip(before, after, strict=True)]),
            "attention": np.array([[layer[..., a:b].sum(-1).mean() for a, b in spans] for layer in rows]),
            "attention_entropy": entropy(rows, axis=-1).mean((1, 2)),
        }

    def check(self, probes, tolerance=1e-4):
        assert len(probes)
        for row in probes.to_dict("records"):
            for name, expected in self(row["prompt_ids"], row["target_ids"], row["passage_spans"]).items():
                found = np.array([np.asarray(item) for item in row[name]])
                np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)
