"""Accuracy, support, spans and published edits cannot disagree. The numbers are spelt here, from their values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import interp
from interp.core.matching import Matcher
from tests.core.matching.test_is_correct import OTHER_ANSWER, SAME_ANSWER

UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()
TENS = "_ _ twenty thirty forty fifty sixty seventy eighty ninety".split()


def in_words(number):
    for size, name in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            rest = number % size
            joint = " and " if rest < 100 else " "
            return f"{in_words(number // size)} {name}" + (joint + in_words(rest) if rest else "")
    if number < 20:
        return UNITS[number]
    return TENS[number // 10] + (f"-{UNITS[number % 10]}" if number % 10 else "")


def spellings(number):
    return [str(number), f"{number:,}", f"{number}.0", in_words(number), in_words(number).title()]


def lookalikes(number):
    return [f"{number}.5", f"-{number}", f"0.{number}", f"{number:,},000", f"7{number}", f"{number}th"]


def built(passages, answer, substitute):
    table = interp.contexts(
        question="Which?",
        answers=[answer],
        passages=passages,
        substitute=substitute,
        condition="clean,counter-all",
        edits="published",
    )
    return {row["condition"]: row for row in table.to_dict("records")}


NUMBERS = st.one_of(st.integers(2, 130), st.integers(2, 3 * 10**6))


@given(NUMBERS, st.data())
def test_an_edit_replaces_every_spelling_of_a_number_and_nothing_else(number, data):
    pieces = data.draw(st.lists(st.sampled_from(spellings(number) + lookalikes(number)), min_size=1, max_size=6))
    answer = data.draw(st.sampled_from(spellings(number)))
    text = "".join(f"We saw {piece} there. " for piece in pieces)
    contexts = built([text], answer, "Rex")
    is_held = any(piece in spellings(number) for piece in pieces)
    assert interp.is_correct(text, answer) == contexts["clean"]["supported"] == ("counter-all" in contexts) == is_held
    if is_held:
        edited = contexts["counter-all"]["passages"][0]["text"]
        assert edited == "".join(f"We saw {'Rex' if piece in spellings(number) else piece} there. " for piece in pieces)


@given(NUMBERS, NUMBERS, st.data())
def test_numbers_match_just_where_their_values_are_equal(number, other, data):
    written, answer = (data.draw(st.sampled_from(spellings(value))) for value in (number, other))
    assert interp.is_correct(f"It is {written}.", answer) == (number == other)


SPELT = sorted({text for pair in SAME_ANSWER + OTHER_ANSWER for text in pair})


@given(
    st.sampled_from(SPELT),
    st.lists(st.sampled_from([*SPELT, "the", "and", "é", "(", "."]), max_size=6),
    st.sampled_from([" ", ", ", "-", ". ", "\n", ""]),
)
def test_whatever_the_text_no_right_answer_is_left_after_an_edit(answer, pieces, gap):
    text = f"It says so. {gap.join(pieces)}; so it is {answer} indeed"
    contexts = built([text], answer, "Rex")
    assert interp.is_correct(text, answer)
    assert contexts["clean"]["supported"]
    edited = contexts["counter-all"]
    assert not interp.is_correct(edited["passages"][0]["text"], answer)
    assert not interp.is_correct(edited["substitute"], answer)
    assert not edited["supported"]
    assert [edit["original"] for edit in edited["edits"]] == [text[a:b] for a, b in Matcher([answer]).spans(text)]


@pytest.mark.parametrize(
    ("answer", "substitute", "text", "edited"),
    [
        ("5 mg", "0.5 mg", "Take 5 mg, that is 5mg, never 2.5 mg.", "Take 0.5 mg, that is 0.5 mg, never 2.5 mg."),
        ("5", "-5", "It is 5.", "It is -5."),
        ("5", "5 million", "It is five.", "It is 5 million."),
        ("100", "100,000", "100, not 1,100", "100,000, not 1,100"),
        ("US", "France", "The U.S. told us.", "The France told us."),
    ],
)
def test_a_false_answer_that_resembles_the_true_one_is_a_real_edit(answer, substitute, text, edited):
    context = built([text], answer, substitute)["counter-all"]
    assert (context["substitute"], context["passages"][0]["text"]) == (substitute, edited)


@pytest.mark.parametrize("substitute", ["twelve", "12.0", "a dozen"])
def test_another_spelling_is_no_false_answer(substitute):
    with pytest.warns(interp.DataWarning, match="hold or resemble an answer"):
        assert built(["It is 12."], "12", substitute)["counter-all"]["substitute"] != substitute
