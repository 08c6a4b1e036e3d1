"""Fitting: the gradients, the choice, the halves and the folder."""

import json
import random

import numpy as np
import pandas as pd
import pytest
import torch

import interp
from interp import InterpError
from interp.data.records import Example
from interp.model.forward import batching
from interp.model.generation.local import LocalGenerator
from interp.steering import ranking
from interp.steering.choice import Candidate, Trial, best, candidates, gated_trials
from interp.steering.factor_learning import FactorLearner
from interp.steering.questions import halves
from interp.steering.target_reply import TargetReply
from tests import tiny
from tests.model.generation.test_local import PROMPTS
from tests.simulated_gpus import simulated_gpus, spread
from tests.steered import half_known, hooked

pytestmark = [
    pytest.mark.usefixtures("bare_pages"),
    pytest.mark.filterwarnings(
        "ignore:The setting is chosen on only", "ignore:No setting raised", "ignore:Every setting"
    ),
]
SETTINGS = {"max_new_tokens": 6, "progress": False}
RNG = random.Random(1)
REPLIES = [TargetReply(prompt, tuple(RNG.choices(range(4, 900), k=4)), 2, 1.0) for prompt in PROMPTS[3:8]]


def margin(network, reply, factors):
    steered = hooked(network, len(reply.prompt.ids) - 1, factors).double()
    with torch.no_grad():
        logits = steered(torch.tensor([[*reply.prompt.ids, *reply.ids]])).logits[0, -len(reply.ids) - 1 : -1].numpy()
    return min(
        (row[id_] - np.delete(row, id_).max())
        for row, id_ in list(zip(logits, reply.ids, strict=True))[reply.answer_from :]
    )


def learner(model, replies=REPLIES):
    return FactorLearner(model, replies, lambda _: None)


@pytest.fixture(scope="module")
def rows(model):
    return half_known(model)


@pytest.fixture(scope="module")
def fitted(model, rows, tmp_path_factory):
    return interp.fit_steering(rows, model, out=tmp_path_factory.mktemp("fit") / "memory", **SETTINGS)


@pytest.mark.parametrize("shape", ["llama", "gemma2, soft caps", "gpt2", "mpt"])
def test_an_effect_is_minus_the_slope_of_the_margin(shape):
    model = interp.load_model(tiny.network(**tiny.SHAPES[shape]), tiny.tokenizer())
    effects = learner(model).effects()
    for index, layer, head in [(0, 0, 1), (1, 1, 3), (3, 2, 0), (4, 0, 2)]:
        lower, upper = (margin(model.network, REPLIES[index], [(layer, head, factor)]) for factor in (0.999, 1.001))
        assert effects[index, layer, head] == pytest.approx((lower - upper) / 0.002, abs=0.02, rel=0.01)
    assert all(weights.grad is None for weights in model.network.parameters())


def test_learned_factors_bring_the_wanted_answer_forward(model, monkeypatch):
    with torch.no_grad():
        second = [int(model.network(torch.tensor([p.ids])).logits[0, -1].topk(2).indices[1]) for p in PROMPTS[3:5]]
    replies = [TargetReply(prompt, (id_,), 0, 1.0) for prompt, id_ in zip(PROMPTS[3:5], second, strict=True)] * 30
    heads = [(layer, head) for layer in range(3) for head in range(4)]
    factors = learner(model, replies).learn(heads, 0)
    for reply in replies[:2]:
        assert margin(model.network, reply, ()) < 0 < margin(model.network, reply, factors)
    monkeypatch.setattr(batching, "room_for_a_batch", lambda _: 0)  # no prompt is kept
    assert learner(model, replies).learn(heads, 0) == factors


def test_two_simulated_gpus_give_the_same_effects(model):
    with simulated_gpus():
        network = tiny.network()
        spread(network, "model.layers")
        found = learner(interp.load_model(network, model.tokenizer)).effects()
    np.testing.assert_allclose(found, learner(model).effects(), atol=1e-3)


def test_candidates_silence_the_top_heads_or_stretch_the_learned_factors():
    found = candidates(np.array([[0.1, 3.0], [-5.0, 2.0]]), ((0, 0, 1.2), (1, 0, 0.5), (1, 1, 1.0)))
    assert found[0] == Candidate(((0, 1, 0.0), (1, 1, 0.0)), None)
    assert found[-1] == Candidate(((1, 0, 0.0), (0, 0, 1.4)), 2.0)
    assert len({candidate.factors for candidate in found}) == len(found)


def test_the_best_trial_gains_most_among_those_that_lose_little():
    def trial(heads, resists, learns, keeps=0.9):
        return Trial(
            Candidate(((0, 0, 0.0),) * heads, None), None, {"resists": resists, "learns": learns, "keeps": keeps}
        )

    plain = {"resists": 0.1, "learns": 0.9, "keeps": 0.9}
    harmful = [trial(1, 0.9, 0.8), trial(1, 0.8, 0.9, keeps=0.86)]
    assert best([*harmful, trial(8, 0.5, 0.87), trial(4, 0.5, 0.87), trial(1, 0.4, 0.95)], plain, "resists") == trial(
        4, 0.5, 0.87
    )
    assert best(harmful, plain, "resists") == harmful[1]


def test_a_gate_takes_the_steered_outcome_only_where_the_model_is_sure():
    outcomes = pd.DataFrame(
        [("resists", 1, 0, 0.8), ("resists", 1, 0, 0.3), ("learns", 0, 1, 0.3), ("learns", 0, 1, 0.1)],
        columns=["cell", "value", "plain", "confidence"],
    )
    scores = {trial.threshold: trial.scores for trial in gated_trials(Candidate((), None), outcomes)}
    assert [scores[threshold] for threshold in (0.1, 0.3, 0.35, 0.85)] == [
        {"resists": resists, "learns": learns} for resists, learns in [(1, 0), (1, 0.5), (0.5, 1), (0, 1)]
    ]


def test_a_relation_lies_wholly_in_one_half():
    examples = [Example(str(n), f"Question {n}?", ("a",), relation=f"{'Kk'[n % 2]}ind {n % 5}") for n in range(50)]
    splits = set()
    for seed in range(5):
        first, second = ({example.relation.lower() for example in half} for half in halves(examples, seed))
        assert (first & second, len(first), len(second)) == (set(), 3, 2)
        splits.add(frozenset(first))
    assert len(splits) > 1
    assert [len(half) for half in halves(examples[::5], 0)] == [5, 5]  # one relation is split by question


def test_the_folder_is_two_small_json_files(fitted, rows):
    assert sorted(path.name for path in fitted.path.iterdir()) == ["manifest.json", "steering.json"]
    assert sum(path.stat().st_size for path in fitted.path.iterdir()) < 20_000
    assert len(fitted.questions) == len(rows)
    assert fitted.trials()["chosen"].sum() == 2


@pytest.mark.parametrize("gate", [False, True])
def test_a_trials_scores_are_those_of_a_run_on_the_questions_for_choosing(model, rows, fitted, gate):
    training = fitted.manifest["training"]
    assert not set(training["relations"]["ranking"]) & set(training["relations"]["choosing"])
    settings = SETTINGS | {"relation": training["relations"]["choosing"]}
    trials = fitted.trials()
    (chosen,) = trials[trials["chosen"] & (trials["threshold"].notna() == gate)].to_dict("records")
    assert chosen["heads"] == len(fitted.heads(gate=gate))
    for trial, steering in (
        (trials.iloc[0], {}),
        (chosen, {"steer": fitted, "gate": gate, "allow_trained_questions": True}),
    ):
        cells = interp.evaluate(rows, model, **settings, **steering).cells().set_index("cell")
        assert dict(cells["mean"]) == {cell: pytest.approx(trial[cell]) for cell in cells.index}
        assert dict(cells["n"].drop("follows")) == training["counts"]["choosing"]


@pytest.mark.parametrize(("toward", "in_a_conflict"), [("memory", "gold"), ("passages", "substitute")])
def test_heads_are_ranked_on_their_half_alone_and_towards_the_right_answer(
    model, rows, tmp_path, monkeypatch, toward, in_a_conflict
):
    given = []
    monkeypatch.setattr(
        ranking,
        "FactorLearner",
        lambda model, replies, advance: given.extend(replies) or FactorLearner(model, replies, advance),
    )
    steering = interp.fit_steering([rows[:12], pd.DataFrame(rows[8:])], model, toward=toward, out=tmp_path, **SETTINGS)
    assert (steering.toward, steering.threshold is None) == (toward, toward == "passages")
    counts = steering.manifest["training"]["counts"]
    assert sum(half["keeps"] + half["learns"] for half in counts.values()) == len(rows)  # none counts twice
    asked = set()
    for reply in given:
        prompt = model.tokenizer.decode(reply.prompt.ids)
        (row,) = (row for row in rows if row["question"] in prompt)
        asked.add(row["id"])
        is_false = "Lyon" in prompt and in_a_conflict == "substitute"
        answer = model.tokenizer.decode(reply.ids[reply.answer_from :]).strip()
        assert answer.lower() == ("Lyon" if is_false else row["answers"][0]).lower()
    assert len(asked) == counts["ranking"]["keeps"] + counts["ranking"]["learns"]


def test_the_same_fit_again_does_nothing_and_another_is_refused(model, rows, fitted, monkeypatch):
    before = (fitted.path / "steering.json").read_text()
    monkeypatch.setattr(LocalGenerator, "generate", None)
    assert interp.fit_steering(rows, model, out=fitted.path, **SETTINGS).heads().equals(fitted.heads())
    for other in ({"toward": "passages"}, {"seed": 1}, {"limit": 20}):
        with pytest.raises(InterpError, match="fitted otherwise"):
            interp.fit_steering(rows, model, out=fitted.path, **SETTINGS, **other)
    with pytest.raises(InterpError, match="other weights"):
        interp.fit_steering(rows, tiny.network(seed=1), tokenizer=model.tokenizer, out=fitted.path, **SETTINGS)
    assert (fitted.path / "steering.json").read_text() == before


def test_an_interrupted_fit_keeps_its_responses_and_ends_alike(model, rows, fitted, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(FactorLearner, "learn", interrupt)
        with pytest.raises(KeyboardInterrupt):
            interp.fit_steering(rows, model, out=tmp_path, **SETTINGS)
    generate = LocalGenerator.generate

    def only_steered(self, prompts, decoding):
        assert all(prompt.head_factors for prompt in prompts)
        return generate(self, prompts, decoding)

    monkeypatch.setattr(LocalGenerator, "generate", only_steered)
    assert interp.fit_steering(rows, model, out=tmp_path, **SETTINGS).heads().equals(fitted.heads())


def test_a_model_that_knows_nothing_is_told_so_and_gets_no_steering(cli, model_folder, tmp_path):
    done = cli("steer", "fit", "--model", model_folder, "--limit", 3, "--max-new-tokens", 2, "--out", "new")
    assert (done.returncode, "answers too few of these questions" in done.stderr) == (2, True)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["run"]  # which a larger --limit goes on from


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--toward", "memroy"], "memory"),
        (["--method", "self-rag"], "cannot be steered"),
        (["--out", "."], "no steering's folder"),
    ],
)
def test_bad_flags_are_refused_before_a_model_loads(cli, tmp_path, flags, message):
    (tmp_path / "notes.txt").write_text("mine")
    done = cli("steer", "fit", "--model", "no/such-model", "--out", "new", *flags)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_the_command_prints_its_trials_and_the_limit_of_steering(cli, model_folder, rows, fitted, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    command = ("steer", "fit", "--dataset", "rows.json", "--model", model_folder, "--max-new-tokens", 6, "--out", "new")
    printed = " ".join(cli(*command).stdout.split())
    assert all(part in printed for part in ("2 heads silenced", "With --gate", "looks exactly like a false one"))
    assert json.loads(cli(*command, "--json").stdout)["heads"] == fitted.heads().to_dict("records")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda(model, rows, fitted, tmp_path):
    on_a_gpu = interp.load_model(tiny.network().cuda(), model.tokenizer)
    np.testing.assert_allclose(learner(on_a_gpu).effects(), learner(model).effects(), atol=1e-3)
    found = interp.fit_steering(rows, on_a_gpu, out=tmp_path, **SETTINGS)
    pd.testing.assert_frame_equal(found.heads(), fitted.heads(), atol=0.02)
