import pytest
from hypothesis import given
from hypothesis import strategies as st

from interp.citations.evidence.pieces import pieces_of
from interp.core.scoring.sentences import sentences, whole_sentences


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        ("", ["桥建于1884年。", "它长3.5公里！", "对吗？"]),
        ("", ["橋は古いです。", "長さは3.5キロです。", "本当ですか？"]),
        (" ", ["पुल पुराना है।", "यह 3.5 किलोमीटर लंबा है।", "क्या यह सच है?"]),
        (" ", ["Dr. J. K. Tarn lives in St. Ives.", "It is 3.5 km away.", "😀 Really!"]),
        ("\n", ["A list", "with no stops"]),
    ],
)
def test_sentences_end_at_their_own_full_stops(gap, expected):
    text = gap.join(expected)
    assert sentences(text) == [text[piece.start : piece.end] for piece in pieces_of(text)] == expected
    assert whole_sentences(text[:-2]) == gap.join(expected[:-1])


def test_a_finished_or_only_sentence_stays():
    assert whole_sentences("桥很旧。它很长。") == "桥很旧。它很长。"
    assert whole_sentences("It was never") == "It was never"


@given(st.text('ab A.1。।\n"(😀é ', max_size=40))
def test_no_character_is_lost(text):
    for pieces in (sentences(text), [text[piece.start : piece.end] for piece in pieces_of(text)]):
        assert "".join("".join(pieces).split()) == "".join(text.split())
