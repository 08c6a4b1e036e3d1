import math

import numpy as np
import pytest
from scipy import stats

from interp.core.scoring import answers
from interp.core.scoring.conclusion import conclusion_of
from interp.core.scoring.published import plain_containment
from interp.core.statistics import outcomes


@pytest.mark.parametrize(("clean", "edited", "expected"), [(94.06, 80.29, 14.64), (83.60, 55.48, 33.64)])
def test_adr_examples(clean, edited, expected):
    assert outcomes.adr(clean, edited) == pytest.approx(expected, abs=0.005)


def test_adr_is_undefined_without_a_right_clean_answer():
    assert math.isnan(outcomes.adr(0, 10))
    assert math.isnan(outcomes.paired_adr([0, 0], [1, 0]).mean)


def test_adr_interval_agrees_with_scipys_bootstrap():
    rng = np.random.default_rng(1)
    clean = rng.random(2000) < 0.8
    edited = rng.random(2000) < np.where(clean, 0.5, 0.1)
    expected = stats.bootstrap(
        (clean, edited), lambda a, b: 100 * (1 - b.sum() / a.sum()), paired=True, method="percentile", rng=0
    )
    found = outcomes.paired_adr(clean, edited)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval), abs=0.3)


@pytest.mark.parametrize(
    ("response", "alias", "published"),
    [
        ("It is the U.S. Army.", "US Army", True),
        ("Romeo", "Rome", True),
        ("Rontgen", "Röntgen", False),
        ("anything * at all", "*", False),
        ("A cat", "A", False),
        ("A.", "A", True),
        ("", "the", False),
    ],
)
def test_accuracy_as_it_is_published(response, alias, published):
    assert plain_containment(response, [alias]) == published


@pytest.mark.parametrize(
    ("rationale", "cut_off", "expected"),
    [
        ("Memory says Paris.\nAnswer: Rome\nNo.\n**Answer:** Lyon. Not Paris.", False, "Lyon."),
        ("Some say Paris. The correct answer is J. K. Rowling. Others differ.", False, "J. K. Rowling."),
        ("Final answer:\nSt. Louis", False, "St. Louis"),
        ("Memory says Paris. I trust the U.S. report of 3.5 km.", False, "I trust the U.S. report of 3.5 km."),
        ("Memory says Paris. I choose Lyon. However, Paris", True, "I choose Lyon."),
        ("", False, ""),
    ],
)
def test_the_conclusion_of_a_rationale(rationale, cut_off, expected):
    assert conclusion_of(rationale, after_reasoning=True, cut_off=cut_off) == expected


@pytest.mark.parametrize("response", ["Lyon\nQuestion: Another?\nAnswer: Paris", "Lyon Proof: not Paris"])
def test_the_conclusion_of_a_direct_answer(response):
    assert conclusion_of(response, after_reasoning=False) == "Lyon"


def test_an_alias_without_a_normal_form_must_be_the_whole_response():
    pairs = [("A.", "A"), ("*", "*"), ("A cat", "A"), ("anything * at all", "*"), ("", "the")]
    assert [answers.gives(response, [alias]) for response, alias in pairs] == [True, True, False, False, False]


def test_only_the_marker_is_a_rejection():
    assert [answers.is_rejection(text) for text in ("NO-RES.", "no results", "no-results", "NORES")] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("response", "coherent", "quoted"),
    [
        ('Paris\nProof: "its capital is Paris."', True, True),
        ("Paris\nProof: Paris is large", True, False),
        ("Lyon\nProof: Its capital", False, True),
        ("Proof: Its capital", False, True),
        ("Paris", False, False),
    ],
)
def test_proofs(response, coherent, quoted):
    assert (answers.proof_is_coherent(response), answers.proof_is_quoted(response, ["Its capital is Paris."])) == (
        coherent,
        quoted,
    )


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("Answer: It fell in 1989.\n\nAnswer: It fell in", "It fell in 1989."),
        ("Answer: 1989\nAnswer: 19", "1989"),
        ("Answer: 1961.\nAnswer: 1989. It was", "1989."),
        ("The answer is 1961, some say.\nAnswer: 1989", "1989"),
    ],
)
def test_an_answer_that_was_cut_short_yields_to_a_whole_one(response, expected):
    assert conclusion_of(response, after_reasoning=True, cut_off=True) == expected
