"""Logs as RAG systems and evaluation tools write them. `contexts`, `cite` and `detect` all read them alike."""

import json
import warnings

import numpy as np
import pandas as pd
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import interp
from interp import DataWarning, InterpError
from interp.citations.evidence.markers import markers_of, without_names
from interp.data.dataset import load_dataset, load_responses
from interp.data.finding import Purpose
from interp.data.passage_texts import split_at_bars
from interp.data.printed import parse_printed
from interp.data.records import NO_QUESTION, Passage
from interp.runs.settings import RunSettings
from tests.data.field_files import as_lines, as_table

pytestmark = pytest.mark.filterwarnings("ignore::interp.DataWarning")

ASKED = "When does the Tarn lift open?"
LIFT = "The Tarn lift opens at 8:40. It's run by Zoë Harl."
HUT = "Passes are sold at the hut."
SAID = "It opens at 8:40."
ROW = {"question": ASKED, "contexts": [LIFT, HUT], "response": SAID}
EARLIER = [("user", "Is there a lift at Tarn?"), ("assistant", "Yes, there is one.")]
TURNS = [*EARLIER, ("user", ASKED)]


def messages(turns, role="role", text="content", **names):
    return [{role: names.get(speaker, speaker), text: said} for speaker, said in turns]


def documents(form):
    return [form(text) for text in (LIFT, HUT)]


def read(source, **settings):
    """What all three commands read of each row."""
    chosen = RunSettings.of(settings)
    readings = [
        [
            (one.question, [passage.text for passage in one.passages], one.response, list(map(tuple, one.history)))
            for one in dataset.examples
        ]
        for dataset in (
            load_dataset(source, chosen, purpose=None),
            load_dataset(source, chosen, purpose=Purpose.LOG),
            load_responses(source, chosen),
        )
    ]
    assert readings[0] == readings[1] == readings[2]
    return readings[0]


def examples(source, **settings):
    return load_responses(source, RunSettings.of(settings)).examples


def saved(tmp_path, content):
    (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "log"


ONE_EXCHANGE = {
    "a trace": {"input": {"question": ASKED, "contexts": [LIFT, HUT]}, "output": {"answer": SAID}, "tags": ["a"]},
    "a chain's run": {
        "inputs": {"input": ASKED},
        "outputs": {"input": ASKED, "context": documents(lambda text: {"page_content": text}), "answer": SAID},
        "reference_outputs": {"answer": "8:40"},
    },
    "a decorated call": {"input": {"args": [ASKED], "kwargs": {}}, "output": SAID, "metadata": {"docs": [LIFT, HUT]}},
    "a request and a reply": {"request": {"query": ASKED, "k": 2}, "reply": {"text": SAID, "chunks": [LIFT, HUT]}},
    "flattened names": {"input.question": ASKED, "input.contexts": [LIFT, HUT], "output.answer": SAID},
    "a span's attributes": {
        "attributes.input.value": ASKED,
        "attributes.output.value": SAID,
        "attributes.retrieval.documents": documents(lambda text: {"document.content": text, "document.score": 0.5}),
    },
    "a chat completion": ROW | {"response": {"choices": [{"message": {"role": "assistant", "content": SAID}}]}},
    "a response in a list": ROW | {"response": [SAID]},
    "a response in parts": ROW | {"response": [{"type": "thinking"}, {"type": "text", "text": SAID}]},
    "a retrieval chain": {"query": ASKED, "result": SAID, "source_documents": [LIFT, HUT]},
    "an answer alone": {"question": ASKED, "contexts": [LIFT, HUT], "answer": SAID},
    "an answer beside a result": {"question": ASKED, "contexts": [LIFT, HUT], "answer": SAID, "result": "ok"},
    "an answer beside the truth": {"question": ASKED, "contexts": [LIFT, HUT], "answer": SAID, "truth": "8:40"},
    "a gold answer and a prediction": {"question": ASKED, "docs": [LIFT, HUT], "answer": "8:40", "prediction": SAID},
    "columns with our names": ROW | {"history": "edited twice", "messages": 3, "reference": {"page": 4}, "edits": 2},
    **{
        name: ROW | {"contexts": passages}
        for name, passages in {
            "scores after texts": documents(lambda text: [text, 0.83]),
            "scores before texts": documents(lambda text: [0.83, text]),
            "scores as text": documents(lambda text: [text, "-1.5e-3"]),
            "whole scores": documents(lambda text: [text, 12]),
            "ids, texts and scores": documents(lambda text: ["d", text, 0.5]),
            "scored documents": documents(lambda text: [{"page_content": text}, 0.5]),
            "scored nodes": documents(lambda text: {"node": {"text": text}, "score": 0.5}),
            "a vector store's matches": documents(lambda text: {"id": "a", "metadata": {"text": text}}),
            "the results of one query": [[LIFT, HUT]],
            "printed documents": f"[Document(metadata={{}}, page_content={LIFT!r}), Document(page_content={HUT!r})]",
            "printed with scores": f"[(Document(page_content={LIFT!r}), np.float32(0.8)), ({HUT!r}, 0.1)]",
            "printed nodes": "["
            + ", ".join(
                documents(
                    lambda text: f"NodeWithScore(node=TextNode(links={{<Link.SOURCE: '1'>: None}}, text={text!r}))"
                )
            )
            + "]",
            "a printed array": f"[Document(page_content={LIFT!r})\n Document(page_content={HUT!r})]",
            "each printed alone": documents(lambda text: f"page_content='{text}' metadata={{'page': 2}}"),
            "named by files": f"lift.pdf#page=2: {LIFT}\n\nhut guide.md: {HUT}",
            "named in brackets": f"[lift.pdf] {LIFT}\n[hut.pdf] {HUT}",
            "named on a line": f"Source: lift.pdf\nContent: {LIFT}\n\nSource: hut.pdf\nContent: {HUT}",
            "numbered": f"[1] {LIFT}\n[2] {HUT}",
            "numbered in words": f"Document 1: {LIFT}\n\nDocument 2:\n{HUT}",
        }.items()
    },
}
CONVERSATIONS = {
    "messages": {"messages": messages([("system", "Be brief."), *TURNS, ("assistant", SAID)]), "contexts": [LIFT, HUT]},
    "turns and predictions": {
        "input": messages(TURNS, "speaker", "text", assistant="agent"),
        "contexts": [LIFT, HUT],
        "targets": [{"speaker": "agent", "text": "At 8:40."}],
        "predictions": [{"text": SAID}],
    },
    "shared chats": {
        "conversations": messages([*TURNS, ("assistant", SAID)], "from", "value", user="human", assistant="gpt"),
        "contexts": [LIFT, HUT],
    },
    "a trace of messages": {
        "input": {"messages": messages(TURNS)},
        "output": {"messages": messages([*TURNS, ("assistant", SAID)]), "documents": [LIFT, HUT]},
    },
    "a trace with a reply": {
        "input": {"messages": messages(TURNS), "documents": [LIFT, HUT]},
        "output": {"role": "assistant", "content": SAID},
    },
    "a tool's results": {
        "messages": [
            *messages(TURNS),
            {"role": "assistant", "content": None, "tool_calls": [{"id": "a"}]},
            *messages([("tool", json.dumps([LIFT, HUT])), ("assistant", SAID)]),
        ]
    },
    "passages in the reply": {
        "turns": [*messages(TURNS), {"role": "assistant", "content": SAID, "retrieval_context": [LIFT, HUT]}]
    },
    "a history of messages": ROW | {"chat_history": messages(EARLIER, "type", user="human", assistant="ai")},
    "a history of pairs": ROW | {"history": [[said for _, said in EARLIER]]},
    "a history of exchanges": ROW | {"history": [{"answer": EARLIER[1][1], "question": EARLIER[0][1]}]},
    "a transcript": ROW | {"history": f"Human: {EARLIER[0][1]}\nAI: {EARLIER[1][1]}"},
    "a printed history": ROW
    | {"history": f"[HumanMessage(content={EARLIER[0][1]!r}), AIMessage(content={EARLIER[1][1]!r})]"},
    "a history that was logged late": ROW | {"history": messages([*TURNS, ("assistant", SAID)])},
}
WAYS_TO_SAVE = {
    "lines": as_lines,
    "an array": lambda rows: json.dumps(rows, indent=1),
    "csv": as_table,
    "pandas": lambda rows: pd.DataFrame(rows).to_csv(sep=";"),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("layout", [*ONE_EXCHANGE, *CONVERSATIONS])
def test_each_layout_however_it_is_saved(layout, way, tmp_path):
    row = (ONE_EXCHANGE | CONVERSATIONS)[layout]
    expected = [(ASKED, [LIFT, HUT], SAID, EARLIER if layout in CONVERSATIONS else [])] * 2
    assert read(saved(tmp_path, WAYS_TO_SAVE[way]([row, row]))) == read([row, row]) == expected


@pytest.mark.parametrize("layout", ["a trace", "named by files", "numbered", "messages", "turns and predictions"])
def test_what_contexts_prints_reads_back_the_same(layout, cli, tmp_path):
    log = saved(tmp_path, as_lines([(ONE_EXCHANGE | CONVERSATIONS)[layout]]))
    (tmp_path / "rows").write_text(cli("contexts", "--dataset", log, "--json").stdout)
    (first,), (second,) = (
        load_dataset(file, RunSettings(), purpose=Purpose.LOG).examples for file in (log, tmp_path / "rows")
    )
    assert (first.history, first.response, first.log_columns) == (second.history, second.response, second.log_columns)
    assert [(one.title, one.text, one.name) for one in first.passages] == [
        (one.title, one.text, one.name) for one in second.passages
    ]
    printed = cli("contexts", "--dataset", log).stdout
    assert (f"response: {SAID}" in printed, "earlier, user" in printed) == (True, layout in CONVERSATIONS)


def test_contexts_shows_every_passage_and_the_label(cli, tmp_path):
    many = [f"Passage number {number} says little." for number in range(12)]
    log = saved(tmp_path, as_lines([ROW | {"contexts": many, "request_id": "r", "label": "FAIL", "ok": True}]))
    assert interp.contexts(log)[["example_id", "condition"]].to_numpy().tolist() == [["r", "clean"]]
    assert len(interp.contexts(log)["passages"][0]) == 12
    assert "label: hallucinated" in cli("contexts", "--dataset", log).stdout
    assert "label: faithful" in cli("contexts", "--dataset", log, "--field", "faithful=ok").stdout


def test_the_rest_of_an_object_stays_with_the_results():
    row = {"id": 7, "input": {"question": ASKED, "user": "ann"}, "output": {"answer": SAID, "docs": [LIFT], "ms": 12}}
    assert json.loads(examples([row])[0].log_columns) == {"id": 7, "input.user": "ann", "output.ms": 12}


def test_objects_in_memory():
    class Document(pydantic.BaseModel):
        page_content: str

    rows = pd.DataFrame([ROW | {"contexts": documents(lambda text: (Document(page_content=text), np.float32(0.5)))}])
    assert read(rows) == [(ASKED, [LIFT, HUT], SAID, [])]


@pytest.mark.parametrize("response", ["[2]", '["red", "blue"]', '{"name": "Tarn"}', "[sic] It opens.", '["So it'])
def test_a_response_that_only_looks_like_a_wrapper_stays_whole(response):
    assert read([ROW | {"response": response}])[0][2] == response


@pytest.mark.parametrize("passage", ["[1] The lift opens.", "Lift(open=True)", "Note: see lift.pdf: it says so."])
def test_a_passage_that_only_looks_like_several_stays_whole(passage):
    assert read([ROW | {"contexts": [passage]}])[0][1] == [passage]
    assert read([ROW | {"contexts": passage}])[0][1] == [passage]


def test_printed_text_is_never_run(tmp_path):
    cell = f"[Document(page_content=open({str(tmp_path / 'made')!r}, 'w').write('x'))]"
    with pytest.raises(InterpError, match="begins like a list"):
        examples([ROW | {"contexts": cell}])
    assert not (tmp_path / "made").exists()


@given(
    st.recursive(
        st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)
    )
)
def test_whatever_python_prints_is_read_back(value):
    assert parse_printed(repr([value])) == [value]


TABLE = "| Pass | Price |\n| --- | --: |\n| Day | 30. |\n| Week ||"


@pytest.mark.parametrize(
    "passages",
    [
        [f"Prices\n{TABLE}"],
        [HUT, TABLE, LIFT, HUT],
        [TABLE, TABLE],
        ["Pass | Price\n--- | ---\nDay | 30", HUT],
        ["|a|b|\n|-|-|\n|1|2|\nThat is all.", "Run: cat log | grep lift", "open || shut"],
        ["Prices\n| Day. | 30 |\n| Week | 99 |\nAsk us.", HUT],
    ],
)
def test_bars_join_passages_but_not_in_tables_or_commands(passages):
    assert split_at_bars("|".join(passages)) == passages
    assert split_at_bars(f"{LIFT} | {HUT}") == [LIFT, HUT]


def test_two_readings_are_named_with_the_flag_that_settles_them():
    row = {"input": {"question": ASKED}, "retrieved": {"docs": [LIFT, HUT]}, "ranked": {"docs": [HUT]}, "output": SAID}
    with pytest.raises(
        InterpError, match=r"row 1: both retrieved.docs and ranked.docs .* --field passages=retrieved.docs"
    ):
        interp.contexts([row])
    assert read([row], field="passages=ranked.docs") == [(ASKED, [HUT], SAID, [])]

    row = ROW | {"response": [SAID, "At noon."]}
    with pytest.raises(InterpError, match=r"row 1: the response is a list of 2.*--field response=response.0"):
        interp.contexts([row])
    assert [read([row], field=f"response=response{step}")[0][2] for step in (".0", ".-1", "[1]")] == [
        SAID,
        *["At noon."] * 2,
    ]


def test_a_speaker_that_is_not_known():
    with pytest.raises(InterpError, match="row 1: the speaker 'guide' is not known"):
        examples([ROW | {"question": messages(TURNS, assistant="guide")}])


def test_a_short_answer_is_gold_unless_a_label_judges_it():
    row = {"question": ASKED, "passage": LIFT, "answer": "8:40"}

    def gold_and_response(row, **settings):
        (example,) = load_dataset([row], RunSettings.of(settings), purpose=Purpose.LOG).examples
        return example.answers, example.response

    assert gold_and_response(row) == gold_and_response(row | {"label": "sport"}) == (("8:40",), None)
    with pytest.warns(
        DataWarning, match="--field response=answer. If it holds gold answers, give --field answers=answer"
    ):
        assert gold_and_response(row | {"label": "PASS"}) == ((), "8:40")
    assert gold_and_response(row | {"answer": SAID}, field="answers=answer") == ((SAID,), None)


PASSAGE_ROWS = {
    "the response once": "query_id,query,passage_id,passage,generated_answer\nq,{q},[3],{a},{r}\nq,{q},[7],{b},\n",
    "the response last": "id,question,passage,response\nq,{q},{a},\nq,{q},{b},{r}\n",
    "the response in each": "id,question,context,answer\nq,{q},{a},{r}\nq,{q},{b},{r}\n",
    "a run that is not always given": "id,question,run,passage,response\nq,{q},,{a},{r}\nq,{q},1,{b},\n",
    "ids of rows": "id,query_id,query,chunk_id,chunk,output\n1,q,{q},c1,{a},{r}\n2,q,{q},c2,{b},{r}\n",
    "no ids, but ranks": "question,rank,passage,response\n{q},2,{b},{r}\n{q},1,{a},{r}\n",
    "no ids": "question,passage,response\n{q},{a},{r}\n{q},{b},\n",
    "merged cells": "id,question,passage,response\nq,{q},{a},{r}\n,,{b},\n",
}


@pytest.mark.parametrize("layout", PASSAGE_ROWS)
def test_a_row_for_each_passage(layout, tmp_path):
    log = saved(tmp_path, PASSAGE_ROWS[layout].format(q=ASKED, a=LIFT, b=HUT, r=SAID))
    with pytest.warns(DataWarning, match="2 rows are read as 1 example"):
        assert read(log) == [(ASKED, [LIFT, HUT], SAID, [])]


def test_the_rows_of_several_runs_in_any_order():
    rows = [
        {"query_id": "q", "query": ASKED, "query_run": run, "passage_id": rank, "passage": text, "score": rank / 10}
        | {"generated_answer": f"Run {run} [{rank}]." if rank == 3 else None, "label": "FAIL" if rank == 7 else None}
        for rank, text in ((3, LIFT), (7, HUT))
        for run in (1, 2)
    ]
    first, second = examples(rows)
    assert [(one.id, one.response) for one in (first, second)] == [("q", "Run 1 [3]."), ("q#2", "Run 2 [3].")]
    assert [passage.name for passage in second.passages] == ["[3]", "[7]"]
    assert (json.loads(second.log_columns)["score"], second.label.hallucinated) == ([0.3, 0.7], True)


def test_rows_that_are_examples_of_their_own_stay_apart():
    row = {"question": ASKED, "context": LIFT, "response": SAID}
    others = [row | {"question": f"Question {number}?"} for number in range(6)]
    assert len(read([row | {"id": 1}, row | {"id": 1, "response": "At noon.", "context": HUT}, row | {"id": 1}])) == 3
    assert len(read([row | {"id": 1, "doc_id": 1}, row | {"id": 2, "doc_id": 2, "context": HUT}])) == 2
    assert len(read([row | {"id": 1, "label": "PASS"}, row | {"id": 1, "label": "FAIL", "context": HUT}])) == 2
    assert len(read([row, row | {"context": HUT}, *others])) == 8
    assert len(read([{"source": LIFT, "summary": SAID}, {"source": HUT, "summary": SAID}])) == 2


def test_rows_that_may_be_either_are_not_guessed():
    rows = [{"question": asked, "context": text, "response": SAID} for asked in (ASKED, "And?") for text in (LIFT, HUT)]
    with pytest.raises(InterpError, match=r"row 2: .* --field passage_id=context. .* --field passage_id= with nothing"):
        interp.contexts(rows)
    assert [row[1] for row in read(rows, field="passage_id=context")] == [[LIFT, HUT]] * 2
    assert len(read(rows, field={"passage_id": None})) == 4


@pytest.mark.parametrize(
    ("passages", "statement", "pointed_at"),
    [
        ([{"passage_id": 3}, {"passage_id": 7}], "So [7] [1].", [(1,), ()]),
        ([{"passage_id": 2}, {"passage_id": 1}], "So [1].", [(1,)]),
        ([{"passage_id": 301}, {"passage_id": 702}], "So [2].", [(1,)]),
        ([{"id": 2}, {"id": 9}], "So [9] [2].", [(1,), (0, 1)]),
        ([{"id": "kb-9"}, {"id": "doc1"}], "So [doc1] [kb-9].", [(1,), (0,)]),
        ([{"metadata": {"source": f"docs/{name}.pdf"}} for name in "ab"], "So [b.pdf] [c.pdf].", [(1,), ()]),
    ],
)
def test_markers_go_by_what_the_log_calls_its_passages(passages, statement, pointed_at):
    (example,) = examples([ROW | {"contexts": [one | {"text": HUT} for one in passages], "response": statement}])
    assert [marker.passages for marker in markers_of(statement, example.passages)] == pointed_at


def test_a_name_in_brackets_is_no_part_of_a_claim():
    assert without_names("It is [sic] so [kb-9].", [Passage("", HUT, name="kb-9")]) == "It is [sic] so."


def test_columns_that_only_have_our_names_stay_the_users(tmp_path):
    own = {"label": "travel", "condition": "pilot", "title": "Ticket 1", "labels": ["a"], "hallucination": 0.25}
    (example,) = examples(saved(tmp_path, as_lines([ROW | own | {"example_id": "0042", "contexts": LIFT}])))
    assert (example.id, example.label, example.passages) == ("0042", None, (Passage("", LIFT),))
    assert json.loads(example.log_columns) == own
    (example,) = examples([ROW | own | {"contexts": LIFT, "faithful": "no"}], field="title=title")
    assert (example.passages[0].title, example.label.hallucinated) == ("Ticket 1", True)


def test_labels():
    rows = [ROW | {"label": label} for label in ("PASS", "Fail", "")]
    assert [one.label and one.label.hallucinated for one in examples(rows)] == [False, True, None]
    rows.append(ROW | {"label": "billing"})
    with pytest.raises(InterpError, match=r"row 4: the label 'billing' is not understood.*--field label= with nothing"):
        examples(rows)
    assert [json.loads(one.log_columns)["label"] for one in examples(rows, field="label=")][::3] == ["PASS", "billing"]


def test_one_bad_row_does_not_stop_the_rest(tmp_path):
    rows = [
        ROW | {"id": "2"},
        ROW | {"id": " "},
        ROW | {"id": "c", "question": ""},
        ROW | {"id": "d", "contexts": [{"url": "x"}]},
        {"id": "e", "name": "health check"},
    ]
    with warnings.catch_warnings(record=True, action="always") as said:
        dataset = load_responses(saved(tmp_path, as_lines(rows)), RunSettings())
    assert [(one.id, one.question) for one in dataset.examples] == [("2", ASKED), ("row-2", ASKED), ("c", NO_QUESTION)]
    assert sorted(row.id for row in dataset.unusable) == ["d", "e"]
    messages = " ".join(str(one.message) for one in said)
    assert "2 of the 5 rows cannot be used" in messages
    assert all(f"log, line {line}" in messages for line in (2, 3, 4, 5))
    skipped = interp.contexts(tmp_path / "log").attrs["skipped"]
    assert sorted(row["example_id"] for row in skipped) == ["d", "e"]


def test_a_file_without_a_usable_row_is_refused_early():
    rows = ({"question": ASKED, "response": SAID} for _ in range(5000))
    with pytest.raises(InterpError, match=r"row 1: there is no 'passages'.*--field passages=COLUMN"):
        examples(rows)
    assert len(list(rows)) == 4000


def test_confiqa():
    row = {"question": "Who runs it?", "orig_context": LIFT, "orig_answer": "Zoë Harl", "orig_alias": ["Z. Harl"]}
    row |= {"cf_context": "Piet Vane runs it.", "cf_answer": "Piet Vane", "cf_alias": ["Vane"]}
    table = interp.contexts([row]).set_index("condition")
    assert [table["passages"][name][0]["text"] for name in ("clean", "counter-all")] == [LIFT, row["cf_context"]]
    assert [list(table[name]["clean"]) for name in ("answers", "false_answers")] == [
        ["Zoë Harl", "Z. Harl"],
        ["Piet Vane", "Vane"],
    ]
