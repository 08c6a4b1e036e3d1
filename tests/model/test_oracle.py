"""Stored values against an independent float64 computation."""

import pytest
import torch

import interp
from interp.model import lens
from interp.model.families import FAMILIES
from interp.model.forward import tree_attention
from tests import tiny
from tests.oracle import Oracle


def probed(network, tokenizer=None, **settings):
    settings = {"limit": 3, "target": "gold,substitute", "progress": False} | settings
    return interp.probe("demo", network, tokenizer=tokenizer, **settings)


@pytest.mark.parametrize("shape", tiny.SHAPES)
def test_tiny_models(shape):
    network = tiny.network(**tiny.SHAPES[shape])
    Oracle(network).check(probed(network, tiny.tokenizer(), limit=2).probes)


def test_every_family_has_a_shape():
    shapes = [*tiny.SHAPES.values(), *tiny.HYBRIDS.values(), *tiny.WITH_VISION.values()]
    assert {shape.get("family", "llama") for shape in shapes} == set(FAMILIES)


def test_chunks_of_any_size(model, monkeypatch):
    monkeypatch.setattr(tree_attention, "_MOST_PROBABILITIES", 1500)
    monkeypatch.setitem(tree_attention._QUERIES_UNDER_A_MASK, "cpu", 7)
    monkeypatch.setattr(lens, "_LOGITS_AT_A_TIME", 5 * 900)
    monkeypatch.setattr(lens, "_LOGITS_IN_CPU_CACHE", 2 * 900)
    Oracle(model.network).check(probed(model).probes)


def test_closed_book_and_noise(model):
    Oracle(model.network).check(probed(model, condition="closed-book,random-2-mid", limit=1).probes)


def test_margin(model, run):
    probes = run.probes.set_index(["example_id", "condition", "target"]).sort_index()
    oracle = Oracle(model.network)
    for (example, condition), rows in list(probes.groupby(level=[0, 1]))[:5]:
        gold, substitute = (oracle(row.prompt_ids, row.target_ids, [])["logprobs"].sum() for row in rows.itertuples())
        assert rows["margin"].tolist() == pytest.approx([gold - substitute] * 2, abs=1e-4), (example, condition)


@pytest.mark.slow
def test_real_weights():
    model = interp.load_model(tiny.SMOLLM, device="cpu")
    assert model.dtype == "float32"
    assert len(model.revision) == 40
    Oracle(model.network).check(probed(model, limit=2).probes)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda(model_folder):
    model = interp.load_model(model_folder, device="cuda", dtype="float32")
    Oracle(model.network).check(probed(model).probes)
