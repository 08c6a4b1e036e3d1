"""Studies that fit a steering, and their tables."""

import json
import tomllib
from pathlib import Path

import pytest

import interp
from interp import InterpError
from interp.app.studies.grid import read_design
from interp.model.generation.local import LocalGenerator
from tests.steered import half_known

pytestmark = [pytest.mark.usefixtures("bare_pages"), pytest.mark.filterwarnings("ignore::interp.InterpWarning")]
ROOT = Path(__file__).parents[2]
SETTINGS = """
figures = "steering"
models = ["{model}"]
[settings]
dataset = "rows.json"
per_cell = 3
condition = "counter-all"
seed_dataset = "demo"
max_new_tokens = 6
[steering]
dataset = ["rows.json"]
relation = ["kind 0", "kind 1"]
max_new_tokens = 6
"""


@pytest.fixture(scope="module")
def file(model, model_folder, tmp_path_factory):
    """The grid of the small form, on questions that a tiny model knows."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "rows.json").write_text(json.dumps(half_known(model)))
    (folder / "steering_methods.py").write_text((ROOT / "analyses/steering_methods.py").read_text())
    grids = (ROOT / "analyses/steering-small.toml").read_text().partition("[[grid]]")[1:]
    (folder / "study.toml").write_text(SETTINGS.format(model=model_folder) + "".join(grids))
    return folder / "study.toml"


@pytest.fixture(scope="module")
def study(file):
    return interp.run_study(file, out=file.parent / "out", progress=False)


def test_every_way_answers_the_same_questions_and_none_was_fitted_on(study):
    runs = {labels["way"]: run for labels, run in study.runs()}
    assert len({frozenset(run.contexts["question"]) for run in runs.values()}) == 1
    (folder,) = (study.path / "steerings").iterdir()
    assert interp.Steering(folder).manifest["training"]["relations"]["ranking"] in (["kind 0"], ["kind 1"])
    steered = {way: run.manifest["steering"] for way, run in runs.items() if "steering" in run.manifest}
    assert list(steered) == [
        "heads",
        "gated heads",
        "random heads",
        "heads + contrast 0.8",
        "random heads + contrast 0.8",
    ]
    assert [entry["trained_on"] for entry in steered.values()] == [[]] * 5
    assert [entry["threshold"] is None for entry in steered.values()] == [True, False, True, True, True]
    assert steered["heads"]["heads"] != steered["random heads"]["heads"]


def test_its_tables_hold_each_runs_cells_and_their_change_from_plain_rag(study):
    exhibits = study.exhibits()
    cells, changes = (exhibits[name].table.set_index(["way", "cell"]) for name in ("memory", "memory-changes"))
    for labels, run in study.runs():
        for row in run.cells().itertuples():
            place = labels["way"], row.cell
            assert (cells.loc[place, "n"], cells.loc[place, "mean"]) == (3, pytest.approx(100 * row.mean))
            assert cells.loc[place, "new_tokens"] == row.new_tokens
            if labels["way"] != "plain RAG":
                expected = 100 * row.mean - cells.loc[("plain RAG", row.cell), "mean"]
                assert changes.loc[place, "mean"] == pytest.approx(expected)
    assert len(exhibits["memory"].text_table().rows) == len(exhibits["memory"].figure.data) / 2 == 13
    assert study.write_figures().is_file()


def test_a_data_set_that_lacks_the_first_way_names_the_way_that_it_is_paired_with(study, monkeypatch):
    runs = {labels["way"]: (labels, run) for labels, run in study.runs()}
    elsewhere = [(runs[way][0] | {"dataset": "other"}, runs[way][1]) for way in ("heads", "random heads")]
    monkeypatch.setattr(type(study), "runs", lambda *_: [runs["plain RAG"], runs["heads"], *elsewhere])
    changes = interp.open_study(study.path).exhibits()["memory-changes"]
    assert "plain RAG" not in changes.title
    assert list(changes.table["way"].unique()) == ["heads against plain RAG", "random heads against heads"]


def test_the_same_study_again_generates_nothing(study, file, monkeypatch):
    monkeypatch.setattr(LocalGenerator, "generate", None)
    assert interp.run_study(file, out=study.path, progress=False).manifest == study.manifest


def test_a_dry_run_counts_the_cells_and_each_steered_way_apart(file):
    counts = interp.run_study(file, dry_run=True, progress=False).set_index("way")["prompts"]
    assert dict(counts[["plain RAG", "CAD", "heads", "random heads"]]) == {
        "plain RAG": 9 + 24,
        **dict.fromkeys(("CAD", "heads", "random heads"), 9),
    }


def test_the_published_form_has_the_ways_of_the_small_one_and_the_small_one_holds_relations_out():
    published, small = (read_design(ROOT / f"analyses/steering{form}.toml", {}) for form in ("", "-small"))
    ways = [cell.labels["way"] for cell in published.cells if cell.labels["grid"] == "memory"]
    assert ways == [cell.labels["way"] for cell in small.cells]
    file = tomllib.loads((ROOT / "analyses/steering-small.toml").read_text())
    assert not set(file["settings"]["relation"]) & set(file["steering"]["relation"])
    for table in ("settings", "steering"):
        assert len(interp.contexts("demo-facts", relation=file[table]["relation"]))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ('toward = "memroy"', "memory"),
        ("gate = true", "no steering"),
        ('toward = "passages"\ngate = true', "Keep one"),
        ('toward = "memory"\nsteer = "folder"', "Keep one"),
    ],
)
def test_a_wrong_grid_is_refused_before_any_run(tmp_path, grid, message):
    (tmp_path / "study.toml").write_text(f"[[grid]]\n{grid}")
    with pytest.raises(InterpError, match=message):
        read_design(tmp_path / "study.toml", {})
