import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import interp
from interp import InterpError
from interp.citations.evidence.findings import Check
from interp.core.statistics.ranking import compared_aucs
from interp.data.dataset import load_responses
from interp.data.records import Example, Label
from interp.detection import fitting
from interp.detection.classifier import any_sentence
from interp.detection.folds import folds
from interp.detection.signals import SUMMARIES, Response
from interp.model.forward.packed import Packed
from interp.runs.settings import RunSettings
from tests import tiny
from tests.oracle import Oracle
from tests.probes.test_heads import head_scores

INVENTED = "Zzq xxj qqz vvk."


def rows_of(demo):
    """For each question a faithful response, and one with an invented second sentence."""
    for row in demo:
        passages, said = [passage["text"] for passage in row["ctxs"][:2]], f"It is {row['answers'][0]}."
        shared = {"question": row["question"], "passages": passages}
        yield shared | {"response": f"{said} That is all.", "label": []}
        yield shared | {"response": f" {said} {INVENTED}", "label": [{"start": len(said) + 2, "end": len(said) + 9}]}


ROWS, OTHERS = list(rows_of(tiny.DEMO[:10])), list(rows_of(tiny.DEMO[10:14]))


@pytest.fixture(scope="module")
def fitted(model_folder, tmp_path_factory):
    return interp.fit_detector(
        ROWS, model_folder, out=tmp_path_factory.mktemp("fit"), baseline_tokens=3, progress=False
    )


def test_signals_agree_with_the_oracle(fitted, model):
    oracle, same = Oracle(model.network), {"target": "response", "condition": "clean,closed-book", "progress": False}
    probes = interp.probe(ROWS[:2], model, **same).probes.set_index(["example_id", "condition"])
    for row in pd.read_parquet(fitted.detector / "run/signals").query("example_id in ('1', '2')").itertuples():
        shown, unaided = (probes.loc[row.example_id, name] for name in ("clean", "closed-book"))
        arguments = shown.prompt_ids, shown.target_ids, shown.passage_spans
        expected, (mass, ecs) = oracle(*arguments), head_scores(oracle, *arguments)
        np.testing.assert_allclose(row.logprobs, expected["logprobs"], atol=1e-4)
        np.testing.assert_allclose(
            row.logprobs_closed_book, oracle(unaided.prompt_ids, shown.target_ids, [])["logprobs"], atol=1e-4
        )
        first = row.sentence_tokens[0]
        assert model.tokenizer.decode(shown.target_ids[:first]) == f" It is {tiny.DEMO[0]['answers'][0]}."
        for stored, tokens in zip(row.attention, (mass[..., :first], mass[..., first:]), strict=True):
            np.testing.assert_allclose(np.stack(stored), tokens.mean(-1), atol=1e-4)
        sampled = [len(shown.target_ids) * sixths // 6 for sixths in (1, 3, 5)]
        np.testing.assert_allclose(row.pks, expected["pks"][:, sampled].mean(1), atol=1e-4)
        np.testing.assert_allclose(np.stack(row.ecs), ecs[..., sampled].mean(-1), atol=1e-4)


def test_it_finds_the_invented_sentence_in_other_questions(fitted):
    found = interp.detect(fitted, OTHERS, progress=False)
    assert found.auc()["auc"][0] > 0.9 < fitted.auc()["auc"][0]
    assert set(found.sentences.nlargest(4, "risk")["text"]) == {INVENTED}
    assert list(found.sentences["label"]) == list(found.sentences["text"] == INVENTED)
    assert list(found.auc()["score"]) == [
        "detector",
        "length",
        "logprob",
        "pks",
        "pks_minus_ecs",
        "novel_words",
        "entailment",
        "label_free_score",
        "text_alone",
    ]


def test_scoring_computes_each_prompt_once_and_no_baseline(fitted, monkeypatch):
    fed, real = [], Packed.inputs

    def counted(layout, **keywords):
        fed.extend(tree.trunk_length - tree.prefix.length for tree in layout.trees if not tree.items[0].whole)
        return real(layout, **keywords)

    labelled = interp.detect(fitted, OTHERS[:2], progress=False)
    monkeypatch.setattr(Packed, "inputs", counted)
    monkeypatch.setattr("interp.model.lens.Lens.pks", None)
    monkeypatch.setattr("interp.model.head_scorer.embedding_bag", None)
    bare = interp.detect(fitted, [{**row, "label": None} for row in OTHERS[:2]], cite_by="attention")
    assert [bool(count) for count in fed] == [True, False, False] * 2  # with the passages, and without
    assert list(bare.responses["risk"]) == list(labelled.responses["risk"])
    assert bare.auc().empty


def synthetic(seed, signal, spans=True):
    """The responses to one question are alike in label and in features: a fold that parted them would learn that."""
    rng, responses = np.random.default_rng(seed), []
    for question in range(60):
        centre, label = rng.normal(size=40), bool(question % 2)
        for _ in range(4):
            sentences = centre + rng.normal(size=(2, 40)) * 0.1
            sentences[1, 7] += signal * label
            example = Example("", "", (), response="ab", label=Label(label, ((1, 2),) * (label and spans)))
            statements = [(0, 1), (1, 2)], [Check(claim="a")] * 2
            responses.append(
                Response(example, str(question), *statements, sentences.mean(0), sentences, centre[:8], centre)
            )
    return responses


def out_of_fold(responses):
    risks = np.empty(len(responses))
    for indices, classifier in fitting.cross_validated(responses, 0):
        risks[indices] = [classifier.risks(responses[index])[0] for index in indices]
    return risks


def test_nothing_leaks_into_a_fold():
    responses = synthetic(0, signal=0)
    labels, risks = [response.label for response in responses], out_of_fold(responses)
    assert roc_auc_score(labels, risks) < 0.68
    assert roc_auc_score(labels, out_of_fold(synthetic(0, signal=8))) > 0.95
    first = folds([response.question for response in responses], labels, 0) == 0
    (kept, *_), changed = np.flatnonzero(first), list(responses)
    for index in np.flatnonzero(first)[1:]:
        changed[index] = replace(responses[index], features=-9 * responses[index].features)
    assert out_of_fold(changed)[kept] == risks[kept]


def test_the_stored_numbers_are_scikit_learns_model():
    responses = synthetic(1, signal=4, spans=False)
    classifier, features = fitting.fit(responses, 0), [response.features for response in responses]
    assert classifier.sentence is None
    stretching = FunctionTransformer(lambda rows: rows * np.repeat([5, 1], [len(SUMMARIES), 40 - len(SUMMARIES)]))
    pipeline = make_pipeline(
        StandardScaler(), stretching, LogisticRegression(C=classifier.response.inverse_penalty, max_iter=2000)
    )
    expected = pipeline.fit(features, [response.label for response in responses]).predict_proba(features)[:, 1]
    np.testing.assert_allclose([classifier.risks(response)[0] for response in responses], expected, atol=1e-9)
    assert all(np.argmax(classifier.risks(response)[1]) == 1 for response in responses if response.label)
    assert expit(any_sentence(np.log([1 / 1, 1 / 3]))) == pytest.approx(1 - 0.5 * 0.75)


def test_aucs_are_scikit_learns_and_resample_whole_questions():
    rng = np.random.default_rng(0)
    labels = rng.random(80) < 0.4
    scores = (rng.normal(size=(80, 2)) + labels[:, None]).round()
    (first, _), (second, lead) = compared_aucs(scores, labels, np.arange(80))
    assert [first.mean, second.mean] == pytest.approx([roc_auc_score(labels, column) for column in scores.T])
    assert lead.low < lead.mean == pytest.approx(first.mean - second.mean)
    copied, _ = compared_aucs(scores.repeat(5, 0), labels.repeat(5), np.arange(80).repeat(5))[0]
    assert (copied.n, copied.low, copied.high) == pytest.approx((400, first.low, first.high))
    assert compared_aucs(scores, labels | True, np.arange(80)) == []


def test_the_commands_on_a_spreadsheet_with_labels_as_words(cli, model_folder, tmp_path):
    for name, rows in ("fit.csv", ROWS), ("new.csv", OTHERS):
        table = pd.DataFrame(rows).assign(
            label=lambda table: table["label"].map(lambda spans: "Yes" if spans else "no")
        )
        table.rename(columns={"response": "answer"}).to_csv(tmp_path / name, index=False)
    done = cli("detect", "fit", "--dataset", "fit.csv", "--model", model_folder, "--out", "detector", "--json")
    document = json.loads(done.stdout)
    labels = [row["label"] for row in document["responses"]]
    assert labels == [False, True] * 10
    assert document["auc"] == pytest.approx(roc_auc_score(labels, [row["risk"] for row in document["responses"]]))
    assert document["length_auc"] == pytest.approx(
        roc_auc_score(labels, [len(row["response"].strip()) for row in ROWS])
    )
    assert (document["auc"], document["auc_low"]) == (1, None)  # resamples that all agree give no interval
    assert any(row["low"] and row["low"] < row["auc"] < row["high"] for row in document["aucs"])
    assert {path.suffix for path in (tmp_path / "detector").rglob("[!.]*.*")} == {".json", ".parquet"}

    scored = cli("detect", "score", "detector", "--dataset", "new.csv", "--out", "scored", "--details")
    assert "PKS minus ECS" in scored.stdout
    assert "riskiest" in scored.stdout
    assert len(pd.read_parquet(tmp_path / "scored/sentence_risks.parquet")) == 16
    assert "unfinished" not in cli("report", "scored").stdout
    again = cli("detect", "score", "detector", "--dataset", "fit.csv")
    assert again.returncode == 2
    assert "was trained on" in again.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row | {"label": "maybe"}, "row 1: the label 'maybe'"),
        (lambda row: row | {"label": 0.5}, "'0.5' is not understood"),
        (lambda row: row | {"label": 1}, "each class"),
        (lambda row: row | {"label": None}, "has no labels"),
        (lambda row: row | {"question": "One?"}, "at least two questions"),
        (lambda row: row | {"label": [{"start": 3, "end": 999}]}, "does not match"),
        (lambda row: {"question": row["question"], "passages": row["passages"]}, "no 'response'"),
    ],
)
def test_bad_labels_are_refused_before_any_model_loads(tmp_path, change, message):
    with pytest.raises(InterpError, match=message):
        interp.fit_detector(list(map(change, ROWS)), "/no/such/model", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_one_class_gives_risks_and_no_auc(fitted, cli, tmp_path):
    rows = [*OTHERS[::2], OTHERS[0] | {"response": ""}, OTHERS[0] | {"response": "far " * 5000}]
    document = json.loads(
        cli(
            "detect", "score", fitted.detector, "--dataset", tiny.write_jsonl(tmp_path / "a.jsonl", rows), "--json"
        ).stdout
    )
    assert (document["auc"], document["length_auc"], document["n"]) == (None, None, 4)
    assert {row["example_id"] for row in document["skipped"]} == {"5", "6"}


def test_a_detector_keeps_to_its_model_its_prompts_and_other_questions(fitted, tmp_path, monkeypatch):
    before = interp.detect(fitted, [*OTHERS, *ROWS], exclude=fitted, progress=False)
    assert len(before.responses) == len(OTHERS)
    with pytest.raises(InterpError, match="not on"):
        interp.detect(fitted, OTHERS, tiny.save(tmp_path / "other", seed=1), progress=False)
    damaged = shutil.copytree(fitted.detector, tmp_path / "damaged")
    (damaged / "detector.json").write_text("{}")
    with pytest.raises(InterpError, match=r"detector\.json is damaged"):
        interp.detect(damaged, OTHERS)
    monkeypatch.setattr("interp.data.prompts.templates.read_template", lambda _: "Reworded {passages} {question}")
    pd.testing.assert_frame_equal(interp.detect(fitted, OTHERS, progress=False).responses, before.responses)


def test_ragtruths_layout(tmp_path):
    source = {"question": "Why?", "passages": "passage 1:One, as in passage 2: yes.\n\npassage 2:Two.\n\n"}
    responses = [
        {"response": "So.", "labels": []},
        {"response": "No. Yes.", "labels": [{"start": 4, "end": 8, "text": "Yes."}]},
    ]
    file = tiny.write_jsonl(tmp_path / "r.jsonl", [{"source_id": 7, "source": source, "responses": responses}])
    first, second = load_responses(file, RunSettings()).examples
    assert [passage.text for passage in first.passages] == ["One, as in passage 2: yes.", "Two."]
    assert (first.label, second.id, second.label) == (Label(False), "7-2", Label(True, ((4, 8),)))


def test_the_real_ragtruth_file(real_data):
    raw = [json.loads(line) for line in (real_data / "ragtruth-qa.jsonl").read_text().splitlines()]
    expected = [(response["response"], len(response["labels"]), 3) for row in raw for response in row["responses"]]
    examples = load_responses(real_data / "ragtruth-qa.jsonl", RunSettings()).examples
    assert [(example.response, len(example.label.spans), len(example.passages)) for example in examples] == expected
