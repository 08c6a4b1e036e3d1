"""The scores computed the slow, plain way: float64, eager attention, every position, SciPy. No interp code."""

import copy

import numpy as np
import torch
from scipy.spatial.distance import jensenshannon
from scipy.special import entr, log_softmax, softmax

NORMS_ITS_ATTENTION = ("gemma2", "gemma3", "gemma3_text", "gemma4", "gemma4_text", "olmo2", "olmo3", "glm4")
NORMS_ADD_ONE = ("gemma", "gemma2", "gemma3", "gemma3_text", "qwen3_5", "qwen3_5_text", "qwen3_next")
FINAL_NORMS = ("norm", "ln_f", "norm_f", "final_layer_norm", "final_layernorm", "embedding_norm")


def child(module, *names):
    return next(getattr(module, name) for name in names if hasattr(module, name))


def kind_of(module):
    name = type(module).__name__
    return "attention" if name.endswith("Attention") else "ffn" if name.endswith(("MLP", "MoE")) else "recurrent"


def token_mixer(block):
    """A block's attention, or what a hybrid has in its place. In Nemotron-H that may even be an FFN."""
    return child(block, "self_attn", "attn", "attention", "self_attention", "linear_attn", "conv", "mixer")


def norm_after_attention(block):
    return child(block, "post_self_attn_layernorm", "post_attention_layernorm")


def normed(norm, states, whole=None, adds_one=False):
    """Without its bias, and with the scale that the norm has for `whole`."""

    def centred(values):
        return values - values.mean(-1, keepdims=True) if type(norm).__name__.endswith("LayerNorm") else values

    is_olmo = type(norm).__name__ == "OlmoLayerNorm"  # it has no weights
    epsilon = 1e-5 if is_olmo else child(norm, "variance_epsilon", "eps")
    scale = np.sqrt((centred(states if whole is None else whole) ** 2).mean(-1, keepdims=True) + epsilon)
    return centred(states) / scale * (1 if is_olmo else norm.weight.detach().numpy() + adds_one)


class Oracle:
    def __init__(self, network, in_place=False):
        self.network = (network if in_place else copy.deepcopy(network)).double().cpu()
        self.type, self.config = network.config.model_type, self.network.config.get_text_config()
        self.config._attn_implementation = self.config._experts_implementation = "eager"
        self.body = body_of(self.network)

    def lens(self, states):
        norm = child(self.body, *FINAL_NORMS)
        bias = getattr(norm, "bias", None)
        scaled = normed(norm, states, adds_one=self.type in NORMS_ADD_ONE)
        scaled = scaled if bias is None else scaled + bias.detach().numpy()
        head = self.network.get_output_embeddings()
        logits = scaled @ head.weight.detach().numpy().T + (0 if head.bias is None else head.bias.detach().numpy())
        logits = logits / getattr(self.config, "logits_scaling", 1)
        cap = None if self.type == "gemma3" else getattr(self.config, "final_logit_softcapping", None)
        return softmax(cap * np.tanh(logits / cap) if cap else logits, axis=-1)

    def __call__(self, prompt_ids, target_ids, spans):
        """`mid` is a block's input plus what its attention adds, which holds for parallel blocks too."""
        inputs, attended, outputs, hooks = [], [], [], []

        def into(found):
            return lambda _, __, out: found.append((out[0] if isinstance(out, tuple) else out)[0].numpy().copy())

        blocks = child(self.body, "layers", "h", "blocks")
        kinds = [kind_of(token_mixer(block)) for block in blocks]
        for block in blocks:
            adding = norm_after_attention(block) if self.type in NORMS_ITS_ATTENTION else token_mixer(block)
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
        attentions = np.stack([layer[0][:, at].numpy() for layer in result.attentions])
        rows = np.full((len(blocks), *attentions.shape[1:]), np.nan)
        rows[[kind == "attention" for kind in kinds]] = attentions
        factor = getattr(self.config, "residual_multiplier", 1)
        mids = [
            state[at] + (kind != "ffn") * factor * added[at]
            for state, added, kind in zip(inputs, attended, kinds, strict=True)
        ]
        has_ffn = np.array([self.type != "nemotron_h" or kind == "ffn" for kind in kinds])
        lensed = self.lens(np.concatenate([*mids, *(state[at] for state in outputs)]))
        before, after = lensed.reshape(2, len(outputs), len(at), -1)
        pks = np.full(before.shape[:2], np.nan)
        pks[has_ffn] = jensenshannon(before[has_ffn], after[has_ffn], axis=-1) ** 2
        return {
            "logprobs": log_softmax(result.logits[0, at].numpy(), axis=-1)[np.arange(len(at)), list(target_ids)],
            "pks": pks,
            "attention": np.array([[layer[..., a:b].sum(-1).mean() for a, b in spans] for layer in rows]),
            "attention_entropy": entr(rows).sum(-1).mean((1, 2)),
        }

    def check(self, probes, tolerance=1e-4):
        assert len(probes)
        for row in probes.to_dict("records"):
            for name, expected in self(row["prompt_ids"], row["target_ids"], row["passage_spans"]).items():
                found = np.array([np.asarray(item) for item in row[name]])
                np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)


def body_of(network):
    """The text model without its output head."""
    body = getattr(network.base_model, "language_model", network.base_model)
    return getattr(body, "model", body)  # Llama 4 nests it once more
