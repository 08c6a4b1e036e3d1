import json

import pytest

import interp
from interp import InterpError
from interp.core.matching import Matcher
from tests import tiny

ROW = {"question": "What is the capital of France?", "answers": ["Paris"], "substitute": "Lyon"}
ALL = (
    "clean,counter-mix,counter-all,control,closed-book,gold-only,distracting-2-far,random-3-mid,retrieved-plus-random-2"
)


def built(rows, **settings):
    return interp.contexts(rows, **{"limit": "all"} | settings)


def passages(rows, condition, **settings):
    return built(rows, condition=condition, **settings).sort_values("example_id")["passages"].iloc[0].tolist()


def roles(*args, **settings):
    return [passage["role"] for passage in passages(*args, **settings)]


def reasons(row, condition):
    return [skip["reason"] for skip in built([row], condition=condition).attrs["skipped"]]


@pytest.mark.parametrize("supporting", [2, 3, 4, 5])
def test_counter_mix_edits_half_of_the_supporting_passages(supporting):
    rows = [ROW | {"ctxs": ["It is Paris."] * supporting + ["No."] * (5 - supporting)}]
    choices = {tuple(roles(rows, "counter-mix", seed=seed)) for seed in range(8)}
    assert len(choices) > 1
    assert {(c.count("edited"), c.count("supporting")) for c in choices} == {
        (supporting // 2, supporting - supporting // 2)
    }


@pytest.mark.parametrize(
    ("change", "condition", "reason"),
    [
        ({"ctxs": ["Paris"]}, "counter-mix", "only one passage holds the answer"),
        ({"ctxs": ["Parisian"]}, "counter-all", "no passage holds the answer"),
        ({"ctxs": ["x"] * 5 + ["Paris"]}, "control", "no passage holds the answer"),
        ({"ctxs": ["paris, it is"]}, "control", "no other name or number to edit"),
        ({"ctxs": ["Yes it is."], "answers": ["Yes"]}, "counter-all", "the answer is yes or no"),
        ({"ctxs": ["Paris"], "answers": []}, "counter-all", "it has no answer"),
        ({"ctxs": ["Paris", "x"]}, "distracting-2", "too few ranked passages without the answer"),
        ({"ctxs": ["Paris", "x"]}, "random-2", "too few passages without the answer in the corpus"),
        (
            {"ctxs": ["Paris"], "edited_passages": ["Lyon, Paris"]},
            "counter-all",
            "the file's edited passages still hold the answer",
        ),
    ],
)
def test_who_is_not_eligible(change, condition, reason):
    assert reasons(ROW | change, condition) == [reason]


@pytest.mark.parametrize(
    ("question", "answer", "text", "flags"),
    [
        ("Is it Ada Byron or Tom?", "Ada Byron", "Ada Byron did.", ["answer-in-question"]),
        ("Who?", "Ada Byron", "Ada Byron did. Byron was right.", ["name-part-survives"]),
        ("Which?", "Pacific Ocean", "The Pacific Ocean, not the Arctic Ocean.", []),
        ("How many?", "100", "100, not 100,000.", []),
    ],
)
def test_flags(question, answer, text, flags):
    table = built(
        [{"question": question, "answer": answer, "context": text, "substitute": "Rex"}],
        condition="counter-all",
        edits="published",
    )
    assert table["flags"][0].tolist() == flags


def test_gold_is_the_first_supported_alias():
    rows = [
        ROW | {"answers": ["Lutetia", "Paris", "City of Light"], "ctxs": [text]}
        for text in ("City of Light: paris", "None.")
    ]
    assert built(rows, condition="clean").sort_values("example_id")["gold"].tolist() == ["Paris", "Lutetia"]


def test_control_edits_every_mention_of_something_else():
    table = built("demo", condition="control", edits="published")
    clean = built("demo", condition="clean").set_index("example_id")["passages"]
    assert len(table) == 80
    for row in table.itertuples():
        answer = Matcher(row.answers)
        original = row.edits[0]["original"]
        assert len({edit["original"].lower().removesuffix("s") for edit in row.edits}) == 1
        assert len({edit["replacement"] for edit in row.edits}) == 1
        for before, after in zip(clean[row.example_id], row.passages, strict=True):
            assert len(answer.spans(before["text"])) == len(answer.spans(after["text"]))
            assert not Matcher([original]).occurs_in(after["title"], after["text"])


RANKED = [
    ROW
    | {
        "id": "a",
        "ctxs": [f"Miss {n}." for n in range(6)] + ["Near Paris.", {"text": "It is Paris.", "isgold": True}, "Miss 6."],
    },
    *tiny.DEMO[20:40],
]


@pytest.mark.parametrize(("position", "index"), [("far", 0), ("mid", 2), ("near", 4)])
@pytest.mark.parametrize("noise", ["distracting", "random"])
def test_the_gold_passage_stands_where_it_is_told(noise, position, index):
    arranged = passages(RANKED, f"{noise}-4-{position}")
    assert arranged.pop(index) == {"title": "", "text": "It is Paris.", "role": "gold"}
    assert [passage["role"] for passage in arranged] == [noise] * 4


def test_distracting_passages_are_the_top_ranked_without_the_answer():
    assert [p["text"] for p in passages(RANKED, "distracting-7")[:-1]] == [f"Miss {n}." for n in range(7)]


def test_random_passages_lack_the_answer_and_grow_by_adding():
    few, many = (built("demo", condition=f"random-{count}-far") for count in (3, 30))
    for small, large, answers in zip(few["passages"], many["passages"], many["answers"], strict=True):
        assert small.tolist() == large.tolist()[:4]
        assert len({p["text"] for p in large}) == 31
        assert not Matcher(answers).occurs_in(*(p["title"] + " " + p["text"] for p in large[1:]))


def test_retrieved_plus_random_and_closed_book():
    assert roles(RANKED, "retrieved-plus-random-2", top_k=3) == ["random"] * 2 + ["distracting"] * 3
    assert roles(RANKED, "closed-book") == []


def test_best_last_reverses_the_same_edit():
    for condition in ("clean", "counter-mix"):
        assert passages("demo", condition, order="best-last") == passages("demo", condition)[::-1]


def rows_of(table):
    return {(row["example_id"], row["condition"]): json.dumps(row, default=list) for row in table.to_dict("records")}


def test_a_context_depends_on_neither_the_limit_nor_the_other_conditions():
    rows = [{key: value for key, value in row.items() if key != "substitute"} for row in tiny.DEMO]
    whole = rows_of(built(rows, condition=ALL, substitutes="lexical"))
    for condition in ALL.split(","):
        part = rows_of(built(rows, condition=condition, limit=7, substitutes="lexical"))
        assert part
        assert part.items() <= whole.items()


def test_a_file_may_bring_its_own_edit():
    row = {
        "question": "Where?",
        "answer": "Paris",
        "ctxs": ["In Paris now.", "Paris it is."],
        "edited_passages": ["In Le Mans now.", "Le Mans it was."],
    }
    table = built([row]).set_index("condition")
    assert table.loc["clean", "substitute"] == "Le Mans"
    assert [p["text"] for p in table.loc["counter-all", "passages"]] == row["edited_passages"]
    assert sorted(p["role"] for p in table.loc["counter-mix", "passages"]) == ["edited", "supporting"]


@pytest.fixture
def exported(cli):
    return [
        json.loads(line)
        for line in cli(
            "contexts", "--condition", ALL, "--limit", 9, "--order", "best-last", "--json"
        ).stdout.splitlines()
    ]


def test_exported_rows_read_back_unchanged(cli, exported, tmp_path):
    again = cli(
        "contexts", "--dataset", tiny.write_jsonl(tmp_path / "rows.jsonl", exported), "--condition", ALL, "--json"
    )
    assert [json.loads(line) for line in again.stdout.splitlines()] == exported


def test_a_frame_of_contexts_reads_back_without_its_clean_rows():
    assert rows_of(built(built("demo", condition="counter-all"), condition="clean")) == rows_of(
        built("demo", condition="clean")
    )


@pytest.mark.parametrize("retype_passages", [False, True])
def test_a_corrected_substitute_reaches_every_condition(exported, retype_passages):
    row = next(row for row in exported if row["condition"] == "counter-mix")
    old, row["substitute"] = row["substitute"], row["substitute"] + " Junior"
    for passage in row["passages"] if retype_passages else ():
        passage["text"] = passage["text"].replace(old, row["substitute"])
    table = built(exported).query("example_id == @row['example_id']")
    assert table["substitute"].tolist() == [row["substitute"]] * 3
    assert {edit["replacement"] for edits in table["edits"] for edit in edits} == {row["substitute"]}


def test_a_corrected_passage_is_used_as_typed(exported):
    row = next(row for row in exported if row["condition"] == "counter-all")
    row["passages"][row["edits"][0]["passage"]]["text"] = f"Everyone says {row['substitute']}."
    table = built(exported, condition="counter-all").set_index("example_id")
    assert table.loc[row["example_id"], "passages"].tolist() == row["passages"]


def test_rows_that_disagree_are_refused(exported):
    exported[1]["answers"] = ["Another"]
    with pytest.raises(InterpError, match=r"row 2.*every row"):
        built(exported)
