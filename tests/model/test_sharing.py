"""What prompts have in common is computed once, and that changes no score."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import interp
from interp.data.prompts.tokens import Prompt
from interp.model.prober import Prober
from interp.model.requests import Request
from tests import tiny
from tests.oracle import Oracle
from tests.probing import scores_of

IDS, TARGETS = tuple(range(10, 110)), {"gold": (7, 8, 9), "substitute": (60, 61)}


def edited(at, length=100):
    return (*IDS[:at], *range(300, 300 + length - at))


def request(ids, shared=0, builds_on=()):
    return Request(Prompt(ids, ((0, 5), (5, len(ids))), shared=shared), TARGETS, tuple(TARGETS), builds_on)


@pytest.fixture
def fed(monkeypatch):
    """How many tokens each pass is given."""
    counts, embed = [], torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda m, ids: counts.append(ids.shape[1]) or embed(m, ids))
    return counts


@pytest.fixture(scope="module", params=["llama", "gemma3", "gpt2"])
def checked(request):
    network = tiny.network(**tiny.SHAPES[request.param])
    return interp.load_model(network, tiny.tokenizer()), Oracle(network)


@settings(max_examples=15)
@given(shared=st.integers(0, 30), at=st.integers(30, 100), length=st.integers(31, 140))
def test_any_point_of_departure_gives_the_oracles_values(checked, shared, at, length):
    model, oracle = checked
    job = [request(IDS, shared), request(edited(min(at, length), length), shared, (0,))]
    job.append(request((*job[1].prompt.ids, 5, 6), shared, (0, 1)))
    for index, scores in scores_of(Prober(model), job).items():
        for name, target in TARGETS.items():
            for score, expected in oracle(job[index].prompt.ids, target, job[index].prompt.passage_spans).items():
                np.testing.assert_allclose(getattr(scores[name], score), expected, atol=1e-4, rtol=0)


def test_only_what_differs_is_computed(model, fed):
    prober, job = Prober(model), [request(IDS, 20), request(edited(70), 20, (0,)), request(IDS, 20, (0,))]
    first = scores_of(prober, job)
    assert fed == [20, 80 + 4, 30 + 4]
    assert (first[0]["gold"].pks == first[2]["gold"].pks).all()
    fed.clear()
    list(prober.run([request(edited(25), 20)]))
    assert fed == [80 + 4]


def test_a_finished_request_is_run_only_for_one_that_builds_on_it(model, fed):
    job = [request(IDS), request(edited(70), 0, (0,)), request(edited(0), 0, (0,))]
    whole = scores_of(Prober(model), job)
    for wanted, passes in ((1, 2), (2, 1)):
        fed.clear()
        rest = scores_of(Prober(model), [r if i == wanted else replace(r, wanted=()) for i, r in enumerate(job)])
        assert (list(rest), len(fed)) == ([wanted], passes)
        assert (rest[wanted]["gold"].pks == whole[wanted]["gold"].pks).all()


def test_a_run_reuses_its_baseline_and_its_other_targets_prompt(model, fed):
    rows = [{**tiny.DEMO[0], "response": "It is that one."}]
    probes = interp.probe(rows, model, condition="counter-all", target="response,gold", progress=False).probes
    assert sum(fed) < 0.5 * probes["prompt_ids"].map(len).sum()
    Oracle(model.network).check(probes)


def test_a_users_hook_sees_whole_passes_and_may_count_positions():
    def edit(_module, _inputs, states):
        states[:, 150] *= 3
        states[:, -2] *= 2

    network = tiny.network()
    network.model.layers[0].register_forward_hook(edit)
    probes = interp.probe("demo", network, tokenizer=tiny.tokenizer(), limit=1, progress=False).probes
    Oracle(network).check(probes)
    with pytest.raises(AssertionError):
        Oracle(tiny.network()).check(probes)


def test_a_hook_on_the_ffns_input_is_not_taken_for_the_residual_stream():
    network = tiny.network("olmo2")
    network.model.layers[1].mlp.register_forward_pre_hook(lambda _, inputs: inputs[0].flip(-1))
    Oracle(network).check(interp.probe("demo", network, tokenizer=tiny.tokenizer(), limit=1, progress=False).probes)


def test_a_later_hook_that_the_lens_misses_is_refused():
    def sharpen(_module, _inputs, output):
        output.logits = output.logits * 2

    model = interp.load_model(tiny.network(), tiny.tokenizer())
    model.network.register_forward_hook(sharpen)
    with pytest.raises(interp.InterpError, match="lens does not reproduce"):
        interp.probe("demo", model, limit=1, progress=False)


def test_a_folder_notices_a_hook(tmp_path):
    model = interp.load_model(tiny.network(), tiny.tokenizer())
    interp.probe("demo", model, limit=1, out=tmp_path, progress=False)
    model.network.model.layers[1].mlp.register_forward_hook(lambda _, __, output: output * 0)
    with pytest.raises(interp.InterpError, match=r"other hooks or edits \(none\)"):
        interp.probe("demo", model, limit=2, out=tmp_path, progress=False)
