"""Risks for users without labels, verdicts, refusals, warnings, and logs."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score, roc_auc_score

import interp
from interp import DataWarning, InterpError
from interp.app.headline import headline
from interp.citations.weights import BUNDLED_WEIGHTS
from interp.core.statistics.ranking import average_precisions
from interp.data.prompts.templates import Templates
from interp.data.records import Example, Passage
from interp.detection.familiarity import MUCH_LONGER, OTHER_LANGUAGE
from interp.detection.novelty import Novelty
from interp.detection.stored import BUNDLED_DETECTOR, Detector
from interp.detection.verdicts import threshold_for, thresholds_of
from tests import tiny
from tests.detection.test_detector import OTHERS, ROWS, rows_of

REFUSAL = "I'm sorry, but the passages do not contain that information."


@pytest.fixture(scope="module")
def fitted(model_folder, tmp_path_factory):
    """The second writer wrote three of every four hallucinations."""
    rows = [
        row | {"model": "ab"[bool(row["label"]) == bool(number // 2 % 4)]}
        for number, row in enumerate(rows_of(tiny.DEMO[20:44]))
    ]
    with pytest.warns(DataWarning, match="kept in the results"):
        return interp.fit_detector(
            rows, model_folder, out=tmp_path_factory.mktemp("fit"), baseline_tokens=0, progress=False
        )


def test_a_threshold_finds_the_most_at_its_precision():
    rng = np.random.default_rng(0)
    risks = rng.random(300).round(2)
    labels = rng.random(300) < risks
    for precision in (0.3, 0.6, 0.75, 0.9):
        found = threshold_for(thresholds_of(risks, labels), precision)
        least = min(risk for risk in risks if precision_score(labels, risks >= risk) >= precision)
        assert found == pytest.approx(
            (least, precision_score(labels, risks >= least), recall_score(labels, risks >= least))
        )
    assert threshold_for(thresholds_of(np.arange(40) / 40, np.arange(40) % 2 == 1), 0.9) is None  # the top one is luck


def test_average_precision_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.random(80) < 0.3
    scores = (rng.normal(size=(80, 2)) + labels[:, None]).round(1)
    found = average_precisions(scores, labels, np.arange(80) // 2)
    assert [one.mean for one in found] == pytest.approx([average_precision_score(labels, own) for own in scores.T])
    assert all(one.low < one.mean < one.high for one in found)


def test_novel_words_are_those_that_no_passage_has():
    passages = (Passage("Eggs", "Boil them for 10 minutes."),)
    example = Example("1", "How long?", (), passages, response="Boil EGGS 12 minute. Add vinegar, vinegar!")
    novelty = Novelty(example)
    assert novelty.novel_words() == {"vineg"}
    np.testing.assert_allclose(novelty.features([(0, 20)]), [0, 0, np.log(4), 3 / 4, np.log(2)])


def test_the_writer_is_a_baseline_and_a_split(fitted):
    rows = fitted.responses
    aucs = fitted.auc().set_index("score")
    assert aucs.loc["writer_rate", "auc"] == pytest.approx(roc_auc_score(rows["label"], rows["model"] == "b"), abs=0.12)
    assert aucs.loc["detector", "average_precision"] == pytest.approx(
        average_precision_score(rows["label"], rows["risk"])
    )
    within = fitted.auc(by="model").query("score == 'length'")
    expected = [roc_auc_score(own["label"], own["length"]) for _, own in rows.groupby("model")]
    assert within["auc"].tolist() == pytest.approx(expected)
    flagged = rows["verdict"] == "unsupported"
    expected = [score(rows["label"].astype(bool), flagged) for score in (precision_score, recall_score)]
    assert fitted.verdict_quality()["mean"].tolist() == pytest.approx(expected)
    calibration = fitted.calibration()
    assert calibration["n"] @ calibration["mean"] == pytest.approx(rows["label"].sum())
    assert calibration["n"] @ calibration["risk"] == pytest.approx(rows["risk"].sum())


def test_verdicts_refusals_and_claims_without_passages(fitted):
    bare = {"question": "Who?", "passages": []}
    rows = [
        *OTHERS[:2],
        OTHERS[0] | {"response": REFUSAL},
        bare | {"response": "Ann. She did."},
        bare | {"response": REFUSAL},
    ]
    found = interp.detect(fitted, [row | {"label": None} for row in rows], precision=0.95, progress=False)
    assert found.responses["verdict"].tolist() == ["supported", "unsupported", "refusal", "unsupported", "refusal"]
    assert found.responses["risk"].tolist()[2:] == [0, 1, 0]
    assert found.sentences.query("example_id == '4'")["risk"].tolist() == [1, 1]
    assert found.skipped.empty
    assert interp.open_run(found.folder).unfinished() == 0
    assert len(interp.detect(fitted, rows[3:], progress=False).responses) == 2


@pytest.mark.parametrize(("count", "opening"), [(1, "Where the detector"), (2, "The list begins with that one. Where")])
def test_the_finding_gives_the_verdicts_precision_even_if_none_is_flagged(fitted, count, opening):
    found = interp.detect(fitted, [row | {"label": None} for row in OTHERS[:count]], precision=0.95, progress=False)
    claim = headline(interp.open_run(found.folder))[0]
    assert claim.lead.startswith(f"{count - 1} of {count} response")
    assert "".join(map(str, claim.evidence)).startswith(opening)


def test_text_unlike_the_fit_gets_a_warning(fitted):
    english = OTHERS[0] | {"label": None}
    german = english | {"response": "Sie liegt weit weg, wo uns niemand je sucht."}
    chinese = english | {"passages": ["巴黎是法国的首都，也是最大的城市。"]}
    with pytest.warns(DataWarning, match="Trust the risk less"):
        found = interp.detect(
            fitted, [english, german, chinese, english | {"response": "It is the city. " * 20}], progress=False
        )
    assert found.responses["warning"].fillna("").tolist() == ["", OTHER_LANGUAGE, OTHER_LANGUAGE, MUCH_LONGER]


def test_another_model_gets_the_bundled_risks_of_the_text_alone(cli, model_folder, tmp_path):
    log = [row | {"request_id": f"r{9 - number}", "risk": "high"} for number, row in enumerate(OTHERS[:4])]
    arguments = "detect", "score", "--dataset", tiny.write_jsonl(tmp_path / "log.jsonl", log), "--model", model_folder
    printed = cli(*arguments, "--out", "run").stdout
    assert all(words in printed for words in ("the bundled one", "unsupported by the passages", "report.html"))
    rows = pd.read_parquet(tmp_path / "run/risks.parquet")
    other = interp.detect(dataset=tmp_path / "log.jsonl", model=tiny.save(tmp_path / "other", seed=1), progress=False)
    assert rows["risk"].tolist() == pytest.approx(other.responses["risk"].tolist())
    assert rows[["example_id", "request_id", "log_risk", "question", "response"]].to_numpy().tolist() == [
        [row["request_id"], row["request_id"], "high", row["question"], row["response"].strip()] for row in log
    ]
    signals = pd.read_parquet(tmp_path / "run/signals").set_index("example_id").loc[rows["example_id"]]
    unhelped = [(row.logprobs <= row.logprobs_closed_book).sum() for row in signals.itertuples()]
    assert rows["label_free_score"].tolist() == unhelped
    assert set(pd.read_parquet(tmp_path / "run/citations")["example_id"]) == set(rows["example_id"])
    assert json.loads(cli(*arguments, "--json").stdout)["detector"] == str(BUNDLED_DETECTOR)
    assert cli(*arguments, "--precision", 0.8).returncode == 0


def test_its_citations_are_those_of_cite(fitted, model_folder):
    rows = [row | {"label": None} for row in OTHERS[:2]]
    for way in ("auto", "leave-one-out"):
        found = interp.detect(fitted, rows, cite_by=way, progress=False)
        with pytest.warns(DataWarning, match="kept in the results"):
            expected = interp.cite(rows, model_folder, cite_by=way, progress=False).citations
        pd.testing.assert_frame_equal(interp.open_run(found.folder).citations, expected, atol=1e-4)


def test_a_released_detector_keeps_its_scores_and_has_no_threshold():
    detector, model = tiny.STORED / "detector-1", interp.load_model(tiny.STORED / "model")
    found = interp.detect(detector, [ROWS[8], ROWS[8] | {"response": REFUSAL}], model, progress=False).responses
    assert found["verdict"].fillna("").tolist() == ["", "refusal"]
    assert found["risk"].between(0.01, 0.99).all()
    with pytest.raises(InterpError, match="has no thresholds"):
        interp.detect(detector, ROWS[8:10], "/no/such/model", precision=0.8)


def test_a_log_that_the_first_release_numbered_opens_and_takes_no_rows_under_other_ids(tmp_path):
    folder = shutil.copytree(tiny.STORED / "run-1-risks", tmp_path / "run")
    before = pd.read_parquet(folder / "risks.parquet")
    assert "Risk" in interp.open_run(folder).write_report().read_text()
    arguments = tiny.STORED / "detector-1", tiny.STORED / "log.jsonl", interp.load_model(tiny.STORED / "model")
    with pytest.raises(interp.InterpError, match="row numbers for ids"):
        interp.detect(*arguments, out=folder, progress=False)
    assert pd.read_parquet(folder / "risks.parquet").equals(before)
    rows = interp.detect(*arguments, progress=False).responses.set_index("example_id")
    assert rows.loc[["a", "b"], "risk"].tolist() == pytest.approx(before["risk"].tolist(), abs=1e-4)
    assert rows.loc["c", "verdict"] == "unsupported"


def test_the_bundled_detector_holds_numbers_and_the_packaged_prompts():
    detector = Detector(BUNDLED_DETECTOR)
    assert detector.templates == {name: Templates()[name] for name in ("ralm", "closed-book")}
    assert detector.base_model == interp.CitationWeights(BUNDLED_WEIGHTS).base_model
    assert "RAGTruth" in detector.manifest["credit"]
    assert threshold_for(detector.classifier.thresholds, 0.7)
    assert threshold_for(detector.classifier.of_the_text.thresholds, 0.7)


@pytest.mark.slow
def test_the_default_model_flags_an_invention_and_cites_a_copy_at_once():
    passages = [
        "The Varnholt Bridge opened in 1931. It crosses the river Esk. Its towers are made of granite.",
        "Tolls on the bridge ended in 1974. About 9,000 cars cross it each day.",
    ]
    shared = {"question": "What is known about the Varnholt Bridge?", "passages": passages}
    faithful = "The Varnholt Bridge opened in 1931. About 9,000 cars cross it each day."
    invented = (
        " It was designed by the Swiss engineer Hanna Okafor, who won a gold medal for it. During the war it was "
        "bombed twice, and volunteers rebuilt it with timber from nearby forests. Every summer, a famous music "
        "festival attracts thousands of tourists, and fireworks are launched from boats."
    )
    found = interp.detect(dataset=[shared | {"response": faithful + more} for more in ("", invented)], progress=False)
    assert found.responses["verdict"].tolist() == ["supported", "unsupported"]
    statements = interp.open_run(found.folder).statements().query("example_id == '1'")
    assert set(statements["cited_by"]) == {"learned-attention"}
    assert statements["source"].tolist() == statements["statement"].tolist()
