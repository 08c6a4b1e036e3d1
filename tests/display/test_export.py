"""Exporting any folder for a paper. LaTeX compiles what is written, and the PDF is read back."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

import interp
from interp.display.text_table import TextTable
from interp.display.typesetting import as_latex, printed_as_csv
from tests import tiny
from tests.browser import HOSTILE, chromium
from tests.scripted import scripted_run

pytestmark = pytest.mark.filterwarnings("ignore::interp.DataWarning")


def output_of(*command, cwd=None):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def compiled(document):
    """Its text. Nothing may stick out of its column or its page."""
    log = output_of("pdflatex", "-halt-on-error", "-no-shell-escape", document.name, cwd=document.parent)
    assert not re.search(r"Overfull \\hbox \(\d{2,}|Float too large|multiply defined", log), log[-3000:]
    return " ".join(output_of("pdftotext", "-layout", document.with_suffix(".pdf"), "-").replace("−", "-").split())


def inches(pdf):
    return float(re.search(r"Page size: +([\d.]+)", output_of("pdfinfo", pdf))[1]) / 72


@pytest.mark.slow
def test_a_run_exports_without_its_model_and_with_the_terminals_numbers(cli, model, tmp_path, monkeypatch):
    chromium()
    run = scripted_run(model, tmp_path / "run", ["Lyon"] * 9 + ["Paris"] * 3)
    stored = {file: file.read_bytes() for file in run.path.rglob("*.parquet")}
    monkeypatch.setattr("interp.runs.engine.workspace.started", None)
    assert cli("export", run.path).returncode == 0
    assert stored == {file: file.read_bytes() for file in run.path.rglob("*.parquet")}
    row = run.accuracy().query("condition == 'counter-all'").iloc[0]
    text = compiled(run.path / "paper/all.tex")
    assert re.search(
        rf"counter-all accuracy 12 0 25.0 ?\[8.9, 53.2\] 100.0 75.0 ?\[{row.adr_low:.1f}, {row.adr_high:.1f}\] 0.004",
        text,
    )
    assert "Accuracy (%)" in text

    figure = run.path / "paper/accuracy.pdf"
    assert inches(figure) == pytest.approx(3.3, abs=0.03)
    assert "95% intervals" not in output_of("pdftotext", figure, "-")
    assert r"95\% intervals" in (run.path / "paper/accuracy.figure.tex").read_text()
    boxes = re.findall(
        r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">(?:clean|ralm|100)<',
        output_of("pdftotext", "-bbox", figure, "-"),
    )
    assert min(float(bottom) - float(top) for top, bottom in boxes) > 7  # points


@pytest.mark.slow
def test_every_figure_of_a_run_has_a_papers_width(tmp_path):
    chromium()
    preview = interp.export(tiny.STORED / "run-1", out=tmp_path, formats="pdf,svg")
    figures = sorted(tmp_path.glob("*.pdf"))
    assert {"pks-change", "patching", "attention", "heads", "attribution"} <= {figure.stem for figure in figures}
    assert {round(inches(figure), 1) for figure in figures} <= {3.3, 6.7, 6.8}
    assert "Accuracy between methods (points)" in compiled(preview)


@pytest.mark.slow
def test_a_study_gets_the_adr_the_paired_test_and_the_difference_between_methods(model_folder, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        models = ["{model_folder}"]
        settings = {{limit = 3, max_new_tokens = 2, condition = "counter-all", method = "ralm,concise"}}
        [[grid]]
        each.size = [{{label = "50% & 巴黎 😀 \\u0007", top_k = 1}}, {{label = "\\\\input{{/etc/x}} é ß", top_k = 2}}]
    """)
    study = interp.run_study(tmp_path / "study.toml", out=tmp_path / "out", progress=False)
    text = compiled(interp.export(study, formats="none"))
    assert all(words in text for words in ("ADR", "Each run: Accuracy between methods", "(U+5DF4)", "input{/etc/x}"))
    table = pd.read_csv(study.path / "paper/each-run-accuracy-between-methods.csv")
    assert (table["run"].nunique(), "difference" in table, "p" in table) == (2, True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folders", "title"),
    [
        (["study-1"], "Each run: Accuracy"),
        (["adapter-1"], "Loss (nats per token)"),
        (["steering-1"], "The settings that were tried"),
        (["citation-weights-1"], "Predicting ablations"),
        (["detector-1-verdicts"], "AUC over responses, out of fold"),
        (["run-1-cited"], "How faithful each way of citing is"),
        (["run-1-accounts"], "Where each answer came from"),
        (["run-1-own"], "by layer"),
        (["run-1", "run-1"], "Differences from"),
    ],
)
def test_every_kind_of_folder_exports(folders, title, tmp_path):
    assert title in compiled(interp.export(*(tiny.STORED / name for name in folders), out=tmp_path, formats="none"))


def test_a_dials_folder_exports_as_a_comparison(model, tmp_path):
    interp.dial("demo", model, ffn=0, factors=[0, 1], limit=2, max_new_tokens=1, out=tmp_path, progress=False)
    interp.export(tmp_path, formats="none")
    assert sorted(set(pd.read_csv(tmp_path / "paper/the-dial.csv")["factor"])) == [0, 1]


def test_numbers_are_aligned_and_stay_numbers():
    rows = [["=a", "1,200", "-1.5 [-2.0, -0.3]*", "<0.001", HOSTILE], ["b", "3", "10.25", "–", "2"]]
    table = TextTable("T", "N", ["", "n", "change (nats)", "p", "text"], rows)
    latex = as_latex(table, "my table")
    assert r"\begin{tabular}{lrr@{\,}lrl}" in latex
    assert r"=a & $1{,}200$ & $-1.5\phantom{0}$ & $[-2.0, -0.3]${*} & ${<}0.001$" in latex
    assert r"\label{tab:my-table}" in latex
    assert printed_as_csv(table).splitlines()[:2] == [
        "group,n,change (nats),change (nats) low,change (nats) high,change (nats) note,p,text",
        f"'=a,1200,-1.5,-2.0,-0.3,*,<0.001,{HOSTILE}",
    ]


def test_a_missing_chromium_is_reported_before_the_run(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("BROWSER_PATH", raising=False)
    monkeypatch.setattr("choreographer.browsers.Chromium.find_browser", lambda **_: None)
    for arguments in (("run", "noise-small", "--format", "pdf"), ("export", tiny.STORED / "run-1", "--out", "paper")):
        done = cli(*arguments)
        assert (done.returncode, "needs Chrome or Chromium" in done.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_what_cannot_be_exported_gets_one_error(cli, model_folder, tmp_path):
    interp.capture("demo", model_folder, out=tmp_path / "captured", progress=False)
    stored = tiny.STORED
    for folders, message in (
        (["nowhere"], "has no manifest.json"),
        (["captured"], "no summary to export"),
        ([stored / "run-1", stored / "study-1"], "Only runs"),
    ):
        done = cli("export", *folders, "--format", "none")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
