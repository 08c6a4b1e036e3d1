"""A run of the first release keeps its scores, says so, and is scored again without its model."""

import json
import shutil

import pytest

import interp
from tests.tiny import STORED

# The questions of tests/stored/run-1-rules, whose responses were scripted. The first release gave the first scores.
FIRST = {"decimal": [1, 1], "words": [0, 0], "thought": [1, 1], "initials": [1, 0], "plain": [1, 1]}
LATEST = {"decimal": [0, 0], "words": [1, 1], "thought": [0, 0], "initials": [1, 1], "plain": [1, 1]}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "run-1-rules", tmp_path / "run")


def scores(run):
    clean = run.answers().query("condition == 'clean'")
    return dict(zip(clean["example_id"], clean[["accuracy", "strict_accuracy"]].to_numpy().tolist(), strict=True))


def test_it_opens_with_its_own_scores_and_says_so(folder, cli):
    run = interp.open_run(folder)
    assert (run.scoring_rules, scores(run)) == (1, FIRST)
    printed = " ".join(cli("report", folder).stdout.split())
    assert "rules 1: accuracy is plain containment" in printed
    assert "`interp rescore` scores it by rules 2" in printed
    assert "left a spelling of the answer in the edits of words" in printed


def test_it_is_scored_again_and_back_without_touching_its_tables(folder, cli):
    parts = {path: path.read_bytes() for path in folder.glob("*/*.parquet")}
    document = json.loads(cli("rescore", folder, "--json").stdout)
    run = interp.open_run(folder)
    assert (document["scoring_rules"], run.scoring_rules, scores(run)) == (2, 2, LATEST)
    assert "rules 2" in (folder / "report.html").read_text()
    clean = run.answers().query("condition == 'clean'").set_index("example_id")
    assert clean["plain_containment"].to_dict() == {"decimal": 1, "words": 0, "thought": 0, "initials": 1, "plain": 1}
    assert clean["recall"]["decimal"] == 0  # its passage has only 5.5
    assert scores(interp.rescore(folder, rules=1)) == FIRST
    assert parts == {path: path.read_bytes() for path in folder.glob("*/*.parquet")}


def test_runs_of_different_rules_are_compared_by_the_latest(folder):
    with pytest.warns(interp.InterpWarning, match="different scoring rules"):
        comparison = interp.compare(STORED / "run-1-rules", interp.rescore(folder))
    assert (comparison.differences()["change"] == 0).all()
    assert [scores(run) for run in comparison.runs.values()] == [LATEST, LATEST]


def test_a_study_is_scored_again(tmp_path, cli):
    folder = shutil.copytree(STORED / "study-1", tmp_path / "study")
    assert cli("rescore", folder).returncode == 0
    assert {run.scoring_rules for _, run in interp.open_study(folder).runs()} == {2}


def test_unknown_rules_are_refused(folder, cli):
    assert "one of: 1, 2" in cli("rescore", folder, "--rules", 3).stderr
    assert "not a run folder" in cli("rescore", folder / "contexts").stderr
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"rules": {"contexts": 3, "scores": 3}}))
    with pytest.raises(interp.InterpError, match="Upgrade interp"):
        interp.open_run(folder)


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
    assert scores(interp.open_run(usual)) == FIRST
