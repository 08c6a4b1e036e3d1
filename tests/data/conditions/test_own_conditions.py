"""A user's conditions."""

import json
from dataclasses import replace

import numpy as np
import pytest

import interp
from interp import Condition, InterpError
from tests import tiny
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("bare_pages")
FLIP = Condition("reversed", lambda context, rng: context.passages[::-1])


def probed(model, condition, **settings):
    return interp.probe("demo", model, condition=condition, **{"limit": 3, "progress": False} | settings)


def texts(table, condition):
    return [
        [passage["text"] for passage in passages] for passages in table.query("condition == @condition")["passages"]
    ]


def test_it_is_probed_and_paired_with_its_baseline(model):
    run = probed(model, FLIP)
    assert texts(run.contexts, "reversed") == [passages[::-1] for passages in texts(run.contexts, "clean")]
    Oracle(model.network).check(run.probes)
    ordered = interp.probe("demo", model, limit=3, condition="clean", order="best-last", progress=False)
    expected = ordered.scores()["logprob"] - run.scores().query("condition == 'clean'")["logprob"]
    assert run.css()["logprob_change"].item() == pytest.approx(expected.mean(), abs=1e-4)
    assert run.attention_by_layer()["change"].isna().all()  # a place holds another passage now


def test_changing_passages_in_their_places_is_an_edit(model):
    def shouted(context, rng):
        first, second, *others = context.passages
        return [first, replace(second, text=second.text + " Indeed."), *others]

    run = probed(model, Condition("shouted", shouted))
    row = run.contexts.iloc[-1]
    assert [passage["role"] == "edited" for passage in row["passages"]] == [False, True, False, False, False]
    assert [(edit["passage"], edit["replacement"]) for edit in row["edits"]] == [(1, " Indeed.")]
    second = run.measure("attention").query("passage_number == 2").groupby("condition")["value"].mean()
    edited = run.attention().query("measure == 'edited'")
    assert edited["change"].item() == pytest.approx(second["shouted"] - second["clean"])


def test_one_can_build_on_another(model):
    on_false = Condition("false-reversed", FLIP.function, baseline="counter-all")
    cut = Condition("cut", lambda context, rng: context.passages[:2], baseline=on_false)
    settings = {"limit": 3, "target": "gold,response", "max_new_tokens": 3, "progress": False}
    run = interp.evaluate("demo", model, condition=cut, probes=True, **settings)
    assert texts(run.contexts, "cut") == [passages[::-1][:2] for passages in texts(run.contexts, "counter-all")]
    css = run.css().query("target == 'response'")
    assert dict(zip(css["condition"], css["baseline"], strict=True)) == {
        "counter-all": "clean",
        "cut": "false-reversed",
        "false-reversed": "counter-all",
    }
    Oracle(model.network).check(run.probes)
    assert set(run.rates().query("measure == 'follow_rate'")["condition"]) == set(css["condition"])
    # Its passages have the role "edited", but stand elsewhere than in its baseline.
    assert run.attention().query("measure == 'edited' and change.notna()")["condition"].unique().tolist() == [
        "counter-all"
    ]


def test_the_built_in_edit_written_as_a_users_gives_the_same_tables(model):
    def false(context, rng):
        return [{"title": p.title, "text": p.text.replace(context.gold, context.substitute)} for p in context.passages]

    rows = [
        {
            "question": f"Which {n}?",
            "answers": ["Paris"],
            "substitute": "Lyon",
            "passages": [f"{n} is in Paris.", "No."],
        }
        for n in "abc"
    ]
    conditions = ["counter-all", Condition("false", false, counterfactual=True)]
    run = interp.evaluate(rows, model, condition=conditions, probes=True, heads=True, max_new_tokens=2, progress=False)
    for table in (run.pks(), run.attention(), run.rates(), run.rank_heads()):
        built_in, own = (table.query("condition == @name").select_dtypes("number") for name in ("counter-all", "false"))
        assert len(own)
        np.testing.assert_array_equal(built_in.to_numpy(float), own.to_numpy(float))


def test_its_generator_depends_on_the_seed_and_the_example_alone():
    shuffled = Condition("shuffled", lambda context, rng: rng.sample(context.passages, 5))

    def orders(**settings):
        table = interp.contexts(tiny.DEMO[:6], condition=shuffled, progress=False, **settings)
        return dict(zip(table["example_id"], texts(table, "shuffled"), strict=True))

    assert orders(limit=2).items() <= orders().items()
    assert orders(seed=1) != orders()


def test_examples_can_be_left_out():
    def short(context, rng):
        if context.question != "a?":
            raise interp.Ineligible("it is not a")
        return [context.passages[0]]

    rows = [
        {"id": q, "question": q, "answers": ["1"], "passages": p} for q, p in (("a?", ["1"]), ("b?", ["1"]), ("c?", []))
    ]
    table = interp.contexts(rows, condition=Condition("short", short), progress=False)
    assert table["example_id"].tolist() == ["a?"]
    assert {row["example_id"]: row["reason"] for row in table.attrs["skipped"]} == {
        "b?": "it is not a",
        "c?": "it has no passages",
    }


def test_a_changed_function_is_refused_also_for_other_examples(model, tmp_path):
    probed(model, FLIP, example="demo-01", out=tmp_path)
    other = Condition("reversed", lambda context, rng: context.passages[::-2])
    with pytest.raises(InterpError, match="another definition of the condition reversed"):
        probed(model, other, example="demo-02", out=tmp_path)
    assert (
        len(probed(model, Condition("reversed", lambda context, rng: context.passages[::-1]), out=tmp_path).probes) == 6
    )


def test_corrected_rows_of_it_are_read_back(tmp_path):
    rows = interp.contexts("demo", limit=1, condition=["clean", FLIP], progress=False).to_json(orient="records")
    clean, flipped = json.loads(rows)
    flipped["passages"][0]["text"] = "Corrected."
    table = interp.contexts(tiny.write_jsonl(tmp_path / "rows.jsonl", [clean, flipped]), condition=FLIP, progress=False)
    assert texts(table, "reversed") == [[passage["text"] for passage in flipped["passages"]]]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition("c", lambda context, rng: context.passages[9]), "On example .*, the condition c raised IndexError"),
        (Condition("c", lambda context: ()), "raised TypeError"),
        (Condition("c", lambda context, rng: None), "returned a NoneType"),
        (Condition("c", lambda context, rng: "text"), "returned a str"),
        (Condition("c", lambda context, rng: context.passages[0]), "returned a Passage"),
        (Condition("c", lambda context, rng: [3]), "returned 3 as a passage"),
        (Condition("c", lambda context, rng: [{"body": "x"}]), "as a passage"),
        (Condition("c", FLIP.function, baseline="dirty"), "Unknown --condition 'dirty'"),
        (Condition("random-3", FLIP.function), "built-in condition"),
        (Condition("reversed", FLIP.function, baseline=FLIP), "both called reversed"),
    ],
)
def test_a_faulty_condition_gets_one_clear_error(condition, message):
    with pytest.raises(InterpError, match=message):
        interp.contexts("demo", limit=1, condition=condition, progress=False)
