"""Files of facts, which become questions with passages and substitutes."""

import json
import random
import unicodedata
from collections import Counter, defaultdict

import pandas as pd
import pytest

import interp
from interp import InterpError
from interp.data.conditions.substitutes import Substitutes
from interp.data.dataset import load_dataset
from interp.data.named import locate
from interp.runs.settings import RunSettings
from interp.steering.compute import BUNDLED

RIVERS = {"Paris": "Seine", "Rome": "Tiber", "Vienna": "Danube", "Budapest": "Danube", "Cologne": "Rhine"}
AUTHORS = {"Emma": "Jane Austen", "Dracula": "Bram Stoker", "Jane Eyre": "Charlotte Brontë"}
FACTS = [
    {"relation": relation, "subject": subject, "object": object_, "templates": templates}
    for relation, objects, templates in [
        ("river", RIVERS, ["{} lies on the", "Which river runs through {}? It is the"]),
        ("author", AUTHORS, ["{} is by", "the author of {} is"]),
    ]
    for subject, object_ in objects.items()
]


def read(source):
    examples = load_dataset(source, RunSettings()).examples
    return {one.question: (one.answers, one.substitute, one.passages, one.relation) for one in examples}


def test_a_fact_becomes_a_question_with_its_own_sentence_among_related_ones():
    found = read(FACTS)
    answers, substitute, passages, relation = found["Which river runs through Vienna?"]
    assert (answers, relation) == (("Danube",), "river")
    assert substitute in ("Seine", "Tiber", "Rhine")
    assert [passage.text for passage in passages if "Danube" in passage.text] == ["Vienna lies on the Danube."]
    # Without a template that asks, the longest has a blank.
    answers, substitute, passages, _ = found["Fill in the blank: the author of Dracula is ___."]
    assert substitute in ("Jane Austen", "Charlotte Brontë")
    assert {"Dracula is by Bram Stoker.", "The author of Dracula is Bram Stoker."} & {one.text for one in passages}


def test_the_order_of_the_rows_and_the_format_of_the_file_change_nothing(tmp_path):
    table = pd.DataFrame(random.Random(0).sample(FACTS, len(FACTS))).rename(columns=str.upper)
    table.to_csv(tmp_path / "facts.csv", sep=";", index=False)
    table.to_parquet(tmp_path / "facts.parquet")
    (tmp_path / "titled.csv").write_text("My facts\n\n" + table.to_csv(index=False), encoding="utf-8")
    assert all(read(tmp_path / name) == read(FACTS) for name in ("facts.csv", "facts.parquet", "titled.csv"))


def test_a_subjects_own_braces_and_a_single_template_are_read_as_they_are():
    rows = [fact | {"templates": "{} lies on the"} for fact in FACTS[:2]]
    rows[0] |= {"subject": "{} {question}", "aliases": ["Sequana"]}
    assert read(rows)["Fill in the blank: {} {question} lies on the ___."][0] == ("Seine", "Sequana")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"object": " "}, "row 2: the fact has no object"),
        ({"templates": []}, "row 2: the fact has no templates"),
        ({"templates": ["{} lies on the {}"]}, "must hold {} once"),
        ({"templates": ["It lies on the"]}, "must hold {} once"),
    ],
)
def test_a_broken_fact_is_named(change, message):
    with pytest.raises(InterpError, match=message):
        read([FACTS[0], FACTS[1] | change])


def test_an_object_that_resembles_the_answer_is_no_substitute(recwarn):
    sports = {f"Player {number}": sport for number, sport in enumerate(["baseball", "basketball"] * 5 + ["hockey"])}
    rows = [
        {"relation": "sport", "subject": name, "object": sport, "templates": "{} plays"}
        for name, sport in sports.items()
    ]
    edited = interp.contexts(rows, condition="counter-all").query("gold != 'hockey'")
    assert (edited["substitute"].tolist(), len(recwarn)) == (["hockey"] * 10, 0)


def test_a_file_with_questions_of_its_own_is_not_taken_for_facts():
    with pytest.warns(interp.DataWarning, match="not used: subject, object, templates"):
        found = read([FACTS[0] | {"question": "Where?", "answers": ["Seine"], "passages": ["On it."]}])
    assert list(found) == ["Where?"]


def test_relations_are_chosen_by_name():
    assert len(interp.contexts(FACTS, relation="Author", condition="clean")) == len(AUTHORS)
    with pytest.raises(InterpError, match="river"):
        interp.contexts(FACTS, relation="rivers")
    with pytest.raises(InterpError, match="names no relations"):
        interp.contexts("demo", relation="river")


def assert_edits_are_sound(path):
    facts = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    objects = defaultdict(set)
    for fact in facts:
        objects[fact["relation"]].add(fact["object"].strip())
    relations = {example.id: example.relation for example in load_dataset(path, RunSettings()).examples}
    contexts = interp.contexts(path, limit="all", condition="clean,counter-all")
    for row in contexts.query("condition == 'counter-all'").itertuples():
        assert row.substitute in objects[relations[row.example_id]] - set(row.answers)
    assert contexts.query("condition == 'clean'")["supported"].all()
    assert not contexts.query("condition == 'counter-all'")["supported"].any()
    # A child's surname gives the father's away.
    given_away = sum(skip["reason"] == "the question gives the answer away" for skip in contexts.attrs["skipped"])
    assert Counter(contexts["condition"])["counter-all"] > max(0.99 * len(facts) - given_away, 0.9 * len(facts))
    assert set(contexts["passages"].map(len)) == {1, 2, 3}
    return len(facts), len(objects)


def test_the_bundled_facts_are_as_described_and_need_no_helper_model(monkeypatch):
    monkeypatch.setattr(Substitutes, "_pool", None)
    assert "{} model-written facts of {} relations".format(*assert_edits_are_sound(locate("demo-facts"))) in " ".join(
        interp.datasets()["description"]
    )
    for name in BUNDLED:
        assert interp.contexts(name, limit="all", condition="counter-all")["substitute"].notna().all()


@pytest.mark.slow
def test_the_relations_of_hernandez_et_al(real_data):
    assert assert_edits_are_sound(real_data / "facts.jsonl") == (2499, 26)


def test_decomposed_accents_change_nothing_and_a_missing_column_is_named():
    decomposed = [
        fact | {name: unicodedata.normalize("NFD", fact[name] + "é") for name in ("subject", "object")}
        for fact in FACTS
    ]
    assert read(decomposed) == read(
        [fact | {name: fact[name] + "é" for name in ("subject", "object")} for fact in FACTS]
    )
    with pytest.raises(InterpError, match="the fact has no templates"):
        read(pd.DataFrame(FACTS).drop(columns="templates"))
