import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import interp
from interp.core.matching import Matcher
from interp.core.text import normalize_answer

ALIASES = ["Zoë Day", "Day Two", "Zoë", "U.S.", "May 18, 2018", "C++"]
PIECES = [
    *ALIASES,
    "ZOE  DAY",
    "Zoe\u0308",
    "U. S .",
    "may 18 , 2018",
    "Zoëy",
    "Days",
    "Two",
    "(",
    ",",
    "é",
    "18",
    "\n",
]


def plain_pattern(alias):
    """An alias as it is spelt, but not inside a longer number, as a regular expression over unaccented text."""
    parts = re.findall(r"[^\W_]+|\S", unaccented(alias))
    body = "".join(
        re.escape(a) + (r"\s+" if a.isalnum() and b.isalnum() else r"\s*" * bool(b))
        for a, b in zip(parts, [*parts[1:], ""], strict=True)
    )
    before = r"(?<![^\W_])" * parts[0].isalnum() + r"(?<!\d[.,:/])(?<![ (][-–.])" * parts[0].isdigit()
    after = r"(?![^\W_])" * parts[-1].isalnum() + r"(?![.,:/]\d| [mb]illion)" * parts[-1].isdigit()
    return before + body + after


def unaccented(text):
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).casefold()


def assert_replaced(table):
    """No alias survives, nothing else changes, and no substitute holds an alias. Returns how many were checked."""
    clean = table[table["condition"] == "clean"].set_index("example_id")["passages"]
    edited = table[table["condition"] == "counter-all"]
    for row in edited.itertuples():
        aliases = [alias for alias in row.answers if normalize_answer(alias)]
        pattern = re.compile("|".join(map(plain_pattern, aliases)))
        assert not pattern.search(unaccented(row.substitute))
        assert len(row.edits)
        for index, passage in enumerate(row.passages):
            for field in ("title", "text"):
                text = passage[field]
                assert not pattern.search(unaccented(text)), row.example_id
                for edit in reversed([e for e in row.edits if (e["passage"], e["field"]) == (index, field)]):
                    assert text[edit["start"] : edit["end"]] == row.substitute
                    assert Matcher(aliases).spans(edit["original"]) == [(0, len(edit["original"]))]
                    text = text[: edit["start"]] + edit["original"] + text[edit["end"] :]
                assert text == clean[row.example_id][index][field]
    return len(edited)


@given(
    st.lists(st.sampled_from(ALIASES), min_size=1, unique=True),
    st.lists(st.sampled_from(PIECES), max_size=8),
    st.sampled_from([" ", "  ", "-", "\xa0"]),
)
def test_any_text_has_its_aliases_replaced(aliases, pieces, gap):
    passage = {"title": gap.join(pieces[::-1]), "text": gap.join([*pieces, aliases[0]])}
    question = {"question": "Which?", "answers": aliases, "passages": [passage], "substitute": "Rex \\1 Roy"}
    table = interp.contexts(**question, edits="published")
    assert assert_replaced(table) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("nq", 2100), ("nq-retrieved", 320), ("triviaqa", 350), ("popqa", 440), ("2wiki", 400)]
)
def test_real_data_has_its_aliases_replaced(real_data, monkeypatch, name, least):
    monkeypatch.setenv("INTERP_DATA_DIR", str(real_data))
    assert (
        assert_replaced(interp.contexts(name, limit="all", condition="clean,counter-all", edits="published")) >= least
    )


def test_a_substitute_that_would_spell_an_alias_with_its_neighbour_is_not_used():
    table = interp.contexts(
        question="Who wrote it?",
        answers=["Bob Stone", "John Smith"],
        passages=["Bob Stone Smith"],
        substitute="Elton John",
        edits="published",
    )
    assert table["substitute"][0] != "Elton John"
    assert assert_replaced(table) == 1
