"""What an earlier release stored opens whole, is scored by today's rules, and never mixes with today's work."""

import json
import shutil

import pytest

import interp
from tests.tiny import STORED

# The questions of tests/stored/run-1-rules, whose responses were scripted.
SCORES = {"decimal": [0, 0], "words": [1, 1], "thought": [0, 0], "initials": [1, 1], "plain": [1, 1]}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "run-1-rules", tmp_path / "run")


def scores(run):
    clean = run.answers().query("condition == 'clean'")
    return dict(zip(clean["example_id"], clean[["accuracy", "strict_accuracy"]].to_numpy().tolist(), strict=True))


def test_it_is_scored_by_todays_rules_without_touching_its_tables(folder, cli):
    stored = {path: path.read_bytes() for path in [*folder.glob("*/*.parquet"), folder / "manifest.json"]}
    document = json.loads(cli("report", folder, "--json").stdout)
    run = interp.open_run(folder)
    assert (document["scoring_rules"], run.scoring_rules, scores(run)) == (2, 2, SCORES)
    assert "rules 2" in (folder / "report.html").read_text()
    clean = run.answers().query("condition == 'clean'").set_index("example_id")
    assert clean["plain_containment"].to_dict() == {"decimal": 1, "words": 0, "thought": 0, "initials": 1, "plain": 1}
    assert clean["recall"]["decimal"] == 0  # its passage has only 5.5
    assert stored == {path: path.read_bytes() for path in stored}


def test_an_edit_that_left_the_answer_is_named(folder, cli):
    assert "left a spelling of the answer in the edits of words" in " ".join(cli("report", folder).stdout.split())


def test_the_runs_of_a_study_are_scored_by_todays_rules():
    assert {run.scoring_rules for _, run in interp.open_study(STORED / "study-1").runs()} == {2}


def test_later_rules_are_refused(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"rules": {"contexts": 3, "scores": 3}}))
    with pytest.raises(interp.InterpError, match="Upgrade interp"):
        interp.open_run(folder)


def test_demonstrations_that_are_now_cut_otherwise_never_share_a_folder(model, tmp_path, monkeypatch):
    settings = {"method": "instructrag", "condition": "clean", "max_new_tokens": 6, "out": tmp_path, "progress": False}
    with monkeypatch.context() as earlier:
        earlier.setattr("interp.runs.engine.banks.whole_sentences", lambda text: f"{text} and so on")
        interp.evaluate("demo", model, limit=1, **settings)
    with pytest.raises(interp.InterpError, match="other demonstrations for instructrag"):
        interp.evaluate("demo", model, limit=2, **settings)


def test_edits_of_two_releases_never_share_a_folder(cli, tmp_path):
    command = ("pks", "--dataset", STORED / "rules.jsonl", "--model", STORED / "model", "--condition", "counter-all")
    command += ("--edits", "published")
    assert cli(*command).returncode == 0
    (usual,) = (tmp_path / "runs").iterdir()
    assert interp.open_run(usual).scoring_rules == 2
    shutil.rmtree(usual)
    shutil.copytree(STORED / "run-1-rules", usual)
    refused = cli(*command, "--out", usual)
    assert (refused.returncode, "an earlier release read and edited the data" in refused.stderr) == (2, True)
    assert cli(*command).returncode == cli(*command).returncode == 0
    assert len(list((tmp_path / "runs").iterdir())) == 2
    assert scores(interp.open_run(usual)) == SCORES
