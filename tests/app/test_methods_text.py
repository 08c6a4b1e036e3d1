"""The exported paragraph says what was run, and the exported commands make the same run again."""

import hashlib
import shlex
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

import interp
from tests import tiny
from tests.display.test_export import compiled

pytestmark = pytest.mark.filterwarnings("ignore::interp.DataWarning")


@pytest.fixture
def questions(tmp_path):
    unsupported = {"id": "none", "question": "Who?", "answers": ["Ada Finch"], "passages": ["Nothing of it."]}
    return tiny.write_jsonl(tmp_path / "my 50% data.jsonl", [*tiny.DEMO[:4], unsupported])


def exported(cli, folder):
    assert cli("export", folder, "--format", "none").returncode == 0
    return folder / "paper"


@pytest.mark.slow
def test_the_paragraph_has_the_data_what_was_left_out_the_tests_and_the_works(cli, model_folder, questions, tmp_path):
    settings = {"limit": "all", "condition": "counter-all", "scale_ffn": "1=0.5", "progress": False}
    run = interp.probe(questions, model_folder, out=tmp_path / "run", **settings)
    paper = exported(cli, run.path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\hyphenpenalty=10000\sloppy"
        r"\begin{document}\input{run/paper/methods}\end{document}"
    )
    expected = [
        "tiny-llama",
        run.manifest["model"]["fingerprint"][:16],
        hashlib.sha256(Path(questions).read_bytes()).hexdigest(),
        "all 5 questions",
        "clean has n = 5",
        f"has n = 4, with 1 left out ({run.skipped['reason'].item()}: 1)",
        "The edits replace the answer in all its forms",
        "0.5",
        "t-test",
        f"torch {version('torch').partition('+')[0]}",
        "ReDeEP",
    ]
    for text in ((paper / "methods.md").read_text().replace("\\", ""), compiled(tmp_path / "paper.tex")):
        unbroken = text.replace("ﬁ", "fi").replace(" ", "")
        assert [words for words in expected if words.replace(" ", "") not in unbroken] == []
        assert "InstructRAG" not in text


@pytest.mark.parametrize(
    ("commands", "tables"),
    [
        (["pks --limit 3 --seed 4 --top-k 2 --condition counter-all --scale-head 1.0=0 --heads"], ["probes", "heads"]),
        (
            [
                "eval --limit 2 --method ralm,concise --max-new-tokens 3 --no-chat-template --edits published",
                "account --limit 3 --max-new-tokens 3 --no-chat-template --edits published --confirm-heads 2",
            ],
            ["responses", "accounts"],
        ),
        (["patch --limit 2", "patch --limit 2 --over spans --at mentions,answer"], ["patches", "maps"]),
        (["eval --limit 2 --max-new-tokens 3 --temperature 0.8 --samples 2"], ["responses", "samples"]),
        (["cite --limit 2 --max-new-tokens 4 --cite-by ablation --ablations 8"], ["citations"]),
        (["attribute --limit 2"], ["attributions"]),
    ],
)
@pytest.mark.slow
def test_the_commands_make_the_same_tables(cli, model_folder, questions, tmp_path, commands, tables):
    for command in commands:
        done = cli(*command.split(), "--dataset", questions, "--model", model_folder, "--out", "run")
        assert done.returncode == 0, done.stderr
    lines = (exported(cli, tmp_path / "run") / "repeat.sh").read_text().splitlines()
    assert len(lines) == len(commands)
    for program, *arguments in map(shlex.split, lines):
        done = cli(*arguments)
        assert (program, done.returncode) == ("interp", 0), done.stderr
    first, again = (interp.open_run(tmp_path / name) for name in ("run", "run-again"))
    for table in tables:
        rows = [pd.read_parquet(run.path / table).to_json() for run in (first, again)]
        assert rows[0] == rows[1] != "{}"


@pytest.mark.slow
def test_the_command_of_a_scored_log_gives_the_same_risks(cli, model_folder, tmp_path):
    scoring = ["detect", "score", "--dataset", tiny.STORED / "log.jsonl", "--model", model_folder, "--precision", "0.8"]
    assert cli(*scoring, "--out", "run").returncode == 0
    paper = exported(cli, tmp_path / "run")
    (line,) = (paper / "repeat.sh").read_text().splitlines()
    assert cli(*shlex.split(line)[1:]).returncode == 0
    first, again = (interp.open_run(tmp_path / name) for name in ("run", "run-again"))
    pd.testing.assert_frame_equal(first.risks, again.risks)
    assert first.manifest["detection"] == again.manifest["detection"]
    assert "RAGTruth" in (paper / "methods.md").read_text()


def test_what_no_command_can_give_is_named(cli, model, tmp_path):
    size = interp.Measure("size", lambda capture: capture.logprobs.sum())
    with model.intervene(interp.Site("ffn", layer=0, at="last"), add=0.5):
        run = interp.probe(tiny.DEMO[:2], model, measure=size, out=tmp_path / "run", progress=False)
    script = (exported(cli, run.path) / "repeat.sh").read_text()
    notes = [line for line in script.splitlines() if line.startswith("#")]
    assert all(any(words in note for note in notes) for words in ("no file", "an object", "only Python", "FILE.py"))


@pytest.mark.slow
def test_a_revision_is_pinned_and_is_in_the_commands(cli, tmp_path):
    probing = ["pks", "--model", "smollm2-135m", "--limit", "1", "--condition", "clean", "--top-k", "1", "--out", "run"]
    assert cli(*probing, "--revision", "main").returncode == 0
    commit = interp.open_run(tmp_path / "run").manifest["model"]["revision"]
    paper = exported(cli, tmp_path / "run")
    assert len(commit) == 40
    assert f"--revision {commit}" in (paper / "repeat.sh").read_text()
    assert f"revision {commit}" in (paper / "methods.md").read_text()
    assert cli(*probing, "--revision", commit).returncode == 0
    refused = cli(*probing, "--revision", "0" * 40)
    assert (refused.returncode, "revision" in refused.stderr) == (2, True)
