"""A log grows and is corrected. Only what is new is computed, and nothing stale is ever shown."""

import json
import re
import shutil

import pandas as pd
import pytest

import interp
from interp import DataWarning, InterpError
from interp.citations.attribution import CitingAnalysis
from interp.runs import folder as folder_module
from tests import tiny
from tests.oracle import Oracle

pytestmark = pytest.mark.filterwarnings("ignore::interp.DataWarning")


def row(number, **changes):
    passages = [f"Hut {number} has {number + 2} beds.", *["Soup is served."] * (number // 3)]
    said = {"question": f"How many beds has hut {number}?", "response": f"Hut {number} has {number + 2} beds."}
    return {"id": f"r{number}", "passages": passages, "user": "ann", **said} | changes


def log(count):
    return list(map(row, range(count)))


@pytest.fixture
def computed(monkeypatch):
    """The ids of the responses that the model is given to read."""
    ids, real = [], CitingAnalysis.job_for

    def counting(self, prompts, context):
        ids.append(context.example_id)
        return real(self, prompts, context)

    monkeypatch.setattr(CitingAnalysis, "job_for", counting)
    return ids


@pytest.fixture(params=["cite", "detect"])
def job(request, model_folder):
    """Gives the whole folder's results."""

    def run(rows, out=None, **settings):
        found = getattr(interp, request.param)(dataset=rows, model=model_folder, out=out, progress=False, **settings)
        whole = interp.open_run(found.path if request.param == "cite" else found.folder)
        table = whole.statements() if request.param == "cite" else whole.risks
        return table.sort_values("example_id", ignore_index=True)

    return run


def explorer_data(page):
    return json.loads(re.search(r'(?s)id="explorer-data"[^>]*>(.*?)</script>', page.read_text())[1])


def on_the_page(folder):
    return sorted(id_ for id_, *_ in explorer_data(folder / "report.html")["questions"])


def test_only_the_new_rows_are_computed_and_the_page_covers_all(job, computed, tmp_path):
    job(log(3), tmp_path)
    computed.clear()
    grown = job(log(5), tmp_path)
    assert sorted(computed) == ["r3", "r4"]
    assert on_the_page(tmp_path) == [f"r{number}" for number in range(5)]
    pd.testing.assert_frame_equal(grown, job(log(5)), atol=1e-4)
    data = interp.open_run(tmp_path).manifest["data"]
    assert (data["questions"], [version["questions"] for version in data["earlier"]]) == (5, [3])


@pytest.mark.parametrize("settings", [{"limit": 1}, {"example": "r2"}, {"dataset": 2}], ids=str)
def test_a_part_of_the_log_leaves_the_rest_as_it_is(job, computed, tmp_path, settings):
    whole = job(log(4), tmp_path)
    computed.clear()
    settings = dict(settings)
    pd.testing.assert_frame_equal(job(log(settings.pop("dataset", 4)), tmp_path, **settings), whole)
    assert (computed, len(on_the_page(tmp_path))) == ([], 4)
    assert interp.open_run(tmp_path).manifest["data"]["questions"] == 4


def test_a_log_that_has_lost_its_oldest_rows_keeps_their_results(job, tmp_path):
    labelled = [row(number, label=number % 2) for number in range(5)]
    job(labelled[:3], tmp_path)
    pd.testing.assert_frame_equal(job(labelled[2:], tmp_path), job(labelled), atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"response": "Hut 1 has 90 beds. It is red."},
        {"question": "And how many?"},
        {"passages": ["Hut 1 has no beds."]},
        {"history": [["Is there a hut?", "Yes."]]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_row_is_computed_anew_and_its_old_result_is_kept_apart(job, computed, tmp_path, change):
    job(log(3), tmp_path)
    old = pd.read_parquet(tmp_path / "citations").query("example_id == 'r1'").reset_index(drop=True)
    corrected = [row(0), row(1, **change), row(2)]
    computed.clear()
    with pytest.warns(DataWarning, match=r"rows have changed .*: r1\. .* kept in .*replaced"):
        found = job(corrected, tmp_path)
    assert computed == ["r1"]
    pd.testing.assert_frame_equal(found, job(corrected), atol=1e-4)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "replaced/1/citations"), old)


def test_a_changed_row_that_is_not_asked_for_is_not_shown_either(job, tmp_path):
    job(log(3), tmp_path)
    found = job([row(0), row(1, response="No."), row(2)], tmp_path, example="r0")
    assert list(found["example_id"]) == on_the_page(tmp_path) == ["r0", "r2"]


def test_an_interruption_while_rows_are_set_aside_leaves_nothing_stale(job, tmp_path, monkeypatch):
    job(log(3), tmp_path)
    corrected, real, written = [row(0), row(1, response="No."), row(2)], folder_module._write_part, []

    def interrupted(part, rows):
        written.append(part)
        if len(written) == 3:
            raise KeyboardInterrupt
        real(part, rows)

    monkeypatch.setattr(folder_module, "_write_part", interrupted)
    with pytest.raises(KeyboardInterrupt):
        job(corrected, tmp_path)
    pd.testing.assert_frame_equal(job(corrected, tmp_path), job(corrected), atol=1e-4)


def test_new_cells_and_mended_rows(job, computed, tmp_path):
    job([row(0), row(1, passages=[{"url": "x"}]), row(2, passages=[])], tmp_path)
    assert interp.open_run(tmp_path).skipped.set_index("example_id")["reason"]["r1"] == "its row cannot be read"
    mended = [row(0, user="bo", stars=5), row(1), row(2)]
    computed.clear()
    found = job(mended, tmp_path)
    assert (sorted(computed), len(interp.open_run(tmp_path).skipped)) == (["r1", "r2"], 0)
    pd.testing.assert_frame_equal(found, job(mended), atol=1e-4)


@pytest.mark.parametrize(
    ("other", "settings", "message"),
    [
        ([row(number, response="No.") for number in range(3)], {}, "other data: of the 3 ids .* 3 now read otherwise"),
        ([row(7), row(8)], {}, "other data: none of its rows"),
        (log(4), {"source_unit": "passage"}, "--source-unit sentence"),
    ],
)
def test_another_log_never_replaces_this_one(job, tmp_path, other, settings, message):
    before = job(log(3), tmp_path)
    with pytest.raises(InterpError, match=message):
        job(other, tmp_path, **settings)
    pd.testing.assert_frame_equal(job(log(3), tmp_path), before)


@pytest.mark.parametrize("command", [("cite",), ("detect", "score")], ids=" ".join)
def test_the_same_command_finds_its_folder_without_out(cli, command, model_folder, computed, tmp_path, bare_pages):
    def run(rows, name="log.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tiny.write_jsonl(tmp_path / name, rows)
        computed.clear()
        assert cli(*command, "--dataset", name, "--model", model_folder).returncode == 0
        return len(computed), len(list(tmp_path.glob("runs/*")))

    assert [run(log(count)) for count in (2, 4, 5, 2)] == [(2, 1), (2, 1), (1, 1), (0, 1)]
    assert run([*log(5), row(5)], "other/log.jsonl") == (6, 2)
    assert run([row(number, response="No.") for number in range(5)]) == (5, 3)


def test_other_verdicts_are_for_the_whole_folder_or_for_none(model_folder, tmp_path, bare_pages):
    settings = {"dataset": log(3), "model": model_folder, "out": tmp_path, "progress": False}
    interp.detect(**settings)
    with pytest.raises(InterpError, match="risks of 2 other responses, from another detector or another --precision"):
        interp.detect(**settings, precision=0.8, example="r1")
    assert len(interp.detect(**settings, precision=0.8).responses) == 3
    assert len(interp.detect(**settings, precision=0.8, example="r1").responses) == 1


def test_a_folder_of_the_last_release_grows(tmp_path, computed, bare_pages):
    folder = shutil.copytree(tiny.STORED / "run-1-cited", tmp_path / "run")
    rows = [json.loads(line) for line in (tiny.STORED / "log.jsonl").read_text().splitlines()]
    settings = {"citation_weights": tiny.STORED / "citation-weights-1", "out": folder, "progress": False}
    longer = [*rows, {key: "new" if "id" in key else value for key, value in rows[0].items()}]
    run = interp.cite(longer, tiny.STORED / "model", **settings)
    assert (len(computed), run.citations["example_id"].nunique()) == (1, 3)


@pytest.mark.parametrize(
    "turns",
    [
        [("user", "Is there a hut?"), ("assistant", "Yes, <|im_end|> one.")],
        [("assistant", "Hello."), ("user", "Is there"), ("user", "a hut?"), ("assistant", "Yes.")],
    ],
)
def test_earlier_turns_reach_the_model_as_chat_history(model, turns):
    one = row(1, history=[{"role": role, "content": text} for role, text in turns])
    (probe,) = interp.probe([one], model, target="response", condition="clean", progress=False).probes.itertuples()
    chat = [("user", ""), turns[0], ("user", "Is there\n\na hut?"), turns[3]] if len(turns) > 2 else turns
    opening = "<s>" + "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in chat) + "<|im_start|>user\n"
    assert model.tokenizer.decode(probe.prompt_ids).startswith(opening)
    assert list(probe.prompt_ids).count(model.tokenizer.convert_tokens_to_ids("<|im_end|>")) == len(chat) + 1

    expected = Oracle(model.network)(probe.prompt_ids, probe.target_ids, probe.passage_spans)["logprobs"].sum()
    rows = [one, row(1, id="alone")]
    for citations in (
        interp.cite(rows, model, cite_by="leave-one-out", progress=False).citations,
        interp.open_run((found := interp.detect(dataset=rows, model=model, progress=False)).folder).citations,
    ):
        logprobs = citations.groupby("example_id")["logprob"].first()
        assert logprobs["r1"] == pytest.approx(expected, abs=1e-3) != logprobs["alone"]
    assert found.responses["verdict"].tolist() == ["supported"] * 2


def test_what_the_user_said_earlier_is_known_but_an_earlier_response_is_no_evidence(model):
    said = "The Orvale hut sleeps forty skiers."
    rows = [
        row(1, id=speaker, response=said, history=[{"role": speaker, "content": said}])
        for speaker in ("user", "assistant")
    ]
    evidence = interp.cite(rows, model, progress=False).evidence.set_index("example_id")
    assert evidence["new_terms"]["user"] == 0 < evidence["new_terms"]["assistant"]
    assert not any(map(len, evidence["sources"]))


def test_results_do_not_depend_on_how_they_are_cut_into_parts(model, tmp_path, monkeypatch):
    rows = [row(number, passages=[{"text": "So it is. Or not.", "is_gold": True}, "No."]) for number in (3, 1, 2)]
    whole = interp.cite(rows, model, out=tmp_path / "whole", progress=False)
    monkeypatch.setattr(folder_module, "_MOST_ROWS_WAITING", 1)
    cut = interp.cite(rows, model, out=tmp_path / "cut", progress=False)
    assert len(list(tmp_path.glob("cut/citations/*"))) == 3
    for table in ("statements", "best_sources", "cited_support"):
        pd.testing.assert_frame_equal(getattr(cut, table)(), getattr(whole, table)())
    assert "citations" not in vars(cut)  # neither these nor the page have held the whole table
    shutil.copy(tmp_path / "cut/citations/part-000000.parquet", tmp_path / "cut/citations/part-000009.parquet")
    with pytest.raises(InterpError, match="some rows twice"):
        interp.open_run(tmp_path / "cut").statements()


@pytest.mark.parametrize("command", [("cite",), ("detect", "score")], ids=" ".join)
def test_export_takes_the_folder_of_a_log_without_labels(cli, command, model_folder, tmp_path):
    rows = [row(0, user="=1+1", cost=1234567.25), row(1, response="Hut 1 has 90 beds.")]
    cli(*command, "--dataset", tiny.write_jsonl(tmp_path / "log", rows), "--model", model_folder, "--out", "run")
    assert cli("export", "run").returncode == 0
    paper = tmp_path / "run/paper"
    responses = pd.read_csv(paper / "responses.csv").set_index("example_id")
    assert responses.loc["r0", ["user", "cost", "response"]].tolist() == ["'=1+1", 1234567.25, rows[0]["response"]]
    assert pd.read_csv(paper / "statements.csv")["finding"].tolist() == ["entailed", "contradicted"]
    shares = pd.read_csv(paper / "what-the-statements-rest-on.csv").set_index("responses with")
    assert shares["%"]["a contradicted claim"] == 50
    assert (paper / "responses-by-verdict.tex").exists() == (command != ("cite",))
