"""`--steer`, its gate and its control in a run, and what is refused."""

import json
from collections import Counter

import pytest
import torch

import interp
from interp import InterpError
from interp.model.applied_steering import at_random
from tests import tiny
from tests.steered import FACTORS, GATED, greedy_ids, greedy_text, steering_for

pytestmark = [pytest.mark.usefixtures("bare_pages"), pytest.mark.filterwarnings("ignore:The top 2 leave out")]
SETTINGS = {"limit": 6, "top_k": 2, "condition": "clean", "max_new_tokens": 4, "progress": False}


def least_probability(network, prompt_ids):
    prompt = [int(id_) for id_ in prompt_ids]
    written = greedy_ids(network, prompt, 4, (), ends=(1, 3))
    with torch.no_grad():
        probabilities = network(torch.tensor([prompt + written])).logits[0, len(prompt) - 1 : -1].softmax(-1)
    return min(probabilities[range(len(written)), written].tolist(), default=0)


def test_the_gate_steers_with_its_own_heads_just_where_the_model_is_sure(model, tmp_path):
    unaided = interp.evaluate("demo", model, **SETTINGS).responses.query("stage == 'closed-book'")
    sure = {row.example_id: least_probability(model.network, row.prompt_ids) for row in unaided.itertuples()}
    threshold = sum(sorted(sure.values())[2:4]) / 2
    settings = SETTINGS | {"steer": steering_for(model, tmp_path, threshold=threshold), "gate": True}
    run = interp.evaluate("demo", model, **settings)
    stored = run.responses.dropna(subset="confidence").set_index("example_id")["confidence"]
    assert dict(stored) == pytest.approx(sure, abs=1e-4)
    for row in run.responses.query("stage == 'answer'").itertuples():
        assert row.text == greedy_text(model, row.prompt_ids, 4, GATED if sure[row.example_id] > threshold else ())
    # A probe answers closed-book first, for the gate's sake.
    moved = (
        interp.probe("demo", model, **settings)
        .scores()
        .merge(interp.probe("demo", model, **SETTINGS).scores(), on="example_id")
    )
    assert set(moved.query("abs(logprob_x - logprob_y) > 1e-3")["example_id"]) == {
        id_ for id_ in sure if sure[id_] > threshold
    }


def test_random_heads_are_other_heads_of_the_same_layers_with_the_same_factors():
    draws = {at_random(FACTORS, 6, seed) for seed in range(20)}
    assert len(draws) > 10
    for drawn in draws:
        assert [(layer, factor) for layer, _, factor in drawn] == [(layer, factor) for layer, _, factor in FACTORS]
        assert len({scaled[:2] for scaled in drawn + FACTORS}) == 2 * len(FACTORS)
    crowded = at_random(((0, 0, 0.0), (0, 1, 0.5), (0, 2, 2.0)), 4, 0)
    assert crowded[0] == (0, 3, 0.0)
    assert max(Counter(head for _, head, _ in crowded).values()) == 1


def test_the_control_applies_the_heads_that_its_manifest_lists(model, tmp_path):
    run = interp.evaluate("demo", model, steer=steering_for(model, tmp_path), random_heads=0, **SETTINGS)
    heads = run.manifest["steering"]["heads"]
    assert not {(layer, head) for layer, head, _ in heads} & {scaled[:2] for scaled in FACTORS}
    for row in run.responses.query("stage == 'answer'").itertuples():
        assert row.text == greedy_text(model, row.prompt_ids, 4, heads)
    assert "4 random heads (seed 0) as a control" in dict(run.header())["Steering"]


def test_steered_and_other_rows_never_share_a_folder(model, tmp_path):
    steering = steering_for(model, tmp_path / "one")
    settings = SETTINGS | {"limit": 1, "out": tmp_path / "run"}
    interp.evaluate("demo", model, steer=steering, **settings)
    for other in [
        {},
        {"steer": steering_for(model, tmp_path / "two", GATED)},
        {"steer": steering, "gate": True},
        {"steer": steering, "random_heads": 0},
        {"steer": steering, "contrast": 1},
    ]:
        with pytest.raises(InterpError, match="results must not mix"):
            interp.evaluate("demo", model, **other, **settings)
    moved = steering.path.rename(tmp_path / "moved")
    assert len(interp.evaluate("demo", model, steer=moved, **settings | {"limit": 2}).answers()) == 2


def test_its_own_questions_are_refused_in_any_file_unless_that_is_allowed(model, tmp_path):
    steering = steering_for(model, tmp_path, questions=["what is the CAPITAL of france"])
    settings = SETTINGS | {"steer": steering, "limit": "all", "max_new_tokens": 1}
    for call in (interp.evaluate, interp.probe, interp.account):
        with pytest.raises(InterpError, match=r"steering was trained on 1 of these 80 questions, such as demo-01"):
            call("demo", model, **settings)
    assert "demo-01" not in set(interp.contexts("demo", limit="all", exclude=steering)["example_id"])
    allowed = interp.evaluate("demo", model, example="demo-01", allow_trained_questions=True, **settings)
    assert "fitted on 1 of these questions" in dict(allowed.header())["Steering"]


def test_it_is_tied_to_its_weights(model, tmp_path):
    other = interp.load_model(tiny.network(seed=1), tiny.tokenizer())
    with pytest.raises(InterpError, match="not on other weights"):
        interp.evaluate("demo", other, steer=steering_for(model, tmp_path), **SETTINGS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steer": None, "gate": True}, "Give one with --steer"),
        ({"steer": None, "random_heads": 0}, "Give one with --steer"),
        ({"server": "http://127.0.0.1:9/v1"}, "Leave out --server"),
        ({"method": "self-rag"}, "Leave out --steer"),
        ({"adapter": tiny.STORED / "adapter-1"}, "either --steer or --adapter"),
        ({"steer": "no such folder"}, "holds no steering"),
        ({"steer": tiny.STORED / "run-1"}, "of the kind 'run'"),
        ({"gate": True}, "has no gate"),
    ],
)
def test_what_cannot_go_together_is_refused(model, tmp_path, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.evaluate("demo", model, **{"steer": steering_for(model, tmp_path, toward="passages")} | settings)


@pytest.mark.parametrize("content", ["", "[]", json.dumps({"toward": "memory", "heads": [], "gated": None})])
def test_an_edited_file_is_named(model, tmp_path, content):
    steering_for(model, tmp_path)
    (tmp_path / "steering.json").write_text(content)
    with pytest.raises(InterpError, match=r"steering\.json is damaged"):
        interp.Steering(tmp_path)


@pytest.mark.parametrize("command", ["eval", "pks", "css", "attention", "account", "explain"])
def test_each_command_takes_it_with_its_model(cli, model_folder, tmp_path, command):
    steering_for(interp.load_model(model_folder), tmp_path / "steering")
    done = cli(command, "--steer", "steering", "--limit", 1, "--top-k", 5, "--max-new-tokens", 3)
    assert done.returncode == 0, done.stderr
    assert "4 heads towards memory" in " ".join(done.stdout.split())
