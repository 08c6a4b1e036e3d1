import json

import pytest

from tests import tiny
from tests.processes import output_of

ROW = {"question": "What is the capital of France?", "answers": ["Paris"], "ctxs": [{"text": "It is Paris."}]}


def test_one_capture_serves_the_three_views(cli, model_folder, tmp_path):
    pks, css, attention = (
        cli(view, "--model", model_folder, "--limit", 5, "--details") for view in ("pks", "css", "attention")
    )
    assert [done.returncode for done in (pks, css, attention)] == [0, 0, 0]
    for expected in ("tiny-llama", "a sample of 5 out of 80", "5 eligible", "PKS by layer", "█", "report.html"):
        assert expected in pks.stdout
    assert "Margin" in css.stdout
    assert "Attention by passage and layer" in attention.stdout
    assert ["Probing" in done.stderr for done in (pks, css, attention)] == [True, False, False]
    (folder,) = (tmp_path / "runs").iterdir()
    assert folder.name.startswith("demo-tiny-llama-")


def test_other_settings_get_another_default_folder(cli, model_folder, tmp_path):
    for flags in ([], ["--limit", 2], ["--top-k", 5], ["--seed", 1], ["--top-k", 4]):
        assert cli("css", "--model", model_folder, "--limit", 1, *flags).returncode == 0
    assert len(list((tmp_path / "runs").iterdir())) == 3


def test_json_is_alone_on_standard_output(cli, model_folder):
    done = cli("pks", "--model", model_folder, "--limit", 1, "--condition", "counter-all", "--json")
    document = json.loads(done.stdout, parse_constant=pytest.fail)
    assert {row["condition"] for row in document["pks"]} == {"clean", "counter-all"}
    assert document["css"][0]["low"] is None
    assert json.loads(cli("report", document["run"], "--json").stdout) == document


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dataset", "absent.jsonl"], "absent.jsonl is neither a file nor a known data set"),
        (["--dataset", "broken.jsonl"], "broken.jsonl, line 2: not valid JSON"),
        (["--dataset", "unsupported.jsonl"], "no passage holds the answer"),
        (["--dataset", "bare.jsonl"], "--corpus"),
        (["--condition", "conter-all"], "Did you mean 'counter-all'"),
        (["--method", "magic"], "Unknown --method"),
        (["--limit", "0"], "--limit"),
        ([], "There is no model in ./absent-model"),
    ],
)
def test_bad_input_gets_one_message_and_the_data_is_checked_first(cli, tmp_path, arguments, message):
    (tmp_path / "broken.jsonl").write_text(json.dumps(ROW) + '\n{"question": oops}\n')
    tiny.write_jsonl(tmp_path / "unsupported.jsonl", [ROW | {"answers": ["Rome"]}])
    tiny.write_jsonl(tmp_path / "bare.jsonl", [{"question": "Where?", "answers": ["Paris"]}])
    done = cli("pks", "--model", "./absent-model", "--out", "run", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: ")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()


def test_report_needs_a_run(cli):
    done = cli("report", "nowhere")
    assert (done.returncode, "not a run folder" in done.stderr) == (2, True)


def test_contexts_marks_edits_and_says_who_is_not_eligible(cli, tmp_path):
    text = "It is Paris [bold]:smile:[/bold] \x1b[2J."
    done = cli(
        "contexts", "--dataset", tiny.write_jsonl(tmp_path / "d.jsonl", [ROW | {"ctxs": [text], "substitute": "Lyon"}])
    )
    assert "It is [Paris → Lyon] [bold]:smile:[/bold] \\x1b[2J." in done.stdout
    assert "not eligible: 1 (only one passage holds the answer)" in done.stdout
    assert "recall@5 100.0%" in done.stdout


def test_datasets(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERP_DATA_DIR", str(tmp_path))
    tiny.write_jsonl(tmp_path / "popqa.jsonl", [ROW])
    listed = {row["name"]: row for row in json.loads(cli("datasets", "--json").stdout)}
    assert set(listed) == {"demo", "demo-invented", "demo-facts", "nq", "nq-dpr", "triviaqa", "popqa", "2wiki"}
    assert {name for name, row in listed.items() if row["path"]} == {"demo", "demo-invented", "demo-facts", "popqa"}
    assert "CC BY-SA" in cli("datasets").stdout


def test_help_imports_nothing_heavy():
    printed = output_of("""
import sys
from interp.app.cli import app
app(["pks", "--help"], standalone_mode=False)
assert not {"torch", "transformers", "pandas", "numpy", "pyarrow", "plotly", "scipy"} & set(sys.modules)
""")
    assert "--dataset" in printed


def test_eval_and_pks_share_a_folder_and_their_generations(cli, model_folder, tmp_path):
    flags = ["--model", model_folder, "--method", "ideal-rag", "--limit", 2, "--max-new-tokens", 4]
    first, probed, again = cli("eval", *flags), cli("pks", *flags, "--details"), cli("eval", *flags, "--json")
    assert "ADR" in first.stdout
    assert "whether the answer is right" in probed.stdout
    assert ["ideal-rag external" in done.stderr for done in (first, probed, again)] == [True, False, False]
    assert "Loading" not in again.stderr
    assert json.loads(again.stdout)["accuracy"][0]["n"] == 2


def test_explain_shows_each_stage_in_order(cli, model_folder):
    flags = ["explain", "--model", model_folder, "--method", "ideal-rag", "--max-new-tokens", 4]
    printed = cli(
        *flags, "--question", "Where?", "--answer", "Paris", "--passage", "In Paris, [b]ok.", "--substitute", "Lyon"
    ).stdout
    places = [
        printed.index(part)
        for part in ("knowledge", "internal", "In Paris, [b]ok.", "external", "link", "[Paris → Lyon]", "CSS")
    ]
    assert places == sorted(places)
    document = json.loads(cli(*flags, "--example", "demo-02", "--json").stdout)
    assert {row["example_id"] for row in document["stages"]} == {"demo-02"}
    assert "no example 'absent'" in cli(*flags, "--example", "absent").stderr
