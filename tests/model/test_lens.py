import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import interp
from interp.model.lens import jensen_shannon, redeep
from tests import tiny

P, Q = torch.tensor([[0.99, 0.01]]).log(), torch.tensor([[0.01, 0.99]]).log()


def test_check_values():
    assert jensen_shannon(P, Q).item() == pytest.approx(0.6371, abs=1e-4)
    assert redeep(P, Q).item() == pytest.approx(1.6145 / 2 * 1e6, rel=1e-4)


@given(st.integers(0, 1000), st.sampled_from([1e-4, 1, 100, 1e4]))
def test_bounded_and_symmetric_even_where_probabilities_underflow(seed, sharpness):
    p, q = (torch.randn(2, 4, 50, generator=torch.Generator().manual_seed(seed)) * sharpness).log_softmax(-1)
    score = jensen_shannon(p, q).double()
    assert ((score >= 0) & (score <= math.log(2))).all()
    torch.testing.assert_close(score, jensen_shannon(q, p).double(), atol=1e-6, rtol=0)
    assert not jensen_shannon(p, p).any()


def test_disjoint_distributions_reach_the_bound():
    certain = torch.tensor([[1.0, 0.0, 0.0]]).log()
    assert jensen_shannon(certain, certain.roll(1)).item() == pytest.approx(math.log(2))


def test_an_ffn_that_adds_nothing_scores_zero():
    network = tiny.network()
    network.model.layers[1].mlp.register_forward_hook(lambda _, __, output: output * 0)
    table = interp.probe("demo", network, tokenizer=tiny.tokenizer(), limit=2, progress=False).pks()
    assert (table.query("layer == 1")["mean"] == 0).all()
    assert (table.query("layer != 1")["mean"] > 0.01).all()


def test_redeep_is_recorded_and_has_its_own_scale(model):
    run = interp.probe("demo", model, limit=2, divergence="redeep", progress=False)
    assert run.manifest["settings"]["divergence"] == "redeep"
    assert run.pks()["mean"].min() > 1
    assert "ReDeEP" in run.plot_pks().layout.yaxis.title.text
