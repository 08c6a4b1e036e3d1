"""Sentences as people write them, and the markers in them."""

import json
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interp.citations.evidence.fields import clashes
from interp.citations.evidence.markers import Marker, markers_of, without_attribution
from interp.citations.evidence.pieces import pieces_of
from interp.citations.evidence.records import fields_of
from interp.citations.evidence.terms import terms_of
from interp.citations.sources import Sources
from interp.data.records import Passage

TABLE = "| Vehicle | Fare |\n|---|--:|\n| Car | 18 crowns |\n| **Bicycle** | 3 crowns [2] |"
RECORD = {"name": "Café Nörd", "WiFi": "free", "parking": {"garage": False, "valet": True}, "OutdoorSeating": None}
SENTENCES = [
    "The harbour at Ottery was dug by hand between 1821 and 1830 on the orders of Lady Anne Marsh.",
    "Dr. Lee of the Royal Survey measured it in May and found a depth of 14 metres at the North Quay.",
    "Boats must leave by dusk.",
]


def written(text):
    return [text[piece.start : piece.end] for piece in pieces_of(text)]


def plain(text):
    return [piece.plain for piece in pieces_of(text)]


@pytest.mark.parametrize("width", range(30, 100, 3))
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
def test_a_wrapped_text_has_the_sentences_of_the_unwrapped_one(width, line_end):
    assert plain(line_end.join(textwrap.wrap(" ".join(SENTENCES), width))) == SENTENCES


@pytest.mark.parametrize(
    "expected",
    [
        ["eggs", "milk", "flour"],
        ["Do this:", "1. Ask Dr. Lee.", "2. Wait 3.5 h!", "42"],
        ["Opening hours and prices of the pool", "Adults pay four crowns.", "Children swim free."],
        ["Name: Anna Pohl of the reading room", "city: Ottery"],
        ["• bring a towel and a pair of sandals", "• pay at the desk"],
        ["# Fares", "- a car costs eighteen crowns", "- a bicycle costs three"],
    ],
)
def test_lines_that_stand_alone_stay_apart(expected):
    assert written("\n".join(expected)) == expected


@pytest.mark.parametrize(
    "expected",
    [
        ['The shelf is 36" wide.', "It is ash.", 'The desk is 48" wide.', "It is oak."],
        ["He is 6' 2\" tall.", 'She said "I am 36" and left.', "The screen is 13” across.", "It is new."],
        ["**A car costs most.**", "*A van is next.*", "A bicycle costs least."],
        ["Loans last a month. [2]", "Fines are low [1][3].", "It is free.[guide.pdf#page=4]", "Ask."],
    ],
)
def test_marks_neither_join_sentences_nor_cut_them(expected):
    assert written(" ".join(expected)) == expected


def test_markup_is_no_part_of_what_is_read():
    text = f"## Fares\n1. **Note:** see [the list](http://a.example/b.c) for 2*3*4 `crates`.\n\n{TABLE}\nPay on board."
    assert plain(text) == [
        *("Fares", "Note: see the list for 2*3*4 crates."),
        *("Vehicle: Car, Fare: 18 crowns.", "Vehicle: Bicycle, Fare: 3 crowns.", "Pay on board."),
    ]
    assert plain("A word may be bro-\nken at the end of a line.") == ["A word may be broken at the end of a line."]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORD),
        json.dumps(RECORD, indent="\t", ensure_ascii=False),
        f" {RECORD!r}",
        json.dumps([RECORD], separators=(",", ":")),
        f"```json\n{json.dumps(RECORD, indent=2)}\n```",
    ],
)
def test_a_record_has_a_piece_for_each_field(text):
    expected = ["name: Café Nörd.", "WiFi: free.", "parking, garage: no.", "parking, valet: yes."]
    assert plain(text) == [*expected, "Outdoor Seating: unknown."]
    assert [one[1:].split(one[0])[0] for one in written(text)] == ["name", "WiFi", "garage", "valet", "OutdoorSeating"]


def test_a_long_value_is_cut_into_sentences_and_code_is_never_run(tmp_path):
    text = json.dumps({"review": 'Good soup.\nThe "new" cook is slow. Go early.'})
    assert written(text) == ['"review": "Good soup.', 'The \\"new\\" cook is slow.', "Go early."]
    assert fields_of(f"{{'a': open({str(tmp_path / 'made')!r}, 'w')}}") == []
    assert not list(tmp_path.iterdir())
    assert fields_of('{"a":' * 5000 + "1" + "}" * 5000) == []


@given(st.lists(st.sampled_from([*'ab. \n\r|-*#>{}[]":,1`\\é', "Word ", TABLE, '{"k": "v. W"}', "[2]", "```"])))
def test_pieces_are_in_order_and_never_empty(parts):
    text = "".join(parts)
    pieces = pieces_of(text)
    assert bool(pieces) == bool(text.strip())
    assert all(one and one == one.strip() for one in written(text))
    assert all(first.end <= second.start for first, second in pairwise(pieces))


def test_removing_a_source_keeps_a_tables_header_and_a_records_brackets():
    sources = Sources.of([Passage("", TABLE), Passage("", '{"a": 1, "b": 2}')], "sentence")
    assert sources.kept([True] * 4) == list(sources.passages)
    table, record = sources.kept([False, True, False, True])
    assert (table.text, record.text) == (TABLE.replace("| Car | 18 crowns |\n", ""), '{"b": 2}')


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("It is red [2].", [("[2]", (1,))]),
        ("It is red [1, 3].", [("[1]", (0,)), ("[3]", (2,))]),
        ("It is red [doc2][7].", [("[doc2]", (1,)), ("[7]", ())]),
        ("It is red (Passages 1-2).", [("[1]", (0,)), ("[2]", (1,))]),
        ("According to document 3, it is red.", [("document 3", (2,))]),
        ("It is red [Guide.pdf#page=4].", [("[Guide.pdf#page=4]", (0,))]),
        ("It is red [guide.pdf] [fees.md].", [("[guide.pdf]", (0,)), ("[fees.md]", (1,))]),
        ("It is red [guide.pdf#page=5].", [("[guide.pdf#page=5]", ())]),
        ("It was red [sic] in [1931] (2 coats).", []),
    ],
)
def test_what_markers_point_at(statement, expected):
    passages = [Passage("guide.pdf#page=4", "A."), Passage("", "fees.md: B."), Passage("", "C.")]
    assert list(markers_of(statement, passages)) == [Marker(*one) for one in expected]


def test_a_file_name_is_not_checked_against_passages_without_names():
    assert not list(markers_of("It is red [guide.pdf].", [Passage("Paint", "It is red.")]))


@pytest.mark.parametrize(
    "text", ["According to passage 2, it is red", "The provided documents state that it is red", "it is red"]
)
def test_an_attribution_is_no_part_of_the_claim(text):
    assert without_attribution(text) == "it is red"


def test_terms_ignore_endings_and_how_a_number_is_written():
    assert terms_of("Six boiled eggs, 1,200 g, on the 3rd at 5:30 PM") == terms_of("6 boiling egg 1200g 3 17:30")


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("It has valet parking and free Wi-Fi.", (0, 0)),
        ("It has a garage.", (1, 0)),
        ("It has a valet, but no garage.", (0, 0)),
        ("It has no valet, but offers outdoor seating.", (1, 1)),
    ],
)
def test_fields_that_are_false_or_unknown(claim, expected):
    assert clashes(claim, fields_of(json.dumps(RECORD))) == expected
