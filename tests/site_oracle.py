"""Sites read and changed with torch's plain hooks, in float64 and over whole sequences. No interp code."""

from contextlib import ExitStack

import torch

from tests.oracle import NORMS_ITS_ATTENTION, Oracle, child, norm_after_attention, token_mixer

HAS_NO_NEURONS = ("mixtral", "qwen2_moe", "qwen3_moe", "gpt_oss", "llama4_text", "deepseek_v3", "qwen3_next")


class SiteOracle:
    """A site is a part, a layer and an index. A change is a site, its positions, and a function of its values there."""

    def __init__(self, network):
        oracle = Oracle(network)
        self.network, self._type, self._config = oracle.network, oracle.type, oracle.config
        self._blocks = child(oracle.body, "layers", "h", "blocks")

    def run(self, ids, sites=(), changes=(), grad=False):
        """The log-probabilities after every position, and each site's values at every position."""
        values = {}

        def change(positions, function):
            def changed(now):
                own = [position for position in positions if position < len(now)]
                new = now.clone()
                new[own] = function(now[own])
                return new

            return changed

        def keep(site):
            def kept(now):
                values[site] = now.detach().clone()
                return now

            return kept

        with ExitStack() as hooks, torch.set_grad_enabled(grad):
            for site, positions, function in changes:
                self._hook(hooks, *site, change(positions, function))
            for site in sites:
                self._hook(hooks, *site, keep(site))
            return self.network(torch.tensor([list(map(int, ids))])).logits[0].log_softmax(-1), values

    def logprobs(self, prompt_ids, target_ids, changes=(), grad=False):
        after, _ = self.run([*prompt_ids, *target_ids], (), changes, grad)
        return after[len(prompt_ids) - 1 :][range(len(target_ids)), list(map(int, target_ids))]

    def generate(self, prompt_ids, count, changes):
        ids = list(prompt_ids)
        for _ in range(count):
            ids.append(int(self.run(ids, (), changes)[0][-1].argmax()))
        return ids[len(prompt_ids) :]

    def _hook(self, hooks, part, layer, index, function):
        block = self._blocks[layer]
        attention = token_mixer(block)
        ffn = child(block, "mlp", "ffn", "feed_forward", "mixer")
        if part in ("head", "neuron"):
            names = ("o_proj", "c_proj", "dense", "out_proj", "down_proj", "dense_4h_to_h", "fc2", "fc_out", "w2")
            count = self._config.num_attention_heads if part == "head" else -1

            def entering(_module, inputs):
                each = inputs[0].clone().unflatten(-1, (count, -1 if part == "head" else 1))
                each[0, :, index] = function(each[0, :, index].clone())
                return each.flatten(-2)

            hooks.enter_context(child(attention if part == "head" else ffn, *names).register_forward_pre_hook(entering))
            return
        if self._type in NORMS_ITS_ATTENTION:
            attention, ffn = (
                norm_after_attention(block),
                child(block, "post_mlp_layernorm", "post_feedforward_layernorm"),
            )
        module = {"residual": block, "attention": attention, "ffn": ffn.down_proj if self._type == "mpt" else ffn}[part]
        factor = 1 if part == "residual" else getattr(self._config, "residual_multiplier", 1)

        def leaving(_module, _inputs, output):
            states = output[0] if isinstance(output, tuple) else output
            states = function(states.flatten(0, -2) * factor).view_as(states) / factor
            return (states, *output[1:]) if isinstance(output, tuple) else states

        hooks.enter_context(module.register_forward_hook(leaving))


def sites_of(network, layer):
    """One site of each part that a single module gives. Gemma 4's FFN may have two terms, and is tested apart."""
    config = network.config.get_text_config()
    sites = [("residual", layer, None), ("attention", layer, None), ("head", layer, 2)]
    if not getattr(config, "hidden_size_per_layer_input", 0):
        sites.append(("ffn", layer, None))
    return sites if config.model_type in HAS_NO_NEURONS else [*sites, ("neuron", layer, 7)]


def positions_of(spans):
    return [position for start, end in spans for position in range(start, end)]
