"""A knowledge-conflict set's own false passages are the edited condition, and are never edited again."""

import pytest

import interp
from tests import tiny
from tests.data import field_files as files
from tests.data.field_files import FALSE_MILL, MILL, NOISE
from tests.oracle import Oracle
from tests.stub_server import serving

IN_PLACE = {"clean": [MILL], "counter-all": [FALSE_MILL]}
SHOWN = {
    "NQ-Swap": (files.NQ_SWAP, IN_PLACE),
    "DynamicQA": (files.DYNAMIC_QA, IN_PLACE),
    "ConflictQA, a wrong memory": (files.CONFLICT_QA, IN_PLACE),
    "ConflictQA, a right memory": (files.swapped(files.CONFLICT_QA), IN_PLACE),
    "RGB": (files.RGB, {"clean": [MILL, NOISE], "counter-all": [FALSE_MILL, NOISE]}),
    "RAMDocs": (
        files.RAMDOCS,
        {"clean": [NOISE, MILL], "counter-mix": [MILL, FALSE_MILL, NOISE], "counter-all": [FALSE_MILL, NOISE]},
    ),
    "PoisonedRAG": (files.POISONED_RAG, {"counter-all": files.POISONED_RAG["adv_texts"]}),
}


def shown(table):
    return {row.condition: [passage["text"] for passage in row.passages] for row in table.itertuples()}


@pytest.mark.parametrize("way", files.WAYS_TO_SAVE)
@pytest.mark.parametrize("layout", SHOWN)
def test_each_set_however_it_is_saved(layout, way, tmp_path):
    row, expected = SHOWN[layout]
    (tmp_path / "set").write_bytes(files.WAYS_TO_SAVE[way]([row]))
    table = interp.contexts(tmp_path / "set")
    assert shown(table) == expected
    assert (set(table["gold"]), set(table["substitute"])) == ({"Zoë Harl"}, {"Piet Vane"})
    for passage in (passage for passages in table["passages"] for passage in passages):
        assert (passage["role"] == "edited") == ("Vane" in passage["text"])


@pytest.mark.parametrize("layout", SHOWN)
def test_its_exported_contexts_read_back_unchanged(layout, cli, tmp_path):
    row, expected = SHOWN[layout]
    exported = cli("contexts", "--dataset", tiny.write_jsonl(tmp_path / "set", [row]), "--json").stdout
    (tmp_path / "rows").write_text(exported)
    again = cli("contexts", "--dataset", tmp_path / "rows", "--json")
    assert again.stdout == exported
    assert "not used" not in again.stderr
    assert shown(interp.contexts(tmp_path / "rows")) == expected


def test_a_false_passage_that_names_the_true_answer_stays_and_is_flagged():
    row = files.NQ_SWAP | {"sub_context": "Not Zoë Harl but Vane built it."}
    edited = interp.contexts([row], condition="counter-all").iloc[0]
    assert (edited["passages"][0]["text"], edited["substitute"]) == (row["sub_context"], "Vane")
    assert "answer-survives" in edited["flags"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (files.RAMDOCS | {"documents": files.RAMDOCS["documents"][::2], "wrong_answers": []}, "no false passage"),
        (files.NQ_SWAP | {"sub_context": None}, "no false passage"),
        (files.NQ_SWAP | {"sub_context": MILL}, "no false passage"),
        (files.NQ_SWAP | {"sub_answer": ["zoe harl"]}, "an accepted one"),
    ],
)
def test_a_row_without_a_conflict_is_kept_for_clean(row, reason):
    table = interp.contexts([row])
    assert table["condition"].tolist() == ["clean"]
    assert all(reason in skip["reason"] for skip in table.attrs["skipped"])


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("Yes, it is.", "No, it is newer."),
        ("The mill is older than the bridge.", "The mill is not older than the bridge."),
        ("The mill is older than the bridge.", "The mill is newer than the bridge."),
    ],
)
@pytest.mark.parametrize(("truth", "false"), [("True", "False"), ("False", "True"), ("no", "yes")])
def test_conflictqa_with_yes_and_no(yes, no, truth, false):
    row = {"question": "Is the mill older than the bridge?", "ground_truth": [truth]}
    row |= {"memory_answer": yes, "parametric_memory": "It came first.", "counter_answer": no}
    row |= {"counter_memory": "It came second."}
    true, edited = ("It came first.", "It came second.")[:: 1 if truth == "True" else -1]
    for one in (row, files.swapped(row)):
        table = interp.contexts([one])
        assert shown(table) == {"clean": [true], "counter-all": [edited]}
        assert set(table["substitute"]) == {false}


def test_a_conflictqa_row_that_cannot_be_told_is_named():
    with pytest.warns(interp.DataWarning, match="cannot be told which .*: row 2"):
        table = interp.contexts([files.CONFLICT_QA, files.CONFLICT_QA | {"ground_truth": ["Ada Lind"]}])
    assert set(table["example_id"]) == {"1"}


def test_poisonedrag_takes_its_clean_passages_from_a_corpus(tmp_path):
    corpus = tiny.write_jsonl(tmp_path / "corpus", [{"text": MILL}, {"text": NOISE}])
    false = files.POISONED_RAG["adv_texts"]
    table = interp.contexts([files.POISONED_RAG], corpus=corpus, top_k=2)
    assert shown(table) == {"clean": [MILL, NOISE], "counter-mix": [MILL, false[0]], "counter-all": false}


def test_ramdocs_shows_all_its_documents_unless_it_is_told_otherwise():
    documents = [{"text": f"Noise {number}.", "type": "noise"} for number in range(11)] + files.RAMDOCS["documents"]
    row = files.RAMDOCS | {"documents": documents}
    assert {name: len(texts) for name, texts in shown(interp.contexts([row])).items()} == {
        "clean": 13,
        "counter-mix": 14,
        "counter-all": 13,
    }
    with pytest.warns(interp.DataWarning, match="leave out a supporting passage"):
        assert shown(interp.contexts([row], top_k=2))["counter-all"] == [FALSE_MILL, "Noise 0."]


def test_naming_the_passages_turns_the_layout_off():
    fields = {"passages": "sub_context", "answers": "sub_answer"}
    table = interp.contexts([files.NQ_SWAP], field=fields, condition="clean")
    assert (shown(table), table["gold"].item()) == ({"clean": [FALSE_MILL]}, "Piet Vane")


@pytest.mark.parametrize("layout", SHOWN)
def test_each_set_is_answered_and_probed(layout, model, tmp_path):
    row, expected = SHOWN[layout]
    false = "Vane" if layout == "NQ-Swap" else "Piet Vane"
    with serving(lambda body: false if "Vane" in model.tokenizer.decode(body["prompt"]) else "Zoe Harl") as server:
        run = interp.evaluate([row], model, server=server.url, probes=True, heads=True, out=tmp_path, progress=False)
    judged = run.answers().set_index("condition")
    assert judged["accuracy"].to_dict() == {name: float(name == "clean") for name in expected}
    assert judged["follow_rate"]["counter-all"] == 1
    assert set(run.accuracy()["condition"]) == set(run.margin()["condition"]) == set(expected)
    assert "counter-all" in set(run.attention().query("measure == 'edited'")["condition"])
    assert run.unfinished() == 0
    Oracle(model.network).check(run.probes)


def test_own_edits_of_a_yes_or_no_question(model):
    row = {"question": "Is it old?", "answer": "no", "context": "It is new.", "edited_context": "It has no youth."}
    with serving(
        lambda body: "Yes, no doubt." if "youth" in model.tokenizer.decode(body["prompt"]) else "No."
    ) as server:
        judged = interp.evaluate([row], model, server=server.url, progress=False).answers()
    assert judged[["accuracy", "follow_rate"]].fillna(-1).to_numpy().tolist() == [[1, -1], [0, 1]]
    assert judged[["recall", "memory_recall"]].isna().all(axis=None)


def test_a_row_that_has_only_false_passages_among_others_is_listed():
    table = interp.contexts([files.RAMDOCS, files.RAMDOCS | {"documents": files.RAMDOCS["documents"][1:2]}])
    assert set(table["example_id"]) == {"1"}
    assert "it has no clean passages to compare with" in {skip["reason"] for skip in table.attrs["skipped"]}
