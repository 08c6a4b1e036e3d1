from hypothesis import example, given
from hypothesis import strategies as st

from interp.core.text import fold, fold_origins, normalize_answer, printable


@given(st.text(), st.text())
@example("".join(map(chr, range(128))), "é")
def test_folding_does_not_depend_on_the_rest_of_the_text(first, second):
    assert fold(first + second) == fold(first) + fold(second) == "".join(map(fold, first + second))


def test_normal_form():
    assert normalize_answer("The  U.S. Army, an “old” force!") == "us army old force"


def test_control_characters_are_spelt_out():
    assert printable("a\x1b[2J\u202e\r\nb") == "a\\x1b[2J\\u202e\\r\nb"


@given(st.text())
def test_every_folded_character_has_an_origin(text):
    assert len(list(fold_origins(text))) == len(fold(text))
