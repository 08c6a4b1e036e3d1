import numpy as np
import pytest
import torch

import interp
from interp.data.prompts.tokens import Prompt
from interp.model.forward import batching, trees
from interp.probes.map_design import Cell
from interp.probes.patcher import Patcher
from tests import tiny
from tests.oracle import NORMS_ITS_ATTENTION, Oracle, child, norm_after_attention, token_mixer

CLEAN, TARGETS = Prompt(tuple(range(10, 100))), [(5, 6, 7), (8,)]
LONGER, AS_LONG = (Prompt((*range(10, 40), *range(300, 300 + count), *range(45, 100))) for count in (9, 5))


def each_site(model):
    patches = [[Cell(component, layer)] for component in ("ffn", "attention", "residual") for layer in range(3)]
    return Patcher(model).patch(CLEAN, LONGER, TARGETS, patches)


def patched_logprob(oracle, edited, target, component=None, layer=0):
    """In float64, over whole sequences. What an FFN adds is found by subtraction, so its module is never named."""
    block = child(oracle.body, "layers", "h", "blocks")[layer]
    attention = token_mixer(block)
    attention = norm_after_attention(block) if oracle.type in NORMS_ITS_ATTENTION else attention
    at, seen = slice(-len(target) - 1, -1), []

    def states(output):
        return (output[0] if isinstance(output, tuple) else output)[0, at]

    def attended(_module, _inputs, output):
        seen.append({"attention": states(output).clone()})
        if len(seen) == 2 and component == "attention":
            states(output).copy_(seen[0]["attention"])

    def left(_module, inputs, output):
        before_ffn = states(inputs) + getattr(oracle.config, "residual_multiplier", 1) * seen[-1]["attention"]
        before_ffn = before_ffn * getattr(block, "layer_scalar", 1)
        seen[-1] |= {"residual": states(output).clone(), "ffn": states(output) - before_ffn}
        if len(seen) == 2 and component in ("ffn", "residual"):
            states(output).add_(seen[0][component] - seen[1][component])

    with torch.no_grad(), attention.register_forward_hook(attended), block.register_forward_hook(left):
        logits = [oracle.network(torch.tensor([[*prompt.ids, *target]])).logits for prompt in (CLEAN, edited)]
    return logits[1][0, at].log_softmax(-1)[range(len(target)), list(target)].sum().item()


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_each_patch_agrees_with_the_oracle(shape, monkeypatch):
    monkeypatch.setattr(trees, "_ROWS_IN_A_TREE", 10)
    monkeypatch.setitem(batching._TOKENS_IN_A_PASS, "cpu", 15)  # so that a pass ends between two targets of one patch
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    found, oracle = each_site(model), Oracle(model.network)
    expected = [
        [[patched_logprob(oracle, LONGER, target, component, layer) for target in TARGETS] for layer in range(3)]
        for component in ("ffn", "attention", "residual")
    ]
    np.testing.assert_allclose(found.patched.reshape(3, 3, 2), expected, atol=5e-4)
    np.testing.assert_allclose(found.source, [patched_logprob(oracle, CLEAN, target) for target in TARGETS], atol=5e-4)
    np.testing.assert_allclose(
        found.destination, [patched_logprob(oracle, LONGER, target) for target in TARGETS], atol=5e-4
    )


@pytest.mark.parametrize("shape", ["llama", "gemma2, soft caps", "gpt2", "falcon, as 7b", "mpt"])
def test_patching_everything_restores_the_clean_log_probabilities(shape):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    everything = [Cell(component, layer) for component in ("ffn", "attention") for layer in range(3)]
    edited = AS_LONG if shape == "gpt2" else LONGER  # its position embeddings are no layer's output
    patched = Patcher(model).patch(CLEAN, edited, TARGETS, [[], everything, [Cell("residual", 2)]])
    clean, found = patched.source, patched.patched
    assert np.abs(found[0] - clean).min() > 0.01
    np.testing.assert_allclose(found[1:], [clean, clean], atol=1e-4)


def test_a_users_hook_sees_whole_passes_and_applies(model):
    with model.scale_ffn(1, 0.5):
        expected = each_site(model)
    lengths = set()
    with model.network.model.layers[1].mlp.register_forward_hook(
        lambda *call: lengths.add(call[2].shape[1]) or call[2] / 2
    ):
        np.testing.assert_allclose(each_site(model).patched, expected.patched, atol=1e-4)
    assert lengths == {91, 93, 95, 97}
