"""`--temperature`, `--top-p` and `--samples`."""

from collections import Counter
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import interp
from interp import InterpError
from interp.data.prompts.tokens import Prompt
from interp.model.generation import Decoding
from interp.model.generation.local import LocalGenerator
from tests import tiny
from tests.stub_server import serving

FEW = {"limit": 3, "top_k": 1, "max_new_tokens": 4, "temperature": 1.5, "condition": "clean", "progress": False}


def texts(run):
    return run.answers().set_index(["example_id", "sample"])["response"].to_dict()


@pytest.mark.parametrize(("temperature", "top_p"), [(0.6, 1), (1.3, 0.3)])
def test_tokens_are_drawn_from_the_tempered_nucleus(model, temperature, top_p):
    prompt = Prompt(tuple(range(10, 16)))
    with torch.no_grad():
        expected = (model.network(torch.tensor([prompt.ids])).logits[0, -1].double() / temperature).softmax(-1).numpy()
    order = np.argsort(-expected)
    expected[order[np.cumsum(expected[order]) - expected[order] >= top_p]] = 0
    expected /= expected.sum()
    generator = LocalGenerator(model, None)
    decodings = (Decoding(1, (), watched=(0,), temperature=temperature, top_p=top_p, sample=n) for n in range(600))
    drawn = Counter(generator.complete([prompt], decoding)[0].ids[0] for decoding in decodings)
    assert all(expected[id_] > 0 for id_ in drawn)
    common = order[:5]
    counts = [drawn[id_] for id_ in common]
    shares = expected[common]
    assert stats.chisquare([*counts, 600 - sum(counts)], 600 * np.append(shares, 1 - shares.sum())).pvalue > 0.01


def test_a_sample_depends_on_the_seed_and_on_nothing_else(model, tmp_path, either_loop, bare_pages):
    whole = texts(interp.evaluate("demo", model, samples=3, **FEW))
    assert len(set(whole.values())) == 9
    interp.evaluate("demo", model, samples=2, out=tmp_path, **FEW | {"limit": 2})
    resumed = interp.evaluate("demo", model, samples=3, batch_size=1, out=tmp_path, **FEW)
    assert texts(resumed) == whole
    assert resumed.responses.query("stage == 'answer'")["text"].tolist() == list(whole.values())
    assert len(texts(interp.evaluate("demo", model, samples=2, out=tmp_path, **FEW))) == 6
    ids = sorted({example_id for example_id, _ in whole})
    assert not {*texts(interp.evaluate("demo", model, samples=3, seed=1, example=ids, **FEW)).values()} & {
        *whole.values()
    }
    with pytest.raises(InterpError, match=r"--temperature 1.5, not 0.7"):
        interp.evaluate("demo", model, out=tmp_path, **FEW | {"temperature": 0.7})


def test_what_the_model_knows_is_still_found_greedily(model):
    sampled, greedy = (interp.evaluate("demo", model, **FEW | {"temperature": one}).responses for one in (1.5, 0))
    assert (sampled["text"] == greedy["text"]).tolist() == (greedy["stage"] != "answer").tolist()


def test_on_a_server_each_sample_has_its_seed_and_intervals_are_over_questions(model_folder, tmp_path):
    rows = [
        {"question": f"Who has key {number}?", "answers": "Ada Finch", "substitute": "Tom Reed"}
        | {"passages": [f"Key {number} belongs to Ada Finch."]}
        for number in range(8)
    ]
    replies = cycle(["Ada Finch", "Ada Finch", "Tom Reed", "Ada Finch", "Nobody", "Tom Reed", "Ada Finch"])
    same = {"temperature": 0.7, "top_p": 0.9, "samples": 4, "condition": "counter-all", "concurrency": 1}
    with serving(lambda _: next(replies), tokenizer=tiny.tokenizer()) as server:
        run = interp.evaluate(rows, model_folder, server=server.url, out=tmp_path, progress=False, **same)
        sampled = [body for body in server.requests if body.get("temperature")]
        interp.evaluate(rows, model_folder, server=server.url, out=tmp_path, progress=False, **same)
        assert len([body for body in server.requests if body.get("temperature")]) == len(sampled)
    assert {(body["temperature"], body["top_p"], body["top_k"]) for body in sampled} == {(0.7, 0.9, -1)}
    assert len({body["seed"] for body in sampled}) == len(sampled) == 8 * 2 * 4
    answers = run.answers()
    right = answers.assign(right=answers["response"] == "Ada Finch").pivot_table("right", "example_id", "condition")
    row = run.accuracy().query("condition == 'counter-all' and measure == 'accuracy'").iloc[0]
    paired = stats.ttest_rel(right["counter-all"], right["clean"])
    interval = stats.ttest_1samp(right["counter-all"], 0).confidence_interval()
    expected = [8, right["counter-all"].mean(), *interval, *paired.confidence_interval()]
    assert row[["n", "mean", "low", "high", "change_low", "change_high"]].tolist() == pytest.approx(expected)
    assert row["adr"] == pytest.approx(100 * (1 - right["counter-all"].mean() / right["clean"].mean()))
    assert set(pd.concat([run.rates()["n"], run.cells()["n"]])) <= set(range(1, 9))
    header = dict(run.header())
    assert header["Decoder"] == "sampled at temperature 0.7, top-p 0.9"
    assert header["Samples"].startswith("4 to a prompt")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"samples": 2}, "would repeat one greedy response"),
        ({"top_p": 0.5}, "there is no --temperature"),
        ({"temperature": 1, "top_p": 0}, "--top-p must be above 0"),
        ({"temperature": -1}, "must be at least 0"),
        ({"temperature": 1, "method": "self-rag"}, "Leave out --temperature"),
    ],
)
def test_sampling_that_cannot_be_meant(keywords, message):
    with pytest.raises(InterpError, match=message):
        interp.evaluate("demo", "no/such-model", **keywords)


def test_a_study_samples_and_counts_each_sample(model_folder, tmp_path):
    settings = 'limit = 3\nmax_new_tokens = 2\ncondition = "clean"\ntemperature = 1.0\nsamples = 4'
    (tmp_path / "study.toml").write_text(f'models = ["{model_folder}"]\n[settings]\n{settings}')
    counted = interp.run_study(tmp_path / "study.toml", dry_run=True, progress=False)
    ((_, run),) = interp.run_study(tmp_path / "study.toml", out=tmp_path / "out", progress=False).runs()
    assert counted["prompts"].sum() == len(run.responses) == 3 * 4 + 3
