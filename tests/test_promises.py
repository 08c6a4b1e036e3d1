"""Programs written against a release keep working, and what it stored still opens."""

import inspect
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import interp
from interp.app.run_tables import TABLES
from interp.app.study_manifest import STUDY_FOLDER
from interp.citations.weights import WEIGHTS_FOLDER
from interp.core.fingerprints import fingerprint
from interp.detection.stored import DETECTOR_FOLDER
from interp.model.adapter import ADAPTER_FOLDER
from interp.model.steering import STEERING_FOLDER
from interp.runs.manifests import RUN_FOLDER
from tests import surface
from tests.detection.test_detector import ROWS
from tests.tiny import STORED

TESTS = Path(__file__).parent


def test_nothing_that_the_manual_has_shown_is_lost():
    promised, now = surface.items((TESTS / "surface.txt").read_text().splitlines()), surface.items(surface.lines())
    optional_now = {(start, word.partition("=")[0]) for start, word in now}  # an argument may gain a default
    assert not promised - now - optional_now, "A released name, flag or column is gone."
    assert not surface.shown_in_the_manual() - promised, "Run: python -m tests.surface"


def test_every_public_call_has_types_and_describes_its_arguments_and_its_result():
    for start, _ in surface.items(surface.python()):
        owner, _, member = start.removeprefix("python ").partition(".")
        value = getattr(getattr(interp, owner, None), member, None) if member else getattr(interp, owner)
        if not (inspect.isfunction(value) or (not member and owner in surface.CONSTRUCTED)):
            continue
        described = inspect.getdoc(value)
        assert inspect.isclass(value) or "\nReturns:\n" in described, start
        for name, parameter in inspect.signature(value).parameters.items():
            if name not in ("self", "settings"):
                assert re.search(rf"\n    \**{name}: ", described), (start, name)
                assert parameter.annotation is not parameter.empty, (start, name)


def test_every_format_has_a_stored_folder():
    kinds = RUN_FOLDER, STUDY_FOLDER, ADAPTER_FOLDER, STEERING_FOLDER, DETECTOR_FOLDER, WEIGHTS_FOLDER
    assert all((STORED / f"{kind.name}-{number + 1}").is_dir() for kind in kinds for number in range(kind.version))


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (interp.Measure("size", len), "dfd8bcb247cde05a"),
        (interp.Condition("same", list), "7076a3546e0d8bf5"),
        (interp.Decoder("plain", abs), "a1e66b70b13557af"),
        (interp.Family("mine"), "adf27f729c8af528"),
        (interp.Method("ask", [interp.Stage("answer", "{passages} {question}")]), "866c94726ec4a44d"),
        (
            [interp.Passage("a", "b"), interp.Ineligible, interp.Context, interp.Capture, interp.InterpError],
            "e039b61594ed4b2f",
        ),
    ],
)
def test_a_users_value_has_the_fingerprint_that_released_folders_hold(value, stored):
    assert fingerprint(value)[:16] == stored


def test_a_run_of_format_1(cli, tmp_path):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    run = interp.open_run(folder)
    for table in (path.name for path in folder.iterdir() if path.name in TABLES):
        stored = pd.read_parquet(folder / table)
        assert getattr(run, table)[stored.columns].shape == stored.shape
    probes = pd.read_parquet(folder / "probes").query("method == 'ralm'").set_index(["condition", "example_id"])
    moved = (probes["logprobs"]["counter-all"] - probes["logprobs"]["clean"]).map(lambda tokens: np.abs(tokens).sum())
    css = run.css().query("method == 'ralm' and condition == 'counter-all'")
    assert (css["n"].item(), css["mean"].item()) == (2, pytest.approx(moved.mean()))
    printed = cli("report", folder, "--details")
    assert (printed.returncode, run.unfinished()) == (0, 0)
    assert all(title in printed.stdout for title in ("Accuracy", "PKS by layer", "heads", "margin", "leave-one-out"))


def test_a_run_of_format_1_with_accounts(cli, tmp_path):
    folder = shutil.copytree(STORED / "run-1-accounts", tmp_path / "run")
    run = interp.open_run(folder)
    stored = pd.read_parquet(folder / "accounts")
    assert run.accounts[stored.columns].shape == stored.shape
    parts = run.account().query("condition == 'counter-all'").set_index("part")["mean"]
    assert parts["ffn"] == pytest.approx(stored.query("condition == 'counter-all'")["ffn"].map(sum).mean(), abs=1e-5)
    printed = cli("report", folder, "--details")
    assert (printed.returncode, run.unfinished()) == (0, 0)
    assert all(title in printed.stdout for title in ("Where the choice comes from", "Controls for the change in PKS"))


def test_a_run_of_format_1_with_a_map_and_samples(cli, tmp_path):
    folder = shutil.copytree(STORED / "run-1-maps", tmp_path / "run")
    run = interp.open_run(folder)
    stored = pd.read_parquet(folder / "maps").query("cells == 'all'")
    np.testing.assert_allclose(run.patch_map()["estimate"], np.stack(stored["change"]).mean(0))
    assert run.patch_map()["is_exact"].sum() == 2
    second = run.answers().query("sample == 1")["response"]
    assert sorted(second) == sorted(pd.read_parquet(folder / "samples")["text"])
    printed = cli("report", folder, "--details")
    assert (printed.returncode, run.unfinished()) == (0, 0)
    assert all(words in printed.stdout for words in ("residual 0 at last: add 0.5", "largest patches over spans"))


def test_a_run_of_format_1_of_a_hybrid_with_its_jobs(cli, tmp_path):
    folder = shutil.copytree(STORED / "run-1-hybrid", tmp_path / "run")
    run = interp.open_run(folder)
    stored = pd.read_parquet(folder / "accounts").query("condition == 'counter-all'")
    parts = run.account().query("condition == 'counter-all'").set_index("part")["mean"]
    assert parts["recurrent"] == pytest.approx(stored["recurrent"].map(np.nansum).mean(), abs=1e-5)
    assert np.isnan(run.probes["attention_entropy"].iloc[0]).tolist() == [True, False, True, False, True]
    assert (cli("export", folder, "--format", "none").returncode, run.unfinished()) == (0, 0)
    commands = (folder / "paper/repeat.sh").read_text().splitlines()
    assert [command.split()[1] for command in commands] == ["account", "pks"]


def test_a_run_of_format_1_with_a_users_values(cli, tmp_path):
    folder = shutil.copytree(STORED / "run-1-own", tmp_path / "run")
    run = interp.open_run(folder)
    (table,) = folder.glob("measure-*")
    sizes = pd.read_parquet(table).set_index(["condition", "example_id"])["values"]
    change = run.measure_summary("ffn_size").query("condition == 'reversed'")["change"]
    np.testing.assert_allclose(change, np.mean((sizes["reversed"] - sizes["counter-all"]).tolist(), 0))
    assert run.answers()["response"].tolist() == run.responses.query("stage == 'check'")["text"].tolist()
    assert "reversed" in set(run.rates().query("measure == 'follow_rate'")["condition"])
    printed = cli("report", folder, "--details")
    assert (printed.returncode, run.unfinished()) == (0, 0)
    assert all(name in printed.stdout for name in ("ffn_size by layer", "sharper", "text of draft"))


def test_a_released_run_is_extended_with_a_users_measure(tmp_path):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    stored = interp.open_run(folder)
    settings = {name: stored.manifest["settings"][name] for name in ("limit", "top_k", "max_new_tokens")}
    settings["edits"] = "published"
    total = interp.Measure("total", lambda capture: capture.logprobs.sum())
    examples = list(stored.contexts["example_id"])
    run = interp.probe(
        "demo", STORED / "model", example=examples, condition="counter-all", measure=total, out=folder, **settings
    )
    before = interp.open_run(STORED / "run-1").scores().query("method == 'ralm'")
    np.testing.assert_allclose(run.measure("total")["value"], before["logprob"], atol=1e-3)


def test_its_banks_serve_a_new_run():
    settings = {"method": "ideal-rag", "limit": 1, "max_new_tokens": 2, "progress": False}
    run = interp.evaluate("demo", STORED / "model", banks=STORED / "run-1", **settings)
    assert sorted(run.banks["text"]) == sorted(interp.open_run(STORED / "run-1").banks["text"])


def test_a_steering_of_format_1_and_a_run_with_it(cli, tmp_path):
    steering, stored = interp.Steering(STORED / "steering-1"), interp.open_run(STORED / "run-1-steered")
    assert steering.heads(gate=True).to_numpy().tolist() == stored.manifest["steering"]["heads"]
    assert steering.trials()["chosen"].sum() == 2
    settings = {name: stored.manifest["settings"][name] for name in ("per_cell", "condition", "max_new_tokens")}
    run = interp.evaluate(STORED / "steered.jsonl", STORED / "model", steer=steering, gate=True, **settings)
    assert run.answers()["response"].equals(stored.answers()["response"])
    assert stored.cells()["seconds"].notna().all()
    printed = cli("report", shutil.copytree(stored.path, tmp_path / "run"), "--details")
    assert (printed.returncode, "Resists, learns and keeps" in printed.stdout) == (0, True)


def test_an_adapter_of_format_1():
    adapter, settings = interp.Adapter(STORED / "adapter-1"), {"limit": 1, "condition": "clean", "progress": False}
    assert adapter.examples()["split"].tolist() == ["train"] * 2 + ["held-out"] * 2
    model = interp.load_model(STORED / "model")
    plain, adapted = (interp.probe("demo", model, exclude=adapter, adapter=one, **settings) for one in (None, adapter))
    assert abs(adapted.scores()["logprob"].item() - plain.scores()["logprob"].item()) > 1e-3


def test_a_detector_of_format_1():
    model = interp.load_model(STORED / "model")
    scored = interp.detect(STORED / "detector-1", ROWS[8:10], model, progress=False)
    assert scored.responses["risk"].tolist() == pytest.approx(
        [0.22303, 0.56721], abs=1e-4
    )  # as the first release scored them


def test_a_study_of_format_1(tmp_path):
    study = interp.open_study(STORED / "study-1")
    assert study.table("accuracy")[["model", "top_k", "n"]].drop_duplicates().to_numpy().tolist() == [
        ["SmolLM2-135M-Instruct", 2, 2]
    ]
    assert study.write_figures(tmp_path).is_file()


def test_a_run_of_the_first_release_resumes_where_it_stopped(tmp_path):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    whole = interp.open_run(STORED / "run-1")
    shutil.rmtree(folder / "probes")
    settings = {name: whole.manifest["settings"][name] for name in ("limit", "top_k", "max_new_tokens", "method")}
    settings["edits"] = "published"
    resumed = interp.evaluate("demo", STORED / "model", condition="counter-all", probes=True, out=folder, **settings)
    assert resumed.responses.equals(whole.responses)
    np.testing.assert_allclose(resumed.scores()["logprob"], whole.scores()["logprob"], atol=1e-3)


def test_a_run_of_format_1_with_sound_edits(cli, tmp_path):
    folder = shutil.copytree(STORED / "run-1-sound", tmp_path / "run")
    run = interp.open_run(folder)
    stored = pd.read_parquet(folder / "contexts")
    assert sorted(map(list, run.contexts["substitute_aliases"])) == sorted(map(list, stored["substitute_aliases"]))
    assert any(map(len, stored["substitute_aliases"]))
    printed = cli("report", folder, "--details")
    assert (printed.returncode, run.unfinished(), dict(run.header())["Edits"][:6]) == (0, 0, "sound:")


def test_a_run_of_an_earlier_release_counts_as_published(tmp_path):
    folder = shutil.copytree(STORED / "run-1-accounts", tmp_path / "run")
    assert dict(interp.open_run(folder).header())["Edits"].startswith("published:")
    with pytest.raises(interp.InterpError, match="made with --edits published, not sound"):
        interp.account("demo", STORED / "model", out=folder, progress=False)


def test_citation_weights_of_format_1_and_a_run_with_them(cli, tmp_path):
    stored = interp.open_run(STORED / "run-1-cited")
    found = interp.cite(STORED / "log.jsonl", STORED / "model", citation_weights=STORED / "citation-weights-1")
    pd.testing.assert_frame_equal(found.citations, stored.citations, atol=1e-4)
    printed = cli("report", shutil.copytree(stored.path, tmp_path / "run"), "--details")
    assert (printed.returncode, stored.unfinished(), "learned-attention" in printed.stdout) == (0, 0, True)


def test_a_detector_of_format_1_with_thresholds_and_its_verdicts():
    stored = interp.open_run(STORED / "run-1-verdicts")
    found = interp.detect(STORED / "detector-1-verdicts", STORED / "log.jsonl", STORED / "model", progress=False)
    same = stored.risks.columns.drop("verdict")
    pd.testing.assert_frame_equal(found.responses[same], stored.risks[same], atol=1e-4, check_dtype=False)
    assert stored.risks["verdict"].tolist() == ["supported", "supported", "unsupported"]
    # Its risk is low for "In Spain.", but the passage contradicts that.
    assert found.responses["reason"].fillna("").tolist() == ["", "contradicted", "not-found"]


def test_a_detector_of_format_1_that_checks_evidence_and_its_run():
    stored = interp.open_run(STORED / "run-1-evidence")
    found = interp.detect(STORED / "detector-1-evidence", STORED / "log.jsonl", STORED / "model", progress=False)
    pd.testing.assert_frame_equal(found.responses[list(stored.risks)], stored.risks, atol=1e-3, check_dtype=False)
    assert stored.statements()["source"].fillna("").tolist() == ["It ends in the North Sea.", "", ""]
    assert stored.evidence["finding"][0] == "entailed"


def test_a_run_of_format_1_on_a_conversation_that_has_grown(cli, tmp_path):
    stored = interp.open_run(STORED / "run-1-conversations")
    first = stored.contexts.iloc[0]
    assert ([turn["role"] for turn in first["history"]], list(first["passage_names"])) == (
        ["user", "assistant"],
        ["[3]", "[7]"],
    )
    found = interp.cite(STORED / "conversations.jsonl", STORED / "model", progress=False)
    pd.testing.assert_frame_equal(found.statements(), stored.statements(), atol=1e-4)
    printed = cli("report", shutil.copytree(stored.path, tmp_path / "run"), "--details")
    assert (printed.returncode, stored.unfinished(), "its row cannot be read" in printed.stdout) == (0, 0, True)
