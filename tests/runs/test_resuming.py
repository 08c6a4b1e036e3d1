import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import interp
from interp import InterpError
from interp.model import prober as probe_module
from interp.runs.folder import RunFolder
from tests import tiny
from tests.processes import output_of
from tests.rows import assert_same_rows
from tests.scripted import rewrite

pytestmark = pytest.mark.usefixtures("bare_pages")


@pytest.fixture
def passes(monkeypatch):
    """One entry for each prompt that the model reads, but for the start that all share."""
    seen, real = [], probe_module.Prober._capture

    def counting(prober, batch):
        seen.extend(planned for planned in batch if planned.prompt.passage_spans)
        return real(prober, batch)

    monkeypatch.setattr(probe_module.Prober, "_capture", counting)
    return seen


def test_a_larger_limit_does_only_what_is_missing(model, tmp_path, passes):
    small = interp.probe("demo", model, limit=3, out=tmp_path, progress=False)
    first = len(passes)
    large = interp.probe("demo", model, limit=6, out=tmp_path, progress=False)
    assert first == len(small.probes) < len(large.probes) == len(passes)
    assert_same_rows(large, interp.probe("demo", model, limit=6, progress=False))


def test_a_smaller_limit_shows_its_own_sample(model, tmp_path):
    interp.probe("demo", model, limit=6, out=tmp_path, progress=False)
    smaller = interp.probe("demo", model, limit=3, out=tmp_path, progress=False)
    assert set(smaller.pks().query("condition == 'clean'")["n"]) == {3}
    assert set(interp.open_run(tmp_path).pks().query("condition == 'clean'")["n"]) == {6}


def test_conditions_and_targets_can_be_added(model, tmp_path):
    interp.probe("demo", model, limit=3, condition="counter-all", target="substitute", out=tmp_path, progress=False)
    both = {"limit": 3, "target": "gold,substitute", "progress": False}
    assert_same_rows(interp.probe("demo", model, out=tmp_path, **both), interp.probe("demo", model, **both))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "--seed 0, not 1"),
        ({"top_k": 3}, "--top-k 5, not 3"),
        ({"divergence": "redeep"}, "--divergence jsd"),
        ({"dtype": "bfloat16"}, "--dtype float32"),
        ({"chat_template": False}, "--chat-template"),
        ({"order": "best-last"}, "--order"),
        ({"retriever": "bm25"}, "--retriever"),
        ({"dataset": tiny.DEMO[:9]}, "other data"),
    ],
)
def test_settings_that_change_results_never_mix(model_folder, tmp_path, change, message):
    settings = {
        "dataset": "demo",
        "model": model_folder,
        "limit": 2,
        "device": "cpu",
        "out": tmp_path,
        "progress": False,
    }
    interp.probe(**settings)
    before = (tmp_path / "manifest.json").read_text()
    with pytest.raises(InterpError, match=message):
        interp.probe(**settings | change)
    assert (tmp_path / "manifest.json").read_text() == before


def test_other_weights_under_the_same_name_are_noticed(tmp_path):
    settings = {"model": tiny.save(tmp_path / "model"), "limit": 2, "out": tmp_path / "run", "progress": False}
    interp.probe(**settings)
    tiny.save(tmp_path / "model", seed=1)
    with pytest.raises(InterpError, match="other weights"):
        interp.probe(**settings)


def test_stored_contexts_that_would_now_be_built_otherwise_are_noticed(model, tmp_path, monkeypatch):
    interp.probe("demo", model, limit=2, out=tmp_path, progress=False)
    monkeypatch.setattr("interp.data.conditions.case.Case._given_substitutes", lambda *_: ["Zork"])
    with pytest.raises(InterpError, match="another substitute"):
        interp.probe("demo", model, limit=3, out=tmp_path, progress=False)


def test_ctrl_c_keeps_every_finished_probe(model_folder, cli, monkeypatch, tmp_path):
    real, calls = probe_module.Prober._capture, iter(range(99))

    def interrupted(prober, batch):
        if batch[0].serves and next(calls) == 4:
            raise KeyboardInterrupt
        return real(prober, batch)

    monkeypatch.setattr(probe_module.Prober, "_capture", interrupted)
    done = cli("pks", "--model", model_folder, "--limit", 3, "--out", "run")
    assert (done.returncode, "same command goes on" in done.stderr) == (1, True)
    assert len(pd.read_parquet(tmp_path / "run/probes")) == 4
    assert "unfinished" in cli("report", "run").stdout


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_rows_and_a_second_process_is_refused(model_folder, tmp_path):
    arguments = ["pks", "--model", model_folder, "--limit", "all", "--out", str(tmp_path / "run")]
    folder = RunFolder(tmp_path / "run")
    eager = "import interp.runs.folder as f, interp.app.cli as c; f.SECONDS_BETWEEN_PARTS = 0; c.main()"
    with subprocess.Popen([sys.executable, "-c", eager, *arguments], stdout=subprocess.DEVNULL) as first:
        try:
            while len(folder.parts("probes")) < 20 and first.poll() is None:
                time.sleep(0.01)
            first.send_signal(signal.SIGSTOP)
            second = subprocess.run([sys.executable, "-m", "interp", *arguments], capture_output=True, text=True)
        finally:
            first.kill()
    assert (second.returncode, "Another process" in second.stderr) == (2, True)
    finished = {part: part.read_bytes() for part in folder.parts("probes")}
    stored = len(pd.read_parquet(folder.path / "probes"))

    subprocess.run([sys.executable, "-m", "interp", *arguments], check=True, capture_output=True)
    resumed = interp.open_run(folder.path)
    assert 0 < stored < len(resumed.probes)
    assert all(part.read_bytes() == content for part, content in finished.items())
    assert_same_rows(resumed, interp.probe("demo", model_folder, limit="all", progress=False))


@pytest.mark.slow
def test_a_finished_run_prints_without_torch(model_folder, tmp_path):
    model = str(shutil.copytree(model_folder, tmp_path / "model"))
    interp.probe("demo", model, limit=2, out=tmp_path / "run", progress=False)
    printed = output_of(f"""
import sys
from interp.app.cli.commands import app
for view in ("pks", "css", "attention"):
    app([view, "--model", {model!r}, "--limit", "2", "--out", {str(tmp_path / "run")!r}], standalone_mode=False)
app(["report", {str(tmp_path / "run")!r}], standalone_mode=False)
app(["contexts", "--limit", "2"], standalone_mode=False)
assert "torch" not in sys.modules
""")
    assert printed.count("The change in PKS (nats)") == 2


@pytest.mark.slow
def test_memory_is_flat_over_a_thousand_examples(model_folder, tmp_path):
    small, large = output_of(f"""
import interp
from interp.probes import compute as probes
rows = [{{"question": f"In what year was bridge {{n}} built?", "answers": [str(1000 + n)],
          "ctxs": [f"It was built in {{1000 + n}}." + " It is long." * 30]}} for n in range(1000)]
peaks, real = [], probes._columns
probes._columns = lambda *args: peaks.append(peak()) or real(*args)
interp.probe(rows, {model_folder!r}, limit="all", condition="clean")
print(peaks[100], peaks[-1])
""").split()
    assert int(large) - int(small) < 60e6


def test_an_account_owes_nothing_in_a_condition_that_only_the_probes_asked_for(model, tmp_path, bare_pages):
    settings = {"limit": 3, "max_new_tokens": 2, "out": tmp_path, "progress": False}
    interp.probe("demo", model, **settings)
    interp.account("demo", model, **settings)
    run = interp.open_run(tmp_path)
    assert "counter-mix" in {*run.probes["condition"]} - {*run.accounts["condition"]}
    assert run.unfinished() == 0
    rewrite(tmp_path, "accounts", lambda rows: rows[rows["condition"] == "clean"])
    assert interp.open_run(tmp_path).unfinished() == 3
