"""A measure, a condition, a method and a decoder from a file outside the package, through public names alone."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import interp
from tests.processes import output_of
from tests.rows import assert_same_rows

SOURCE = """
import interp
from helpers import mean_norm

size = interp.Measure("ffn_size", lambda c: mean_norm(c.post_ffn - c.pre_ffn), unit="L2 norm")
flip = interp.Condition("reversed", lambda context, rng: context.passages[::-1])
twice = interp.Method(
    "draft-then-check",
    [
        interp.Stage("draft", "{passages}\\n{question}", max_new_tokens=4),
        interp.Stage("check", "{passages}\\nDraft: {draft}\\n{question}\\n[[reply]]\\nAnswer:", max_new_tokens=4),
    ],
)
sharper = interp.Decoder("sharper", lambda step: 2 * step.logprobs - step.closed_book_logprobs)
"""
OWN = {"condition": "flip", "method": "twice", "decoder": "sharper", "measure": "size"}
PROBED = ("condition", "method", "measure")  # a probe has no use for a decoder


@pytest.fixture
def own(tmp_path):
    folder = tmp_path / "code"
    folder.mkdir()
    (folder / "mine.py").write_text(SOURCE)
    (folder / "helpers.py").write_text("def mean_norm(states):\n    return states.norm(dim=-1).mean(-1)\n")
    yield folder / "mine.py"
    for name in ("helpers", "mine"):
        sys.modules.pop(name, None)


def flags(source, *options):
    return [part for option in options or OWN for part in (f"--{option}", f"{source}:{OWN[option]}")]


@pytest.mark.slow
def test_a_fresh_process_without_the_file_opens_the_run_and_draws_it(own, cli, model_folder, tmp_path):
    common = ["--model", model_folder, "--limit", 3, "--out", "run"]
    evaluated = cli("eval", *common, *flags(own, "condition", "method", "decoder"))
    probed = cli("pks", *common, *flags(own), "--details")
    assert (evaluated.returncode, probed.returncode) == (0, 0)
    assert "ffn_size by layer (L2 norm)" in probed.stdout
    run = interp.open_run("run")
    named = {option: f"{own}:{name}" for option, name in OWN.items()}
    assert_same_rows(run, interp.evaluate("demo", model_folder, limit=3, progress=False, **named))
    assert "mine" not in (run.path / "manifest.json").read_text()

    shutil.rmtree(own.parent)
    (run.path / "report.html").unlink()
    printed = output_of(f"""
import json, sys
import interp
run = interp.open_run({str(tmp_path / "run")!r})
run.measure_summary("ffn_size")
assert "plotly" not in sys.modules
(line,) = [trace for trace in run.plot_measure("ffn_size").data if trace.name]
run.write_report()
assert not {{"torch", "helpers"}} & set(sys.modules)
print(json.dumps([line.name, line.y, run.accuracy()[["method", "condition", "n"]].to_numpy().tolist()[-1]]))
""")
    name, drawn, accuracy = json.loads(printed)
    means = run.measure("ffn_size").groupby(["condition", "layer"])["value"].mean()
    assert (name, accuracy) == ("reversed (n = 3)", ["draft-then-check", "reversed", 3])
    np.testing.assert_allclose(drawn, means["reversed"] - means["clean"])
    assert 'id="measure-ffn_size"' in (run.path / "report.html").read_text()


def test_opening_a_folder_runs_nothing_that_its_manifest_names(own, cli, model_folder, tmp_path):
    assert cli("pks", "--model", model_folder, "--limit", 1, "--out", "run", *flags(own, *PROBED)).returncode == 0
    (tmp_path / "trap.py").write_text("open('sprung', 'w').close()")
    manifest = json.loads((tmp_path / "run/manifest.json").read_text())
    manifest["settings"] |= {name: ["trap.py:x", "trap:x"] for name in ("measure", "condition", "method")}
    manifest["settings"] |= dict.fromkeys(("decoder", "family"), "trap.py:x")
    (tmp_path / "run/manifest.json").write_text(json.dumps(manifest))
    assert cli("report", "run", "run").returncode == 0
    assert not (tmp_path / "sprung").exists()


@pytest.mark.usefixtures("bare_pages")
def test_an_edit_of_the_file_is_noticed_at_once(own, cli, model_folder, tmp_path):
    command = ["pks", "--model", model_folder, "--limit", 1, "--json", *flags(own, *PROBED)]
    first = json.loads(cli(*command).stdout)
    own.write_text(SOURCE.replace("c.post_ffn - c.pre_ffn", "c.post_ffn + c.pre_ffn"))
    done = cli(*command)
    second = json.loads(done.stdout)
    assert "warning: The measure ffn_size has changed" in done.stderr
    assert second["run"] == first["run"]
    assert second["measures"]["ffn_size"][0]["mean"] != first["measures"]["ffn_size"][0]["mean"]
    own.write_text(SOURCE.replace("[::-1]", "[::-2]"))
    assert json.loads(cli(*command).stdout)["run"] != first["run"]


def test_a_module_is_found_in_the_working_folder(own, cli, monkeypatch):
    monkeypatch.chdir(own.parent)
    before = list(sys.path)
    done = cli("contexts", "--limit", 1, "--json", "--condition", "clean,mine:flip")
    assert [json.loads(line)["condition"] for line in done.stdout.splitlines()] == ["clean", "reversed"]
    assert sys.path == before


@pytest.mark.parametrize(
    ("reference", "source", "message"),
    [
        ("none.py:x", "", "Cannot read"),
        ("file.py:sise", "import interp\nsize = interp.Measure('s', len)", "Did you mean 'size'"),
        ("file.py:x", "", "defines no 'x'"),
        ("file.py:x", "\n1 / 0", "raised ZeroDivisionError: division by zero ("),
        ("file.py:x", "def", "raised SyntaxError"),
        ("file.py:x", "x = lambda c: 1", 'interp.Measure("name", function)'),
        ("no_such_module:x", "", "No module named 'no_such_module'"),
        ("a/b:x", "", "neither a module nor a .py file"),
    ],
)
def test_a_bad_reference_gets_one_message(cli, tmp_path, reference, source, message):
    (tmp_path / "file.py").write_text(source)
    done = cli("pks", "--measure", reference)
    assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (2, 1, True)


@pytest.mark.usefixtures("bare_pages")
def test_a_study_finds_the_file_beside_its_own(own, model_folder, tmp_path):
    study_file = own.with_name("study.toml")
    study_file.write_text(f"""
models = [{model_folder!r}]
[settings]
limit = 2
work = ["eval", "probe"]
measure = "mine.py:size"
condition = ["mine.py:flip"]
method = "mine.py:twice"
[[grid]]
name = "decoders"
each = {{ decoder = ["greedy", "mine.py:sharper"] }}
""")
    # Two conditions of two questions: a draft once, a check for each decoder, and each question without passages.
    assert interp.run_study(study_file, dry_run=True, progress=False)["prompts"].sum() == 4 + 2 * 4 + 2
    study = interp.run_study(study_file, out=tmp_path / "study", progress=False)
    (_, greedy), (labels, sharper) = study.runs()
    assert labels["decoder"] == "sharper"
    assert greedy.answers()["response"].tolist() != sharper.answers()["response"].tolist()
    shutil.rmtree(own.parent)
    exhibit = interp.open_study(study.path).exhibits()["decoders-measure-ffn_size"]
    expected = sharper.measure_summary("ffn_size").query("condition == 'reversed'")["change"]
    assert exhibit.table.query("decoder == 'sharper'")["mean"].tolist() == expected.tolist()
    assert study.write_figures().with_name("decoders-measure-ffn_size.tex").is_file()


@pytest.mark.slow
def test_ray_workers_get_the_code_without_the_file(own, model_folder, tmp_path):
    named = {option: f"{own}:{name}" for option, name in OWN.items()}
    settings = {"limit": 3, "device": "cpu", "progress": False}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        alone = interp.evaluate("demo", model_folder, **settings, **named)
    finally:
        torch.set_num_threads(threads)
    script = f"""
import shutil, torch, interp
from interp.core import extensions
torch.set_num_threads(2)
values = {{option: extensions.load(reference) for option, reference in {named!r}.items()}}
shutil.rmtree({str(own.parent)!r})
interp.evaluate("demo", {model_folder!r}, workers=2, out={str(tmp_path / "run")!r}, **{settings!r}, **values)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    spread = interp.open_run(tmp_path / "run")
    assert_same_rows(spread, alone)
    assert spread.measure("ffn_size").equals(alone.measure("ffn_size"))
