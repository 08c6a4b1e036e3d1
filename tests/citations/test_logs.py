"""Citing as users do: logs, the model's own responses, the commands, and resuming."""

import json
import shutil

import pandas as pd
import pytest

import interp
from interp import DataWarning, InterpError
from interp.citations.attribution import Attributor
from interp.citations.summaries import cited_support
from tests import tiny
from tests.citation_oracle import ROW, SOURCES, STATEMENTS

pytestmark = pytest.mark.filterwarnings("ignore::interp.DataWarning")
LOG = [
    ROW | {"request_id": "req-007", "user": "ann", "latency": 1.5, "tags": ["a"], "score": 5},
    ROW | {"request_id": "req-003", "user": "bo", "latency": 2, "tags": [], "score": 1, "response": "At Basel."},
]


def test_a_log_keeps_its_ids_its_columns_and_all_its_passages(model, tmp_path):
    many = [f"Passage number {number} says little." for number in range(12)]
    rows = [*LOG, LOG[1] | {"request_id": 12345678901234567890123, "passages": many}]
    with pytest.warns(DataWarning, match="kept in the results, but not used: user, latency, tags, score"):
        run = interp.cite(tiny.write_jsonl(tmp_path / "log.jsonl", rows), model, progress=False)
    table = run.statements().drop_duplicates("example_id").set_index("example_id")
    own = table.loc["req-007", ["request_id", "user", "latency", "tags", "log_score", "question", "response"]]
    assert own.tolist() == ["req-007", "ann", 1.5, '["a"]', 5, ROW["question"], ROW["response"]]
    assert table.loc["12345678901234567890123", "request_id"] == "12345678901234567890123"
    assert run.citations["passage_number"].max() == 12
    assert run.responses.empty
    assert interp.cite(rows, model, top_k=2, progress=False).citations["passage_number"].max() == 2


def test_a_folder_never_shows_stale_cells_nor_a_thousand_columns(model, tmp_path, bare_pages):
    interp.cite(LOG, model, out=tmp_path, progress=False)
    interp.cite([LOG[0], LOG[1] | {"user": "cy"}], model, out=tmp_path, progress=False)
    assert set(interp.open_run(tmp_path).statements()["user"]) == {"ann", "cy"}
    wide = {f"key {number}": number for number in range(1_001)}
    assert json.loads(interp.cite([ROW | wide], model, progress=False).statements()["log_columns"][0]) == wide


def test_a_spreadsheet_gives_what_the_clean_log_gives(model, tmp_path):
    table = pd.DataFrame(LOG).assign(passages=lambda rows: rows["passages"].map(json.dumps))
    table.rename(columns={"request_id": "Request ID", "question": "Query"}).to_csv(
        tmp_path / "log.csv", sep=";", index=False
    )
    found, expected = (interp.cite(log, model, progress=False).citations for log in (tmp_path / "log.csv", LOG))
    pd.testing.assert_frame_equal(found, expected)


def test_without_a_response_each_condition_cites_the_models_own(model):
    settings = {"limit": 3, "condition": "clean,counter-all", "max_new_tokens": 6, "top_k": 2, "progress": False}
    written = interp.evaluate("demo", model, **settings).answers().set_index(["example_id", "condition"])["response"]
    run = interp.cite("demo", model, **settings)
    cited = run.statements().groupby(["example_id", "condition"])["response"].first()
    assert cited.to_dict() == written.to_dict()
    assert cited.groupby("example_id").nunique().max() == 2
    assert ("Responses", "6 the model's own, of which the token limit cut off 6") in run.header()
    assert run.unfinished() == 0


def test_a_row_needs_neither_an_answer_nor_a_response(model):
    rows = [{"question": ROW["question"], "passages": ROW["passages"]}, ROW, ROW | {"passages": []}]
    with pytest.warns(DataWarning, match="1 rows have no response, so the model writes its own: 1"):
        run = interp.cite(rows, model, max_new_tokens=4, progress=False)
    assert set(run.citations["example_id"]) == {"1", "2"}
    assert run.skipped[["example_id", "reason"]].to_numpy().tolist() == [["3", "it has no passages"]]


def test_a_column_called_answer_is_not_guessed_in_silence(model):
    rows = [{"question": ROW["question"], "passages": ROW["passages"], "answer": ROW["response"]}]
    with pytest.warns(DataWarning, match="give --field response=answer"):
        interp.cite(rows, model, max_new_tokens=2, progress=False)
    assert (
        interp.cite(rows, model, field="response=answer", progress=False).statements()["statement"].tolist()
        == STATEMENTS
    )


def test_a_response_that_does_not_fit_is_skipped_and_counted(model):
    many = {"passages": ["b\n" * 450], "response": "b\n" * 450}
    run = interp.cite([ROW, ROW | {"response": "far " * 5000}, ROW | many], model, progress=False)
    assert run.skipped[["example_id", "analysis"]].to_numpy().tolist() == [["2", "citations"], ["3", "citations"]]
    assert run.skipped["detail"][1] == "450 statements and 450 sources"
    assert run.unfinished() == 0


def test_an_interrupted_run_goes_on_and_ways_do_not_mix(model_folder, tmp_path, monkeypatch, bare_pages):
    settings = {"cite_by": "ablation", "ablations": 4, "out": tmp_path / "run", "progress": False}
    expected = interp.cite(LOG, model_folder, **settings | {"out": None}).citations
    calls, real = [], Attributor.cite

    def interrupted(self, *arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(self, *arguments)

    monkeypatch.setattr(Attributor, "cite", interrupted)
    with pytest.raises(KeyboardInterrupt):
        interp.cite(LOG, model_folder, **settings)
    assert interp.open_run(tmp_path / "run").unfinished() == 1
    for _ in range(2):
        pd.testing.assert_frame_equal(interp.cite(LOG, model_folder, **settings).citations, expected)
    assert len(calls) == 3
    for other, named in (({"cite_by": "attention"}, "--cite-by ablation"), ({"ablations": 5}, "--ablations 4")):
        with pytest.raises(InterpError, match=named):
            interp.cite(LOG, model_folder, **settings | other)


def test_a_logs_ids_never_mix_with_row_numbers(model_folder, tmp_path, bare_pages):
    file = tiny.write_jsonl(tmp_path / "log.jsonl", LOG)
    settings = {"top_k": 3, "condition": "clean", "out": tmp_path / "run", "progress": False}
    assert set(interp.probe(file, model_folder, target="response", **settings).contexts["example_id"]) == {"1", "2"}
    with pytest.raises(InterpError, match="row numbers for ids"):
        interp.cite(file, model_folder, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cite_by": "learned-attention"}, "interp cite fit"),
        ({"cite_by": "shap"}, "Choose from"),
        ({"citation_weights": "/no/such"}, "holds no citation weights"),
        ({"block_passage": 1}, "Leave out --block-passage"),
        ({"condition": "closed-book"}, "no passages to cite"),
        ({"ablations": 10**6}, "at most 10000"),
    ],
)
def test_bad_settings_get_one_error(model, settings, message):
    with pytest.raises(InterpError, match=message):
        interp.cite([ROW], model, progress=False, **settings)


def test_the_command_prints_and_stores_the_contracts_table(cli, model_folder, tmp_path):
    tiny.write_jsonl(tmp_path / "log.jsonl", [*LOG, ROW | {"request_id": "\x1b[2J", "response": "[red]So\x07."}])
    arguments = "cite", "--dataset", "log.jsonl", "--model", model_folder, "--out", "run"
    printed = cli(*arguments).stdout
    stored = pd.read_parquet(tmp_path / "run/citations")
    assert {"example_id", "statement", "passage", "source", "score"} <= set(stored)
    named = interp.open_run(tmp_path / "run").statements().query("example_id == 'req-007'")
    assert "North Sea" in named["source"].iloc[0]
    assert f"passage {named['passage_number'].iloc[0]}: {named['source'].iloc[0]}" in printed
    assert ("[red]So\\x07." in printed, "\x1b" in printed) == (True, False)
    assert len(json.loads(cli(*arguments, "--json").stdout)["citations"]) == len(stored) == 4 * len(SOURCES)

    lit = cli(*arguments, "--example", "req-007", "--statement", 1).stdout
    assert f"»{named['source'].iloc[0]}«" in " ".join(lit.split())
    for wrong in (("--example", "req-007", "--statement", 3), ("--statement", 1), ("check",)):
        assert cli(*arguments, *wrong).returncode == 2


def test_explain_takes_a_logged_response(cli, model_folder, tmp_path):
    tiny.write_jsonl(tmp_path / "log.jsonl", LOG)
    cli("detect", "score", "--dataset", "log.jsonl", "--model", model_folder)
    (of_the_log,) = tmp_path.glob("runs/*/risks.parquet")
    done = cli("explain", "--dataset", "log.jsonl", "--example", "req-003", "--model", model_folder)
    assert len(pd.read_parquet(of_the_log)) == 2
    assert (done.returncode, "1. At Basel. (reliance" in done.stdout, STATEMENTS[1] in done.stdout) == (0, True, False)
    own = "explain", "--model", model_folder, "--question", "Where?", "--passage", "In Bern. Not here."
    document = json.loads(cli(*own, "--response", "In Bern.", "--json").stdout)
    assert [row["source"] for row in document["citations"]] == ["In Bern.", "Not here."]
    assert "the model's own" in cli(*own, "--max-new-tokens", 3).stdout
    for wrong in ((*own, "--heads"), ("explain", "--dataset", "log.jsonl", "--example", "nobody")):
        assert cli(*wrong).returncode == 2


def test_the_support_that_citations_find():
    def cited(example_id, by_passage):
        labels = {"example_id": example_id, "method": "m", "condition": "c", "cited_by": "w", "statement_number": 1}
        return [labels | {"passage": index, "score": score} for index, own in enumerate(by_passage) for score in own]

    roles = {"a": "gold x gold x", "b": "x x gold gold", "c": "x x x x"}
    contexts = [
        {"example_id": id_, "condition": "c", "passages": [{"role": role} for role in own.split()]}
        for id_, own in roles.items()
    ]
    scores = [[5, 0], [3, 3], [1], [2]]  # a passage counts by its best source
    table = cited_support(pd.DataFrame([row for id_ in roles for row in cited(id_, scores)]), pd.DataFrame(contexts))
    assert table[["measure", "n", "mean", "chance"]].to_numpy().tolist() == [
        ["first_is_gold", 2, 0.5, 0.5],
        ["gold_found", 2, 0.25, 0.5],
    ]


@pytest.mark.slow
def test_two_workers_give_the_same(model_folder):
    settings = {"cite_by": "ablation", "ablations": 4, "progress": False}
    one, two = (interp.cite(LOG, model_folder, workers=count, **settings).citations for count in (1, 2))
    pd.testing.assert_frame_equal(one, two, atol=1e-4)


def test_a_copy_of_the_folder_reports_without_a_model(cli, model, tmp_path):
    interp.check_citations(LOG, model, ablations=4, fresh_ablations=4, out=tmp_path / "run", progress=False)
    printed = cli("report", shutil.copytree(tmp_path / "run", tmp_path / "copy")).stdout
    assert ("How faithful each way" in printed, "unfinished" in printed) == (True, False)
