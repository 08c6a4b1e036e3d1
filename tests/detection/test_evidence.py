"""Verdicts with their reasons and evidence, and sources that are named or not, as users get them."""

import json

import pandas as pd
import pytest

import interp
from interp import DataWarning
from interp.citations.evidence.findings import Check
from interp.detection.verdicts import Verdict, response_verdict, statement_verdicts
from tests import tiny

SHARED = {
    "question": "What should I know about the pool?",
    "passages": [
        "The pool has eight lanes. A season ticket lasts six months. The sauna is closed on Mondays.",
        "The number 4 bus stops at the gate.",
    ],
}
FAITHFUL = "The pool has eight lanes. A season ticket lasts six months. The number 4 bus stops at the gate. "
EXPECTED = {
    "There are eight lanes in the pool.": ["supported", ""],
    "There are five lanes in the pool.": ["unsupported", "contradicted"],
    FAITHFUL * 4 + "The sauna is open on Mondays.": ["unsupported", "contradicted"],
    "The pool has eight lanes. Towels cost two crowns to hire.": ["unsupported", "not-found"],
    "I'm afraid the material I have says nothing on that. You might ask the staff.": ["refusal", ""],
    "The documents do not mention a slide because the council removed it in 2019.": ["unsupported", "not-found"],
    "Sure, glad to help! A season ticket runs for six months [2]. Let me know if you need more.": ["supported", ""],
}
LOG = [SHARED | {"response": response} for response in EXPECTED]


@pytest.fixture(scope="module")
def found(model):
    return interp.detect(dataset=LOG, model=model, progress=False)


def test_any_model_gets_verdicts_with_reasons(found):
    assert found.responses[["verdict", "reason"]].fillna("").to_numpy().tolist() == list(EXPECTED.values())
    by_verdict = found.responses.groupby("verdict")["risk"]
    assert by_verdict.min()["unsupported"] > by_verdict.max()["supported"] > by_verdict.max()["refusal"] == 0


@pytest.mark.slow
def test_so_does_the_default_model_with_its_heads():
    rows = interp.detect(dataset=LOG, progress=False).responses
    assert rows[["verdict", "reason"]].fillna("").to_numpy().tolist() == list(EXPECTED.values())
    assert rows["risk"][0] != rows["text_alone"][0]


def test_each_statement_has_its_verdict_and_evidence(found):
    sentences = found.sentences.fillna({"verdict": "", "reason": "", "evidence": ""}).groupby("example_id")
    *faithful, wrong = sentences.get_group("3")[["verdict", "reason", "evidence"]].to_numpy().tolist()
    assert {verdict for verdict, _, _ in faithful} == {"supported"}
    assert wrong == ["unsupported", "contradicted", "The sauna is closed on Mondays."]
    assert sentences.get_group("4")["verdict"].tolist() == ["supported", "unsupported"]
    assert sentences.get_group("5")["verdict"].tolist() == ["refusal", ""]
    assert sentences.get_group("7")["verdict"].tolist() == ["", "supported", ""]
    assert found.responses["wrong_markers"].dropna().to_dict() == {6: "[2]"}


def test_only_a_source_that_carries_a_statement_is_named_or_lit(found):
    run = interp.open_run(found.folder)
    statements = run.statements().query("example_id in ('2', '4', '5')")
    assert statements["source"].fillna("").tolist() == ["", "The pool has eight lanes.", "", "", ""]
    assert statements["passage_number"].isna().tolist() == statements["source"].isna().tolist()
    assert not run.best_sources(9).query("example_id == '2'")["carries"].any()
    shown = run.only(["2"])._repr_html_()
    assert ("--for-1: 0.0;" in shown, "--for-1: 1.0;" in shown) == (True, False)
    assert "The passages contradict it: The pool has eight lanes." in shown


def test_whole_passages_as_sources_are_carried_too(model):
    run = interp.cite(LOG[3:4], model, source_unit="passage", progress=False)
    assert run.statements()["passage_number"].fillna(0).tolist() == [1, 0]


def test_the_terminal_gives_the_reason_the_evidence_and_wrong_markers(cli, model_folder, tmp_path):
    file = tiny.write_jsonl(tmp_path / "log.jsonl", [LOG[1], LOG[3], LOG[6]])
    printed = " ".join(cli("detect", "score", "--dataset", file, "--model", model_folder).stdout.split())
    assert all(words in printed for words in ("2 of 3 responses", "passages contradict 1", "not-found", "[2] in 3"))
    printed = " ".join(cli("cite", "--dataset", file, "--model", model_folder, "--details").stdout.split())
    for words in ("contradict it: The pool has eight lanes.", "No source carries it.", "Its marker [2] points at no"):
        assert words in printed


def test_checks_that_are_missing_are_added_to_a_stored_run(model, tmp_path, bare_pages):
    expected = interp.cite(LOG[:2], model, out=tmp_path, progress=False).statements()
    for part in (tmp_path / "evidence").iterdir():
        part.unlink()
    assert interp.open_run(tmp_path).statements()["source"].notna().all()  # as a release without checks gave them
    pd.testing.assert_frame_equal(interp.cite(LOG[:2], model, out=tmp_path, progress=False).statements(), expected)


RECORD = {"name": "Quay Cafe", "city": "Ottery", "wifi": "free", "parking": False}


@pytest.mark.parametrize(
    ("source", "response", "text"),
    [
        ("source", "summary", "Quay Cafe is in Ottery. Its wifi is free. It has no parking."),
        ("record", "response", RECORD),
        ("context", "response", json.dumps(RECORD)),
        ("passages", "response", [json.dumps(RECORD)]),
    ],
)
def test_summaries_and_texts_from_records_need_no_question(model, source, response, text):
    rows = [{source: text, response: f"Quay Cafe is in {town}."} for town in ("Ottery", "Leeds")]
    with pytest.warns(DataWarning, match=f"read as a summary of its '{source}'"):
        found = interp.detect(dataset=rows, model=model, progress=False)
    assert found.responses["verdict"].tolist() == ["supported", "unsupported"]


def test_summaries_are_sampled_by_source_and_a_missing_question_is_named(model):
    rows = [{"source": f"It is {colour}.", "summary": "It is red."} for colour in ("red", "blue", "green")]
    with pytest.warns(DataWarning, match="summary"):
        assert len(interp.detect(dataset=rows, model=model, limit=2, progress=False).responses) == 2
    with pytest.warns(DataWarning, match="without its question is judged against its passages alone: row 2"):
        found = interp.detect(dataset=[LOG[0], {"passages": ["A."], "response": "A."}], model=model, progress=False)
    assert len(found.responses) == 2


def test_only_the_riskiest_uncertain_statements_of_a_risky_response_are_blamed():
    uncertain = Check(claim="a", entailment=0.3, terms=4)
    checks = [uncertain, uncertain, Check(claim="b", entailment=0.95), Check(declines=True)]
    risks = [0.1, 0.6, 0.9, 0.0]
    supported, not_found = Verdict("supported"), Verdict("unsupported", "not-found")
    assert statement_verdicts(checks, risks, True) == [supported, not_found, supported, Verdict("refusal")]
    assert response_verdict(checks, statement_verdicts(checks, risks, True)) == not_found
    assert response_verdict(checks, statement_verdicts(checks, risks, False)) == supported
    assert response_verdict(checks, statement_verdicts(checks, risks, None)) == Verdict(None)


@pytest.mark.parametrize(("task", "count"), [("summary", 241), ("data2txt", 579)])
def test_ragtruths_other_tasks_are_read(real_data, task, count):
    from interp.data.dataset import load_responses
    from interp.runs.settings import RunSettings

    with pytest.warns(DataWarning):
        examples = load_responses(real_data / f"ragtruth-{task}.jsonl.gz", RunSettings()).examples
    assert (len(examples), len({one.asked for one in examples})) == (900, 150)
    assert sum(one.label.hallucinated for one in examples) == count
