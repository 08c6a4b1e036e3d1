import datetime
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import interp
from interp import InterpError
from interp.data.conditions.substitutes import numbers, semantic
from interp.data.conditions.substitutes.checks import is_another_answer
from interp.data.conditions.substitutes.kinds import kind_of
from tests import tiny

MONTH = "(January|February|March|April|May|June|July|August|September|October|November|December)"


def substitute_for(question, answer, **settings):
    table = interp.contexts(
        question=question,
        answers=answer,
        passages=[f"It is {answer} here."],
        condition="clean",
        edits="published",
        **settings,
    )
    return table["substitute"][0]


@pytest.mark.parametrize(
    ("answer", "form"),
    [
        ("1945", r"19[3-5]\d"),
        ("2018", r"20[01]\d"),
        ("May 18, 2018", rf"{MONTH} \d\d?, 20\d\d"),
        ("3rd March 1847", rf"(\d*1st|\d*2nd|\d*3rd|\d+th) {MONTH} 18\d\d"),
        ("2001-09-11", r"\d{4}-[01]\d-[01]\d"),
        ("the 1960s", r"the 19\d0s"),
        ("1971–72", r"19\d\d–\d\d"),
        ("up to 100,000", r"up to \d{2,3},000"),
        ("$3.25 million", r"\$\d\.\d\d million"),
        ("90%", r"\d\d%"),
        ("Seven", r"[A-Z][a-z]+"),
        ("the fourth season", r"the [a-z]+(st|nd|rd|th) season"),
        ("3000 BC", r"\d\d00 BC"),
        ("8:30 pm", r"\d\d?:30 pm"),
        ("Super Bowl XXXIX", r"Super Bowl X[LXVI]+"),
    ],
)
def test_numbers_keep_their_format(answer, form):
    found = {substitute_for("What is it?", answer, seed=seed) for seed in range(6)}
    assert len(found) > 1
    assert all(re.fullmatch(form, substitute) and answer not in substitute for substitute in found), found


@given(
    st.dates(datetime.date(1100, 1, 1), datetime.date(2030, 1, 1)),
    st.sampled_from(["%B %d, %Y", "%d %B %Y", "%Y-%m-%d"]),
    st.integers(0, 99),
)
def test_a_date_becomes_a_valid_date_in_another_month_and_year(date, form, seed):
    moved = datetime.datetime.strptime(numbers.other_number(date.strftime(form), random.Random(seed)), form)
    assert moved.year != date.year
    assert moved.month != date.month


@given(st.integers(0, 99))
def test_ranges_stay_in_order(seed):
    for text in (
        "9 to 25 February",
        "from 1914 to 1918",
        "between 3 and 5",
        "15 to 25 percent",
        "30 to 40 km",
        "1,000 to 5,000",
    ):
        first, second = (
            int(part.replace(",", ""))
            for part in re.findall(r"\d[\d,]*", numbers.other_number(text, random.Random(seed)))
        )
        assert 0 < first < second, text


@given(
    st.lists(
        st.sampled_from(
            ["0", "00", "1st", "twenty", "one", "May", "1e9", "9" * 40, "0.0", "٣", "²", "XL", ",", "-", "s", "2000s"]
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([" ", ""]),
)
def test_odd_numbers_give_another_answer_or_none(pieces, gap):
    answer = gap.join(pieces)
    assert substitute_for("How many?", answer) != answer


@pytest.mark.parametrize(
    ("substitute", "alias", "usable"),
    [
        ("paris", "Paris", False),
        ("Paris, Texas", "Paris", False),
        ("Kennedy", "John F. Kennedy", False),
        ("J. Kennedy", "John Kennedy", False),
        ("John F. Kennedy", "John Kennedy", False),
        ("18 May 2018", "May 18, 2018", False),
        ("five", "5", False),
        ("1234", "1,234", False),
        ("USA", "U.S.A.", False),
        ("UK", "United Kingdom", False),
        ("Tchaikovski", "Tchaikovsky", False),
        ("wasps", "wasp", False),
        ("?", "Paris", False),
        ("Romeo", "Rome", True),
        ("Henry VII", "Henry VIII", True),
        ("Austria", "Australia", True),
        ("Robert Kennedy", "John Kennedy", True),
        ("May 19, 2018", "May 18, 2018", True),
        ("3-2", "2-3", True),
        ("5", "2.5", True),
    ],
)
def test_variants(substitute, alias, usable):
    assert is_another_answer(substitute, [alias]) == usable


def test_a_files_substitute_that_is_an_answer_is_replaced_and_mentioned():
    with pytest.warns(interp.DataWarning, match="1 of the file's substitutes are not used"):
        assert substitute_for("In what year?", "1945", substitute="1945") != "1945"


@pytest.mark.parametrize(
    ("question", "answer", "kind"),
    [
        ("Which US state is Atlanta in?", "Georgia", "state"),
        ("Which country is Tbilisi in?", "Georgia", "country"),
        ("Which planet is smallest?", "Mercury", "planet"),
        ("Which metal is liquid?", "mercury", "element"),
        ("Which 2002 film won?", "Chicago", "film"),
        ("Which film director made Jaws?", "Steven Spielberg", "person"),
        ("What is Ann Lee's occupation?", "astronomer", "occupation"),
        ("Where is it?", "Lake Placid", "lake"),
    ],
)
def test_a_single_question_gets_one_of_its_kind_without_any_model(monkeypatch, question, answer, kind):
    monkeypatch.setattr(semantic, "_outputs", None)
    assert kind_of(question, answer).name == kind
    assert substitute_for(question, answer).lower() in map(str.lower, kind_of(question, answer).members)


def test_a_single_question_of_unknown_kind_asks_for_a_substitute(model):
    with pytest.raises(InterpError, match="'substitute'"):
        interp.probe(model=model, question="Why?", answers="to stay warm", passages=["They do it to stay warm."])


PEOPLE = ["Ilse Brandt", "Marco Vitale", "Hugh Pemberton", "Nadia Karimova"]
TOWNS = ["Tromsø", "Valparaíso", "Ghent", "Kisumu"]


@pytest.mark.parametrize("substitutes", ["lexical", pytest.param("semantic", marks=pytest.mark.slow)])
def test_names_come_from_the_data_sets_answers_of_the_same_kind(substitutes):
    rows = [
        {"question": question.format(thing), "answer": name, "context": text.format(name)}
        for names, question, text in (
            (PEOPLE, "Who designed the {}?", "It was designed by {} in spring."),
            (TOWNS, "Where is the {}?", "It stands in {}, by the water."),
        )
        for name, thing in zip(names, ("bridge", "old mill", "opera house", "lighthouse"), strict=True)
    ]
    first, cached = (
        interp.contexts(rows, condition="clean", edits="published", substitutes=substitutes) for _ in range(2)
    )
    assert first["substitute"].equals(cached["substitute"])
    for row in first.itertuples():
        assert row.substitute in set(PEOPLE if row.gold in PEOPLE else TOWNS) - {row.gold}


def test_without_the_helper_models_the_message_names_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setattr(semantic, "ENCODER", semantic.ENCODER._replace(name=str(tmp_path)))
    with pytest.raises(InterpError, match="--substitutes lexical"):
        interp.contexts([row | {"substitute": None} for row in tiny.DEMO])
