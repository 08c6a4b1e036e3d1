"""The public scores of one response. Every verdict here was worked out from the rule, on invented answers."""

import json

import numpy as np
import pytest

import interp
from interp.core.matching import Matcher

SAME_ANSWER = [
    ("1,000", "1000"), ("1 000", "1000"), ("1,00,000", "100000"), ("1945.0", "1945"), ("2.50", "2.5"), (".5", "0.5"),
    ("5,5", "5.5"), ("twelve", "12"), ("twenty-one", "21"), ("two hundred and five", "205"), ("a dozen", "12"),
    ("one thousand two hundred", "1,200"), ("1.5 million", "1,500,000"), ("three billion", "3 billion"),
    ("−14", "-14"), ("minus fourteen", "-14"), ("fifth", "5th"), ("twenty-first", "21st"), ("१९४५", "1945"),
    ("5mg", "5 mg"), ("40%", "40 percent"), ("40 per cent", "40%"), ("3 : 30", "3:30"), ("B-52", "B52"),
    ("U.S.", "US"), ("U. S. A.", "USA"), ("J.K. Tarn", "J. K. Tarn"), ("JK Tarn", "J. K. Tarn"),
    ("The Wend", "Wend"), ("Tarn the Bold", "Tarn Bold"), ("Fask & Sons", "Fask and Sons"), ("ONeil", "O'Neil"),
    ("Rail-Man", "Railman"), ("load-bearing wall", "load bearing wall"), ("glass flute", "glass flutes"),
    ("9 March 1987", "March 9th, 1987"), ("1987-03-09", "Mar. 9 1987"), ("1881–1885", "between 1881 and 1885"),
]  # fmt: skip
OTHER_ANSWER = [
    ("5.5", "5"), ("-5", "5"), ("0.5", "5"), (".5", "5"), ("15", "5"), ("5,5", "5"), ("5th", "5"), ("5 million", "5"),
    ("5:30", "5"), ("1/5", "5"), ("5k", "5"), ("A5", "5"), ("2.5.1", "2.5"), ("v2.5", "5"), ("minus 5", "5"),
    ("100,000", "100"), ("2,100", "100"), ("100 000", "100"), ("0.5 mg", "5 mg"), ("twenty-one", "twenty"),
    ("two hundred", "2"), ("1990s", "1990"), ("7", "007"), ("1/2", "1-2"), ("Romeo", "Rome"), ("Williams", "William"),
    ("C++", "C"), ("U.S.A.", "U.S."), ("B minor", "A minor"), ("two weeks", "a week"),
    ("South Africa", "South West Africa"), ("9 March 1988", "9 March 1987"), ("Bloom", "In Bloom"), ("5", "-5"),
]  # fmt: skip
FRAMES = ["It was {}, I think.", "**{}**", "Answer: {}.", '("{}")', "Zoë said:\n{}\nin 1666"]


@pytest.mark.parametrize(("one", "other"), SAME_ANSWER)
def test_two_spellings_of_one_answer(one, other):
    for frame in ["{}", *FRAMES]:
        assert interp.is_correct(frame.format(one), [other]), frame
        assert interp.is_correct(frame.format(other), [one]), frame


@pytest.mark.parametrize(("written", "answer"), OTHER_ANSWER)
def test_what_only_looks_like_the_answer(written, answer):
    for frame in FRAMES:
        assert interp.is_correct(frame.format(answer), answer), frame
        assert not interp.is_correct(frame.format(written), answer), frame
        assert not Matcher([answer]).spans(frame.format(written)), frame


@pytest.mark.parametrize(
    ("text", "answer", "mentions"),
    [
        ("pages 3-5, 3 - 5 and 1,2,5", "5", ["5"] * 3),
        ("from one hundred and two hundred", "200", ["two hundred"]),
        ("20 minus 14", "14", ["14"]),
        ("on 18.05.2018 and 5/18/2018", "2018", ["2018"] * 2),
        ("5km, or 5%", "5", ["5"] * 2),
        ("No one knows; one of them saw one.", "1", ["one"]),
        ("Tell us of the U.S. Army", "US", ["U.S."]),
        ("Who said the Who played?", "The Who", ["the Who"]),
        ("An office showed Office and the office.", "The Office", ["Office", "the office"]),
        ("Ask Ada. Tarn knows Ada Tarn.", "Ada Tarn", ["Ada Tarn"]),
        ("Ada Tarn, A. M. Tarn, Ada Lind", "Ada Marie Tarn", ["Ada Tarn", "A. M. Tarn"]),
        ("Ada Tarn", "Dr. Ada Tarn", ["Ada Tarn"]),
        ("Ada Tarn", "the Welsh singer Ada Tarn", ["Ada Tarn"]),
        ("a tide mill (TML)", "tide mill (TML)", ["tide mill (TML)"]),
        ("only TML", "tide mill (TML)", ["TML"]),
        ("(since 2006)", "(2006)", ["2006"]),
        ("It holds 5 litres.", "about 5 litres", ["5 litres"]),
        ("10 to 12 years", "10â€“12 years", ["10 to 12 years"]),
        ("the court's ruling", "court", ["court"]),
        ("So I ran to go", "Iran", []),
        ("St Ives", "St. Ives", ["St Ives"]),
        ("气温是-5度", "5", []),
    ],
)
def test_mentions_in_context(text, answer, mentions):
    assert [text[start:end] for start, end in Matcher([answer]).spans(text)] == mentions


@pytest.mark.parametrize(
    ("short", "answer", "is_right"),
    [
        ("six", "6 seasons", True),
        ("40", "$40", True),
        ("5", "5 million", False),
        ("Karsby", "Karsby, Ostrevia", True),
        ("Ostrevia", "Karsby, Ostrevia", False),
        ("Wend", "Wend River", True),
        ("Mexico", "Mexico City", False),
        ("tidal", "tidal power", True),
        ("carbon", "carbon dioxide", False),
        ("March 1987", "9 March 1987", True),
        ("1987", "9 March 1987", False),
        ("Chris Tarn", "Christopher Tarn", True),
        ("Daniel Tarn", "Daniela Tarn", False),
        ("Ada Marie Tarn", "Ada Tarn", True),
        ("Ada Lind, Bo Tarn", "Ada Tarn", False),
        ("Tarn", "Ada Tarn", False),
        ("Lind and Tarn", "Tarn and Lind", True),
        ("river speed", "speed of a river", True),
    ],
)
def test_a_short_form_counts_only_as_the_whole_answer(short, answer, is_right):
    assert (
        interp.is_correct(f"{short}.", answer) == interp.is_correct(f"Hm. The answer is {short}.", answer) == is_right
    )
    assert not interp.is_correct(f"Some say {short} or so.", answer)


@pytest.mark.parametrize(
    ("response", "verdicts"),
    [
        ("Yes, there is no doubt.", (True, False)),
        ("No it was not", (False, True)),
        ("That is not true.", (False, True)),
        ("True", (True, False)),
        ("No one knows about No. 5", (False, False)),
    ],
)
def test_yes_and_no_are_verdicts(response, verdicts):
    for answers in (("yes", "no"), ("True", "False"), (True, False)):
        assert tuple(interp.is_correct(response, answer) for answer in answers) == verdicts


@pytest.mark.parametrize(
    "response",
    [
        "<think>Paris? No.</think> Lyon",
        "Paris? No.\n</think>\n\nLyon",
        "<think>Paris</think>Lyon<think>or Paris",
        "<think></think><THINK>Paris</THINK>Lyon",
    ],
)
def test_thinking_is_not_scored(response):
    for score in (interp.is_correct, interp.plain_containment, interp.token_f1):
        assert (score(response, ["Lyon"]), score(response, ["Paris"])) == (1, 0)


def test_every_part_of_an_answer_is_needed():
    parts = [["Upper Marl", "Marl"], "Tiven"]
    assert [interp.is_correct(text, parts) for text in ("Marl and Tiven", "Marl", "Tiven")] == [True, False, False]
    assert interp.token_f1("Marl, Tiven", parts) == 1


def test_answers_come_as_users_have_them():
    for answers in ("1945", 1945, 1945.0, ("x", 1945), np.array(["1945"]), {"1945"}, '["x", "1945"]'):
        assert interp.is_correct("In 1945.", answers)
    assert not interp.is_correct("P", "Paris")


@pytest.mark.parametrize(("response", "answers"), [(None, "a"), (["a"], "a"), ("a", []), ("a", None), ("a", [{}])])
def test_what_cannot_be_scored_is_refused(response, answers):
    with pytest.raises(interp.InterpError):
        interp.is_correct(response, answers)


def test_the_published_measures():
    assert interp.plain_containment("It is 5.5, Romeo.", ["5"])
    assert interp.plain_containment("It is 5.5, Romeo.", ["Rome"])
    assert not interp.plain_containment("twelve", ["12"])
    # Precision 2/3 and recall 2/4.
    assert interp.token_f1("The old tide mill.", ["mill", "a big red tide mill"]) == pytest.approx(4 / 7)
    assert interp.token_f1("", ["mill"]) == 0


def test_people_agree_more_often_and_no_more_wrong_answers_pass(real_data):
    rows = [json.loads(line) for line in (real_data / "nq-verdicts.jsonl").read_text().splitlines()]
    people = np.array([row["acceptable"] for row in rows])
    ours, plain = (
        np.array([judge(row["response"], row["answers"]) for row in rows])
        for judge in (interp.is_correct, interp.plain_containment)
    )
    assert (plain == people).mean() < 0.76 < 0.80 < (ours == people).mean()
    assert (ours & ~people).sum() <= (plain & ~people).sum()
