"""The words that are marked when a statement stands beside its evidence."""

import pytest

from interp.citations.evidence.differences import differing_words


@pytest.mark.parametrize(
    ("statement", "evidence", "own", "theirs"),
    [
        ("It opened in 1913.", "It opened in 1931.", ["1913"], ["1931"]),
        ("It weighs 3.5 kg.", "It weighs 3.5 pounds.", ["kg"], ["pounds"]),
        ("It costs 1,200 euros.", "It costs 1,020 euros.", ["1,200"], ["1,020"]),
        ("The mill is open.", "The mill is not open.", [], ["not"]),
        ("The mill is not open.", "The mill is open.", ["not"], []),
        ("😀 Ada built it.", "😀 Éva built it. Much else is said of the old mill.", ["Ada"], ["Éva"]),
        ("IN 1931 it opened", "It opened in 1931.", [], []),
        ("", "It opened.", [], []),
    ],
)
def test_only_the_words_that_differ_are_marked(statement, evidence, own, theirs):
    spans = differing_words(statement, evidence)
    marked = [
        [text[start:end] for start, end in found] for text, found in zip((statement, evidence), spans, strict=True)
    ]
    assert marked == [own, theirs]
