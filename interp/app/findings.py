"""A run's results in plain sentences, computed from its tables."""

from interp.accounts.findings import account_sentences
from interp.app.run_tables import RunTables
from interp.display.findings import paragraphs_of
from interp.probes.findings import cause_sentences, layer_sentences, measure_sentences, score_sentences
from interp.probes.map_findings import map_sentences
from interp.runs.answers.findings import answer_sentences


def findings(run: RunTables) -> dict[str, str]:
    """A paragraph for each method and condition, under its name."""
    found = [
        *answer_sentences(run),
        *account_sentences(run),
        *map_sentences(run),
        *score_sentences(run),
        *layer_sentences(run),
        *cause_sentences(run),
        *measure_sentences(run),
    ]
    return paragraphs_of(found)
