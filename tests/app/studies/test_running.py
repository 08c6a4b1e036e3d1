import json

import pandas as pd
import pytest

import interp
from interp.app.studies import running
from interp.model import loading
from interp.model.generation.local import LocalGenerator
from tests import tiny

pytestmark = pytest.mark.usefixtures("bare_pages")
STUDY = """
    models = {models}
    [settings]
    limit = 4
    max_new_tokens = 3
    condition = "counter-all"
    [[grid]]
    name = "k"
    work = ["eval", "probe"]
    each.top_k = [1, 3]
    [[grid]]
    name = "again"
    top_k = 3
    method = ["ralm", "concise"]
"""


@pytest.fixture
def file(tmp_path, model_folder):
    path = tmp_path / "study.toml"
    path.write_text(STUDY.format(models=json.dumps([model_folder, tiny.save(tmp_path / "other", seed=1)])))
    return path


@pytest.fixture
def work(monkeypatch):
    """The models loaded and the prompts generated from."""
    seen = {"models": [], "prompts": []}
    load, generate = loading._load, LocalGenerator.generate

    def loaded(id_, *arguments):
        seen["models"].append(id_)
        return load(id_, *arguments)

    def generated(self, prompts, decoding):
        seen["prompts"] += [(seen["models"][-1], tuple(prompt.ids)) for prompt in prompts]
        return generate(self, prompts, decoding)

    monkeypatch.setattr(loading, "_load", loaded)
    monkeypatch.setattr(LocalGenerator, "generate", generated)
    return seen


def test_each_model_loads_once_and_no_prompt_runs_twice(file, tmp_path, work):
    counted = interp.run_study(file, dry_run=True, progress=False)
    assert work["models"] == []
    study = interp.run_study(file, out=tmp_path / "out", progress=False)
    assert len(work["models"]) == 2
    assert len(work["prompts"]) == len(set(work["prompts"])) == counted["prompts"].sum()
    probes = pd.concat([run.probes for _, run in study.runs("probe")])
    assert counted["probes"].sum() == len(probes)
    tokens = sum(len(ids) for _, ids in work["prompts"]) + probes["prompt_ids"].map(len).sum()
    assert counted["prompt_tokens"].sum() == pytest.approx(tokens, rel=0.03)
    interp.run_study(file, out=tmp_path / "out", progress=False)
    assert len(work["models"]) == 2


def test_a_cell_holds_what_the_same_run_gives_alone(file, tmp_path):
    study = interp.run_study(file, out=tmp_path / "out", progress=False)
    settings = {"limit": 4, "max_new_tokens": 3, "condition": "counter-all", "top_k": 3, "progress": False}
    alone = interp.evaluate("demo", tmp_path / "other", probes=True, **settings)
    for name in ("answers", "css"):
        rows = study.table(name, grid="k").query("model == 'other' and top_k == 3").reset_index(drop=True)
        expected = getattr(alone, name)()
        pd.testing.assert_frame_equal(rows[expected.columns], expected, check_dtype=False)
    (unaided,) = [run for labels, run in study.runs() if labels["model"] == "other" and labels["grid"] == "again"]
    known = "stage == 'closed-book'"
    assert unaided.responses.query(known)["text"].tolist() == alone.responses.query(known)["text"].tolist()


def test_an_interrupted_study_opens_and_goes_on(file, tmp_path, monkeypatch):
    whole = interp.run_study(file, out=tmp_path / "whole", progress=False)
    run_cell, done = running._run_cell, []

    def interrupted(cell, *arguments):
        if len(done) == 2:
            raise KeyboardInterrupt
        done.append(cell)
        return run_cell(cell, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(running, "_run_cell", interrupted)
        with pytest.raises(KeyboardInterrupt):
            interp.run_study(file, out=tmp_path / "cut", progress=False)
    assert "4 of its runs are missing" in interp.open_study(tmp_path / "cut").write_figures(formats=[]).read_text()
    resumed = interp.run_study(file, out=tmp_path / "cut", progress=False)
    pd.testing.assert_frame_equal(resumed.table("answers"), whole.table("answers"))


def test_runs_of_changed_settings_are_not_shown_beside_the_new_ones(file, tmp_path):
    interp.run_study(file, out=tmp_path / "out", progress=False)
    assert len(list(interp.run_study(file, out=tmp_path / "out", grid="k", progress=False).runs())) == 6
    changed = interp.run_study(file, out=tmp_path / "out", grid="k", seed=5, progress=False)
    assert {labels["grid"] for labels, _ in changed.runs()} == {"k"}


def test_the_command(cli, file, tmp_path):
    counted = cli("run", file, "--dry-run", "--limit", 2, "--grid", "k", "--json")
    assert not (tmp_path / "runs").exists()
    done = cli("run", file, "--limit", 2)
    assert done.returncode == 0
    study = interp.open_study("runs/study")
    assert json.loads(counted.stdout)["probes"] == len(study.table("scores", "probe"))
    assert len(list(study.path.glob("runs/*/report*.html"))) == 6
    assert str(tmp_path / "runs/study/figures/index.html") in done.stdout
    css = json.loads(cli("run", file, "--limit", 2, "--json").stdout)["tables"]["k-css"]
    assert {(row["top_k"], row["n"]) for row in css} == {(1, 1), (3, 2)}  # one first passage lacks its answer
    for flags, message in (
        (["--grid", "kk"], "Did you mean 'k'"),
        (["--format", "jpg"], "Unknown --format"),
        (["--dataset", "missing.csv"], "missing.csv"),
        (["--out", tmp_path], "no study's folder"),
    ):
        refused = cli("run", file, *flags)
        assert (refused.returncode, message in refused.stderr) == (2, True)
