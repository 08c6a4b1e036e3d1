import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

import interp
from interp.app.studies.figures.estimates import marked, study_figure
from interp.display.text_table import TextTable
from interp.display.typesetting import as_csv, as_latex, as_markdown
from tests import tiny
from tests.browser import HOSTILE, chromium, opened

pytestmark = pytest.mark.usefixtures("bare_pages")
ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def small(model_folder, tmp_path_factory):
    """A small form, as it is, on a tiny model."""
    folder, studies = tmp_path_factory.mktemp("studies"), {}
    models = {"model": model_folder, "base_model": tiny.save(folder / "base", seed=1)}

    def study(name):
        settings = {"dataset": "demo", "limit": 4, "max_new_tokens": 2, "progress": False}
        if name not in studies:
            file = ROOT / f"analyses/{name}-small.toml"
            studies[name] = interp.run_study(file, out=folder / name, **models, **settings)
        return studies[name]

    return study


TABLES = {
    "robustness": "ablations accuracy adr attention containment css follow-rate known pks pks-by-answer pks-controls "
    "trained",
    "instruct": "accuracy forms inside instructions pks proofs recall unsupported",
    "noise": " ".join(
        grid + kind
        for grid in ("arrangements", "ladder", "precision", "retrieved")
        for kind in ("", "-errors", "-inside")
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_a_small_form_gives_every_table_of_its_study(small, name):
    exhibits = small(name).exhibits()
    for exhibit in exhibits.values():
        assert "tiny-llama on demo; n = " in exhibit.caption
        assert not exhibit.table.duplicated([*exhibit.rows, exhibit.across]).any()
        assert exhibit.figure.layout.xaxis.title.text
        assert exhibit.figure.layout.yaxis.title.text
    assert set(exhibits) == set(TABLES[name].split())


@pytest.mark.slow
def test_published_values_stand_apart_and_are_marked(small):
    exhibit = small("robustness").exhibits()["adr"]
    published = exhibit.table.query("source == 'published'").set_index("method")
    assert published["mean"].to_dict() == {"ralm": 67.83, "instructrag": 70.61, "ideal-rag": 35.22}
    assert "Published values are another model's (Llama-3-8B-Instruct)" in exhibit.caption
    (bars,) = [trace for trace in exhibit.figure.data if 35.22 in trace.y]
    assert bars.marker.pattern.shape == "/"
    assert exhibit.figure.layout.annotations[-1].text.startswith("Published: NQ, Llama-3-8B-Instruct")


@pytest.mark.slow
def test_trained_and_untrained_variants_answer_the_same_unseen_questions(small):
    study = small("robustness")
    asked = {frozenset(run.answers()["example_id"]) for labels, run in study.runs() if labels["grid"] == "trained"}
    trained = {id_ for path in study.path.glob("adapters/*") for id_ in interp.Adapter(path).examples()["example_id"]}
    assert [(len(ids), ids & trained) for ids in asked] == [(4, set())]
    assert len(trained) == 16


@pytest.mark.slow
def test_noise_is_drawn_and_tested_against_the_gold_passage_alone(small):
    study = small("noise")
    (run,) = [run for labels, run in study.runs() if labels["grid"] == "arrangements"]
    entropy = run.probes.set_index("condition")["attention_entropy"].map(lambda layers: layers.mean())
    exhibit = study.exhibits()["arrangements-inside"]
    line = exhibit.table.query("noise == 'random' and position == 'mid' and measure.str.contains('entropy')")
    conditions = ["gold-only", "random-2-mid", "random-8-mid"]
    assert line["added"].tolist() == [0, 2, 8]
    assert line["mean"].tolist() == pytest.approx([entropy[name].mean() for name in conditions], abs=1e-5)
    p = [stats.wilcoxon(entropy[name].to_numpy(), entropy["gold-only"].to_numpy()).pvalue for name in conditions[1:]]
    assert line["p"].tolist()[1:] == pytest.approx(p)
    (drawn,) = [trace for trace in exhibit.figure.data if list(trace.y) == line["mean"].tolist()]
    assert drawn.name == "mid"


def test_a_mark_needs_the_level_of_its_test():
    table = pd.DataFrame(
        {"added": [0, 2, 4, 8], "test": [None, "wilcoxon", "wilcoxon", "t"], "p": [None, 0.009, 0.03, 0.03]}
    )
    table = marked(table.assign(model="m", dataset="d", n=9, mean=1.0, low=0.0, high=2.0, interval_note=""))
    made = study_figure("a", "A", "", table, x="added", colour="model", y="y", kind="lines")
    assert made.figure.data[0].text == ("", "*", "", "*")
    assert [row[-1].endswith("*") for row in made.text_table().rows] == [False, True, False, True]


@pytest.mark.slow
def test_closed_book_and_recall_follow_k(small):
    exhibits = small("instruct").exhibits()
    assert exhibits["accuracy"].table.query("form == 'base'")["top_k"].tolist() == [0, 1, 2, 3, 4, 5, 8, 10]
    unnamed = [name for name, exhibit in exhibits.items() if "base is base;" not in exhibit.caption]
    assert unnamed == ["recall"]
    recall = exhibits["recall"].table
    assert recall["top_k"].tolist() == [1, 2, 3, 4, 5, 8, 10]
    assert recall["mean"].is_monotonic_increasing


@pytest.fixture(scope="module")
def hostile(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    (folder / "study.toml").write_text(f"""
        title = {json.dumps(HOSTILE)}
        models = {json.dumps([model_folder])}
        settings = {{limit = 3, max_new_tokens = 2, condition = "counter-all", work = ["eval", "probe"]}}
        [[grid]]
        name = "../up"
        each.size = [{{label = {json.dumps(HOSTILE)}, top_k = 1}}, {{label = "=1+$a$", top_k = 2}}]
        each.seed = [0, 1]
    """)
    return interp.run_study(folder / "study.toml", out=folder / "out", progress=False)


def test_an_axis_that_a_figure_does_not_know_gets_panels(hostile):
    exhibit = hostile.exhibits()["grid-1-css"]
    assert [note.text for note in exhibit.figure.layout.annotations] == ["seed 0", "seed 1"]
    drawn = [value for trace in exhibit.figure.data for value in trace.y]
    assert sorted(drawn) == sorted(run.css()["mean"].item() for _, run in hostile.runs())


@pytest.mark.slow
def test_the_script_writes_every_format_and_text_stays_text(hostile, tmp_path):
    chromium()
    script = [sys.executable, ROOT / "analyses/figures.py", hostile.path, "--format", "html,png,svg,pdf"]
    subprocess.run(script, cwd=tmp_path, check=True)
    folder = tmp_path / "build/figures/out"
    assert (folder / "grid-1-css.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "grid-1-css.pdf").read_bytes().startswith(b"%PDF")
    assert "=1+$a$" in (folder / "grid-1-css.svg").read_text()
    assert "'=1+$a$" in pd.read_csv(folder / "grid-1-css.csv")["size"].tolist()
    assert len(list(folder.iterdir())) == 4 * 7 + 2
    with opened(folder / "index.html") as page:
        page.wait_for_selector("#figure-3 .legendtext", state="attached")
        assert page.locator("#figure-3 .legendtext").all_text_contents() == [HOSTILE, "=1+$a$"]


@pytest.mark.slow
def test_the_script_for_causes_writes_the_images_that_are_committed(model, tmp_path):
    chromium()
    few = {"limit": 3, "progress": False}
    interp.patch("demo", model, condition=["counter-all", "control"], out=tmp_path / "patch", **few)
    interp.patch("demo", model, over="spans", at=["mentions", "answer"], out=tmp_path / "spans", **few)
    interp.dial("demo", model, ffn="0", factors=[0, 1], max_new_tokens=2, out=tmp_path / "dial", **few)
    interp.attribute("demo", model, out=tmp_path / "attribute", **few)
    subprocess.run([sys.executable, ROOT / "analyses/figures_causes.py", tmp_path], cwd=tmp_path, check=True)
    written, committed = ({path.name for path in root.glob("figures/causes/*")} for root in (tmp_path, ROOT))
    assert written == committed == {"pks.png", "patching.png", "spans.png", "dial.png", "attribution.png"}


@pytest.mark.parametrize("text", ["=cmd()", "+1", "-1", "@a", "\t=1", " =1"])
def test_a_spreadsheet_runs_no_text(text):
    written = as_csv(pd.DataFrame({text: [text, "plain"], "mean": [-1.5, 2]}))
    assert list(csv.reader(io.StringIO(written))) == [[f"'{text}", "mean"], [f"'{text}", "-1.5"], ["plain", "2"]]


@pytest.mark.parametrize(
    "text", [HOSTILE, "a|b", "*a* _b_ `c` ~~d~~", "![x](y) [z]: w", "\\", "&amp; $1$ # 1.5 [1, 2]"]
)
def test_markdown_shows_text_as_it_is(text):
    tokens = MarkdownIt("js-default", {"html": True}).parse(as_markdown(TextTable("T", "N", ["a", "b"], [[text, "1"]])))
    cell = [token for token in tokens if token.type == "inline"][-2]
    assert [(child.type, child.content) for child in cell.children] == [("text", text)]


def test_latex_shows_text_as_it_is():
    written = as_latex(TextTable("50%", "a\n\nb", ["x"], [[r"[1] \input{/a} & $_#~^"]]))
    assert r"\caption{50\%. a b}" in written
    assert r"{[}1{]} \textbackslash{}input\{/a\} \& \$\_\#\textasciitilde{}\textasciicircum{} \\" in written
