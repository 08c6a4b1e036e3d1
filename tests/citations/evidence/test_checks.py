"""Claims, findings and markers, with the real helper models."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from interp import InterpError
from interp.citations.evidence.findings import ABSENT, CONTRADICTED, ENTAILED, Check
from interp.citations.evidence.hub_models import HubModels
from interp.citations.evidence.pieces import pieces_of
from interp.citations.evidence_analysis import checker_on
from interp.core.helper_models import ENTAILMENT
from interp.data.records import NO_QUESTION, Passage

pytestmark = pytest.mark.slow
POOL = Passage(
    "",
    "The pool has eight lanes. A season ticket lasts six months. The sauna is closed on Mondays. "
    "Rita Sole is the manager and Ben Ash the lifeguard. The pool opened in 1958 and was roofed in 1990.",
)
BUS = Passage("", "The number 4 bus stops at the gate. It runs every ten minutes.")
RECORD = Passage("", '{"name": "Quay Cafe", "city": "Ottery", "wifi": "free", "parking": false}')


def checks(response, question="What should I know?", passages=(POOL, BUS)):
    spans = [(piece.start, piece.end) for piece in pieces_of(response)]
    return checker_on("cpu").check(question, passages, response, spans)


def test_entailment_is_that_of_the_plain_model_whatever_the_batch():
    premises = [POOL.text, "It is red.", BUS.text, "It is red. " * 400]
    hypotheses = ["There are nine lanes.", "It is red.", "A bus stops there.", "It is blue."]
    tokenizer = AutoTokenizer.from_pretrained(ENTAILMENT.name)
    network = AutoModelForSequenceClassification.from_pretrained(ENTAILMENT.name, dtype=torch.float32)
    assert network.config.id2label == {0: "entailment", 1: "neutral", 2: "contradiction"}
    with torch.no_grad():
        pairs = (
            tokenizer(*pair, truncation=True, max_length=512, return_tensors="pt")
            for pair in zip(premises, hypotheses, strict=True)
        )
        expected = torch.cat([network(**pair).logits.softmax(-1) for pair in pairs])[:, [0, 2]]
    np.testing.assert_allclose(HubModels("cpu").entail(premises, hypotheses), expected, atol=1e-4)


def test_a_helper_that_cannot_be_had_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("interp.citations.evidence.hub_models.ENTAILMENT", ENTAILMENT._replace(name=str(tmp_path)))
    with pytest.raises(InterpError, match=r"which checks statements .* Connect once"):
        HubModels("cpu").entail(["a"], ["b"])


@pytest.mark.parametrize(
    ("faithful", "wrong", "source"),
    [
        ("There are eight lanes in the pool.", "There are five lanes in the pool.", "The pool has eight lanes."),
        ("Season tickets run for six months.", "Season tickets run for six weeks.", "lasts six months."),
        ("The sauna is shut on Mondays.", "The sauna is open on Mondays.", "closed on Mondays."),
        ("The lifeguard is Ben Ash.", "The lifeguard is Rita Sole.", "Ben Ash the lifeguard."),
        ("The pool is managed by Rita Sole.", "The pool is managed by Mona Kerr.", "Rita Sole is the manager"),
        ("The bus comes every ten minutes.", "The bus comes every two hours.", "It runs every ten minutes."),
    ],
)
def test_one_wrong_word_is_contradicted_by_its_source(faithful, wrong, source):
    right, changed = checks(f"{faithful} {wrong}")
    assert (right.finding, changed.finding) == (ENTAILED, CONTRADICTED)
    assert source in changed.evidence
    assert any(source in (POOL, BUS)[passage].text[start:end] for passage, start, end in right.sources)
    assert changed.sources == ()


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("when did the pool open", "1958", "In 1990."),
        ("Who is the manager?", "Rita Sole.", "Ben Ash."),
        ("Is the sauna open on Mondays?", "No.", "Yes."),
        ("Is the sauna open on Mondays?", "No, the sauna is closed on Mondays.", "Yes, it is."),
    ],
)
def test_a_bare_answer_is_read_with_its_question(question, right, wrong):
    assert [checks(answer, question)[0].finding for answer in (right, wrong)] == [ENTAILED, CONTRADICTED]


@pytest.mark.parametrize("invented", ["The pool was designed by a Danish architect.", "Towels can be hired cheaply."])
def test_an_invented_statement_has_no_source(invented):
    (check,) = checks(invented)
    assert (check.finding, check.sources) == (ABSENT, ())


def test_a_record_and_a_table_are_read_by_field_and_row():
    found = checks("Its wifi is free. The cafe has parking.", NO_QUESTION, [RECORD])
    assert [check.finding for check in found] == [ENTAILED, CONTRADICTED]
    assert '"parking": false' in found[1].evidence
    inn = Passage("", '{"name": "Blue Heron Inn", "city": "Marlow", "rooms": 14, "breakfast": "included"}')
    said = "The Blue Heron Inn in Marlow has {} rooms, and breakfast is included."
    found = checks(f"{said.format(14)} {said.format(40)}", NO_QUESTION, [inn])
    assert [check.finding for check in found] == [ENTAILED, CONTRADICTED]
    table = Passage("", "| Vehicle | Fare |\n|---|---|\n| Car | 18 crowns |\n| Bicycle | 3 crowns |")
    found = checks("The fare for a car is 18 crowns. The fare for a bicycle is 7 crowns.", passages=[table])
    assert [check.finding for check in found] == [ENTAILED, CONTRADICTED]


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but the passages do not contain that information.",
        "Unable to answer based on given passages.",
        "I don’t know.",
        "Sorry. I cannot find the answer in the provided context. Please provide more details.",
        "That is not mentioned in the given documents. Therefore, I am unable to answer.",
        "NO-RES",
        "I'm afraid that the leaflet I was shown is silent on this. You might ask at the desk.",
        "I do not have specific information about a slide at the pool.",
        "Regrettably, the supplied snippets shed no light on that.",
        "I can't answer because the documents don't mention it.",
        "I looked but found nothing on this.",
        "Thus it is not possible to answer how to tune a banjo by ear.",
        "Unable to answer based on the given passages whether any shampoo or comb gets rid of lice in long hair.",
        "As far as I can see, this isn't addressed anywhere in the manual.",
    ],
)
def test_refusals_in_ordinary_words(text):
    found = checks(text)
    assert ([check.claim for check in found], any(check.declines for check in found)) == ([""] * len(found), True)


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("The passages do not say, but it is Paris.", "it is Paris."),
        ("I don't know. It is Paris.", "It is Paris."),
        ("I cannot say for sure; Paris.", "Paris."),
        ("The passages do not mention that he died in 1950.", "he died in 1950."),
        ("I don't know, probably Paris.", "probably Paris."),
        ("The documents do not mention a slide because it was removed in 2019.", "it was removed in 2019."),
        ("Sure, happy to help! It has eight lanes. Let me know if you need more.", "It has eight lanes."),
        ("Here is what I found:\nAccording to passage 1, it is heated [1].", "it is heated."),
        ("It is impossible to tell a frog from a toad by its colour.", None),
        ("Penguins are unable to find food in winter.", None),
        ("The treaty gave no information to the public.", None),
        ("He stated that he has not seen the film.", None),
        ("Please call 555 0199 to book a lane.", None),
        ("Paris.", None),
    ],
)
def test_claims_are_found_beside_refusals_and_talk(text, claim):
    assert [check.claim for check in checks(text, passages=()) if check.claim] == [claim or text]


def test_an_apology_is_neither_a_claim_nor_a_refusal():
    assert checks("I'm sorry.") == [Check()]


@pytest.mark.parametrize(
    ("response", "wrong"),
    [
        ("The pool has eight lanes [1].", ()),
        ("The pool has eight lanes [2].", ("[2]",)),
        ("The pool has eight lanes. [1][2]", ("[2]",)),
        ("The pool has eight lanes [9].", ("[9]",)),
        ("According to passage 2, the pool has eight lanes.", ("passage 2",)),
        ("The pool has eight lanes, and the number 4 bus stops at the gate [1, 2].", ()),
        ("Towels can be hired cheaply [1].", ("[1]",)),
    ],
)
def test_a_marker_is_checked_and_is_no_part_of_the_claim(response, wrong):
    (check,) = checks(response)
    assert check.wrong_markers == wrong
    assert check.finding == (ABSENT if "Towels" in response else ENTAILED)


def test_a_marker_may_name_either_of_two_passages_that_agree():
    passages = [POOL, Passage("", "Swimmers can choose among its 8 lanes. Lockers are free.")]
    assert [
        checks(f"The pool has eight lanes [{number}].", passages=passages)[0].wrong_markers for number in (1, 2)
    ] == [(), ()]
