import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interp.core.matching import Matcher


def mentions(aliases, text):
    return [text[start:end] for start, end in Matcher(aliases).spans(text)]


@pytest.mark.parametrize(
    ("aliases", "text", "expected"),
    [
        (["Rome"], "Romeo left ROME for Jerome; Rome's gates", ["ROME", "Rome"]),
        (["May 18, 2018"], "on May 18 , 2018 or May\xa018,2018.", ["May 18 , 2018", "May\xa018,2018"]),
        (["Rontgen"], "Röntgen, Ro\u0308ntgen", ["Röntgen", "Ro\u0308ntgen"]),
        (["café"], "cafe\u0301 au lait", ["cafe\u0301"]),
        (["cafe"], "cafe\u0301teria", []),
        (["Strasse"], "Große Straße 5", ["Straße"]),
        (["Sklodowska"], "Maria Skłodowska-Curie", ["Skłodowska"]),
        (["1971-72"], "in 1971–72", ["1971–72"]),
        (["O'Neil"], "Ed O’Neil", ["O’Neil"]),
        (["O'Neil"], "Ed O`Neil", ["O`Neil"]),
        (["O`Neil"], "Zoë O`Neil", ["O`Neil"]),
        (["fire"], "a ﬁre", ["ﬁre"]),
        (["Pepsi"], "Pepsi™", ["Pepsi"]),
        (["Istanbul"], "İİ İstanbul", ["İstanbul"]),
        (["北京"], "首都是北京。", ["北京"]),
        (["C++", "$5"], "C++, C and US$5", ["C++", "$5"]),
        (["U.S."], "the U. S. and us", ["U. S."]),
        (["New York", "York City"], "New York City", ["New York City"]),
        (["New York"], "NewYork", []),
        (["pol"], "politics", []),
        (["*", "A", "the", "", " "], "* A the", []),
    ],
)
def test_mentions(aliases, text, expected):
    assert mentions(aliases, text) == expected


WORDS = st.text("bcdéñöüz", min_size=2, max_size=6)
FILLER = st.lists(st.text("xyqж", min_size=1, max_size=5), max_size=4).map(" ".join)


@given(st.lists(WORDS, min_size=1, max_size=3), st.sampled_from(",.-'/"), FILLER, FILLER, st.data())
def test_any_spelling_of_an_alias_is_found_exactly(parts, mark, before, after, data):
    space = st.sampled_from(["", " ", "  ", "\xa0", "\n"])
    spelt = (data.draw(space) + mark + data.draw(space)).join(parts)
    spelt = data.draw(st.sampled_from([str.upper, str.title, str]))(spelt)
    spelt = unicodedata.normalize(data.draw(st.sampled_from(["NFC", "NFD"])), spelt)
    start = len(before) + 1
    assert Matcher([mark.join(parts)]).spans(f"{before} {spelt} {after}") == [(start, start + len(spelt))]


@given(WORDS, st.sampled_from(["x{}", "{}x", "7{}", "{}ж"]))
def test_part_of_a_word_is_no_mention(word, frame):
    assert not Matcher([word]).occurs_in(frame.format(word))


@given(st.lists(st.text(max_size=3), max_size=4), st.text(max_size=30))
def test_spans_are_ordered_and_agree_with_support(aliases, text):
    text = " ".join([text, *aliases])
    matcher = Matcher(aliases)
    edges = [edge for span in matcher.spans(text) for edge in span]
    assert edges == sorted(edges)
    assert bool(edges) == matcher.occurs_in(text)
