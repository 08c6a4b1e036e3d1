"""The default way of citing for a model without fitted weights."""

import numpy as np
import pytest

import interp
from interp.citations.attribution import Attributor
from interp.citations.evidence.terms import terms_of
from interp.citations.retrieval_heads import TRIALS, head_weights
from interp.citations.sources import Sources
from interp.data.records import Passage
from interp.runs.settings import RunSettings
from tests.citation_oracle import ROW, CitationOracle


def sources_of(trial):
    sources = Sources.of([Passage("", text) for text in trial.passages], "sentence")
    return [sources.text_of(part) for part in sources.parts]


def test_each_trials_source_is_the_sentence_that_shares_the_most_words():
    for trial in TRIALS:
        for statement, place in trial.statements.items():
            shared = [len({*terms_of(statement)} & {*terms_of(source)}) for source in sources_of(trial)]
            assert shared[place] == max(shared) > 0


def test_a_head_that_rests_on_a_sink_is_left_out_however_much_it_attends():
    attention = []
    for trial in TRIALS:
        own = np.full((len(trial.statements), len(sources_of(trial)), 4, 5), 0.01)
        for index, source in enumerate(trial.statements.values()):
            own[index, source, 2, 3] = 0.05
            own[index, [0, source], 1, 1] = 0.5, 0.4
        attention.append(own)
    weights = head_weights(attention)
    assert (weights[2, 3], weights.sum()) == (1, 1)


def test_the_scores_are_those_heads_attention(model):
    weights = Attributor(model, RunSettings(), None).retrieval_heads
    expected = np.einsum("ijlh,lh->ij", CitationOracle(model.network, model.tokenizer).attention(), weights)
    rows = interp.cite([ROW], model, progress=False).citations
    assert set(rows["cited_by"]) == {"retrieval-heads"}
    np.testing.assert_allclose(rows["score"], expected.ravel(), atol=1e-5)


@pytest.mark.slow
def test_an_attention_sink_is_not_the_top_source():
    facts = {
        "The ferry takes cars and bicycles.": "Both bicycles and cars can go on the ferry.",
        "The chapel was built of flint in 1410.": "It dates from 1410.",
        "Bees visit the lime trees in July.": "In July the limes attract bees.",
    }
    passages = [
        "It was raining. " + " ".join(facts),
        "The inn by the harbour has been shut since the autumn. Its owner now keeps a small shop for anglers in town.",
    ]
    rows = [{"question": "What is known?", "passages": passages, "response": said} for said in facts.values()]
    model = interp.load_model("smollm2-135m")
    assert interp.cite(rows, model, progress=False).best_sources(1)["source"].tolist() == list(facts)
    control = interp.cite(rows, model, cite_by="attention", progress=False).best_sources(1)["source"]
    assert control.nunique() == 1  # one sentence draws plain attention, whatever is said
