"""An account computed forwards, in float64, from whole eager passes and with no gradient. No interp code."""

import numpy as np
import torch
from scipy.special import expit
from torch.overrides import TorchFunctionMode

from tests.oracle import (
    FINAL_NORMS,
    NORMS_ADD_ONE,
    NORMS_ITS_ATTENTION,
    Oracle,
    child,
    kind_of,
    norm_after_attention,
    normed,
    token_mixer,
)


class Mixing(TorchFunctionMode):
    """Keeps both sides of each product of attention probabilities with values."""

    def __init__(self, length):
        super().__init__()
        self.length = length
        self.found = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        is_product = getattr(function, "__name__", "") in ("matmul", "__matmul__")
        if is_product and args[0].shape[-2:] == (self.length, self.length):
            probabilities, values = args
            by_head = values.expand(*probabilities.shape[:2], -1, -1)
            self.found.append((probabilities[0, :, -1].numpy(), by_head[0].numpy()))
        return function(*args, **(kwargs or {}))


def numbers(tensor):
    return tensor.detach().numpy()


def last(output):
    states = output[0] if isinstance(output, tuple) else output
    return numbers(states).reshape(-1, states.shape[-1])[-1].copy()


class AccountOracle(Oracle):
    def __init__(self, network, **options):
        super().__init__(network, **options)
        self.blocks = child(self.body, "layers", "h", "blocks")
        self.norm = child(self.body, *FINAL_NORMS)
        self.head = child(self.network, "lm_head", "embed_out")
        self.kinds = [kind_of(token_mixer(block)) for block in self.blocks]
        self.mixers = [
            child(module, "o_proj", "c_proj", "dense", "out_proj") if kind == "attention" else module
            for module, kind in zip(map(token_mixer, self.blocks), self.kinds, strict=True)
        ]

    def held(self, norm, whole):
        """The norm without its bias, as a linear map, with the scale that it has for the input `whole`."""
        return lambda states: normed(norm, states, whole, self.type in NORMS_ADD_ONE)

    def difference(self, ids, gold, substitute, factors=None):
        """The uncapped logit difference, with some heads' outputs scaled at the last position."""
        seen = []

        def scaling(head, factor):
            def hook(_, inputs):
                outputs = inputs[0].clone()
                outputs[0, -1].view(self.config.num_attention_heads, -1)[head] *= factor
                return outputs

            return hook

        hooks = [
            self.mixers[layer].register_forward_pre_hook(scaling(head, f))
            for (layer, head), f in (factors or {}).items()
        ]
        hooks.append(self.head.register_forward_hook(lambda _, __, logits: seen.append(last(logits))))
        with torch.no_grad():
            self.network(torch.tensor([ids]))
        for hook in hooks:
            hook.remove()
        return (seen[0][gold] - seen[0][substitute]) / getattr(self.config, "logits_scaling", 1)

    def states(self, ids):
        """At the last position, by layer. An FFN's part is whatever a block adds beside its attention."""
        found = {name: [] for name in ("input", "mixture", "added", "output", "query")}
        hooks = []
        for block, mixer in zip(self.blocks, self.mixers, strict=True):
            adding = norm_after_attention(block) if self.type in NORMS_ITS_ATTENTION else mixer
            hooks.append(block.register_forward_pre_hook(lambda _, args: found["input"].append(last(args[0]))))
            for module, name in ((mixer, "mixture"), (adding, "added"), (block, "output")):
                hooks.append(module.register_forward_hook(lambda _, __, out, name=name: found[name].append(last(out))))
            if self.type.startswith(("qwen3_5", "qwen3_next")) and hasattr(block, "self_attn"):
                hooks.append(
                    block.self_attn.q_proj.register_forward_hook(lambda *call: found["query"].append(last(call[2])))
                )
        with torch.no_grad(), Mixing(len(ids)) as mixing:
            self.network(torch.tensor([ids]))
        for hook in hooks:
            hook.remove()
        return {name: np.array(rows) for name, rows in found.items()}, mixing.found

    def account(self, ids, gold, substitute):
        """`by_key` is `[layer, head, key]`."""
        states, mixing = self.states(ids)
        divisor = getattr(self.config, "logits_scaling", 1)
        towards = numbers(self.head.weight[gold] - self.head.weight[substitute]) / divisor
        final = self.held(self.norm, states["output"][-1])
        factor = getattr(self.config, "residual_multiplier", 1)
        scalars = [float(getattr(block, "layer_scalar", 1)) for block in self.blocks]
        bias = 0 if getattr(self.norm, "bias", None) is None else numbers(self.norm.bias) @ towards
        if self.head.bias is not None:
            bias += float(self.head.bias.detach()[gold] - self.head.bias.detach()[substitute])
        ffn, by_key, recurrent = [], [], []
        mixing, queries = iter(mixing), iter(states["query"])
        mids = states["input"] + factor * states["added"] * np.not_equal(self.kinds, "ffn")[:, None]
        for layer, (block, mixer) in enumerate(zip(self.blocks, self.mixers, strict=True)):
            later = np.prod(scalars[layer:])
            ffn.append(final(states["output"][layer] / scalars[layer] - mids[layer]) @ towards * later)
            kind = self.kinds[layer]
            recurrent.append(final(states["added"][layer]) @ towards if kind == "recurrent" else np.nan)
            if self.type == "nemotron_h" and kind != "ffn":
                ffn[-1] = np.nan
            if kind != "attention":
                by_key.append(np.full((self.config.num_attention_heads, len(ids)), np.nan))
                continue
            probabilities, values = next(mixing)
            if self.type.startswith(("qwen3_5", "qwen3_next")):  # a gate on each head's output follows its query
                values = values * expit(next(queries).reshape(len(values), 2, -1)[:, 1:])
            weight = numbers(mixer.weight) if self.type == "gpt2" else numbers(mixer.weight).T
            written = np.einsum(
                "hk,hkv,hvd->hkd", probabilities, values, weight.reshape(len(values), values.shape[-1], -1)
            )
            own_bias = np.zeros_like(towards) if mixer.bias is None else numbers(mixer.bias)
            if self.type in NORMS_ITS_ATTENTION:
                after = self.held(norm_after_attention(block), states["mixture"][layer])
                written, own_bias = after(written), after(own_bias)
            by_key.append(final(written) @ towards * factor * later)
            bias += final(own_bias) @ towards * factor * later
        found = {
            "logit_difference": self.difference(ids, gold, substitute),
            "embedding": final(states["input"][0]) @ towards * np.prod(scalars),
            "bias": bias,
            "ffn": np.array(ffn),
            "heads": np.sum(by_key, -1),
        }
        if "recurrent" in self.kinds:
            found["recurrent"] = np.array(recurrent)
        for side, residuals in (("pre", mids), ("post", states["output"])):
            lens = np.log(self.lens(residuals))
            found[f"lens_{side}_ffn"] = lens[:, gold] - lens[:, substitute]
            found[f"gold_rank_{side}_ffn"] = 1 + (lens > lens[:, [gold]]).sum(1)
            found[f"substitute_rank_{side}_ffn"] = 1 + (lens > lens[:, [substitute]]).sum(1)
        return found | {"gold_logprob": lens[-1, gold], "substitute_logprob": lens[-1, substitute]}, np.array(by_key)

    def check_account(self, row, tolerance=2e-4):
        """Returns each head's term by key, for a check of the sources."""
        decision = list(map(int, row["prompt_ids"])), row["gold_id"], row["substitute_id"]
        expected, by_key = self.account(*decision)
        for name, values in expected.items():
            ties = 1 if "rank" in name else tolerance  # rounding may swap two tokens of almost one logit
            np.testing.assert_allclose(dense(row[name]), values, rtol=0, atol=ties, err_msg=name)
        real = [self.difference(*decision, {tuple(head): 0}) for head in row["silenced_heads"]]
        np.testing.assert_allclose(
            row["silenced_effects"], np.subtract(real, expected["logit_difference"]), atol=tolerance
        )
        return by_key

    def check_effects(self, row, step=0.001):
        """Against central differences."""
        decision = list(map(int, row["prompt_ids"])), row["gold_id"], row["substitute_id"]
        found = dense(row["head_effects"])
        for head in np.ndindex(found.shape):
            if self.kinds[head[0]] != "attention":
                assert np.isnan(found[head])
                continue
            less, more = (self.difference(*decision, {head: 1 + sign * step}) for sign in (-1, 1))
            np.testing.assert_allclose(found[head], (less - more) / (2 * step), rtol=2e-3, atol=5e-3, err_msg=str(head))


def dense(cell):
    return np.array([dense(item) for item in cell]) if isinstance(cell, np.ndarray | list) else np.array(cell)
