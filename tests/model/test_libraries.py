"""What transformers and its kernels may have done to a model before interp gets it."""

from types import MethodType, SimpleNamespace

import pytest
import torch
from transformers.integrations import moe
from transformers.models.llama import modeling_llama

import interp
from tests import tiny
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")
FEW = {"limit": 1, "top_k": 2, "tokenizer": tiny.tokenizer(), "progress": False}
WITH_GRADIENTS = {
    "account": lambda network: interp.account("demo", network, target="gold", **FEW),
    "estimate": lambda network: interp.patch("demo", network, over="heads", estimate=True, **FEW),
}


@pytest.mark.parametrize("job", WITH_GRADIENTS)
def test_experts_that_pass_no_gradient_are_refused_but_can_be_probed(job):
    network = tiny.network(**tiny.SHAPES["gpt_oss, sinks"])
    oracle = Oracle(network)
    experts = network.model.layers[1].mlp.experts
    # As the Triton kernels of MXFP4 do, it writes into a tensor that autograd knows nothing of.
    experts.__class__ = type("Mxfp4Experts", (type(experts),), {"forward": torch.no_grad()(type(experts).forward)})
    with pytest.raises(interp.InterpError, match=r"No gradient passes through model\.layers\.1\.mlp\.experts"):
        WITH_GRADIENTS[job](network)
    oracle.check(interp.probe("demo", network, **FEW).probes)


def test_a_function_that_passes_no_gradient_is_refused_too(monkeypatch):
    monkeypatch.setattr(modeling_llama, "apply_rotary_pos_emb", torch.no_grad()(modeling_llama.apply_rotary_pos_emb))
    with pytest.raises(interp.InterpError, match=r"No gradient passes through .*self_attn\.k_proj"):
        WITH_GRADIENTS["account"](tiny.network())


class FastNorm(torch.nn.Module):
    def forward(self, states):
        return torch.nn.functional.rms_norm(states, states.shape[-1:], self.weight, self.variance_epsilon)


def test_a_kernel_of_the_hub_is_no_hook_of_the_users():
    network = tiny.network()
    oracle = Oracle(network)
    norm = network.model.layers[0].input_layernorm
    norm.forward = MethodType(FastNorm.forward, norm)
    norm._kernel_repo = SimpleNamespace(layer_name="FastNorm")
    model = interp.load_model(network, tiny.tokenizer())
    assert (model.describe()["hooks"], model.backend.allows_shortcuts(1000)) == ([], True)
    oracle.check(interp.probe("demo", network, **FEW).probes)
    norm.forward = lambda states: 2 * FastNorm.forward(norm, states)
    assert not model.backend.allows_shortcuts(1000)


def test_a_prompt_never_gets_a_copy_of_an_expert_for_each_token(monkeypatch):
    network = tiny.network(**tiny.SHAPES["mixtral"])
    oracle = Oracle(network)
    network.set_experts_implementation("batched_mm")
    monkeypatch.setattr(moe, "_batched_linear", lambda *_, **__: pytest.fail("the experts were copied"))
    oracle.check(interp.evaluate("demo", network, probes=True, max_new_tokens=2, **FEW).probes)
    assert network.config._experts_implementation == "batched_mm"
