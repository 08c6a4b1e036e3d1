"""The summaries of citations as text, for the terminal and the page."""

import pandas as pd

from interp.citations.evidence.findings import CONTRADICTED
from interp.citations.summaries import LITTLE_RELIANCE, OF_A_RESPONSE
from interp.citations.tables import CitationTables
from interp.citations.weights import CitationWeights
from interp.core import statistics
from interp.core.statistics.paired import ESTIMATE
from interp.display.formatting import UNDEFINED, number, series_name, stored_interval
from interp.display.text_table import TextTable, column, count, estimate, named, text_table, why_no_interval

_FAULTS = {
    "unsourced": "a claim that no source carries",
    "contradicted": "a contradicted claim",
    "marker": "a wrong citation marker",
    "memory": "a statement that does not rely on the passages",
}
_SUPPORT = {"first_is_gold": "the best passage is a gold one", "gold_found": "gold passages among as many best"}


def faithfulness_table(run: CitationTables) -> TextTable:
    table = run.faithfulness()
    rows = []
    for _, own in table.groupby(["method", "condition", "cited_by"], sort=False):
        by_measure = {row["measure"]: row for row in own.to_dict("records")}
        top_1, top_3, lds, seconds = (by_measure[name] for name in ("top_1_drop", "top_3_drop", "lds", "seconds"))
        rows.append(
            [
                series_name(top_3, table),
                top_3["cited_by"],
                str(top_3["n"]),
                *map(estimate(2), (top_1, top_3)),
                "100" if top_3["cited_by"] == "ablation" else named("share", 0, 100)(top_3),
                estimate(2)(lds),
                number(seconds["mean"], 2) if seconds["mean"] else UNDEFINED,
            ]
        )
    return TextTable(
        "How faithful each way of citing is",
        "A drop is the log-probability that a statement really loses without its best one or three sources. "
        "LDS says how well the scores predict other random removals, up to 1. Random scores are the control. "
        "n counts responses." + why_no_interval(table.query("measure != 'seconds'")),
        ["", "cited by", "n", "top-1 drop (nats)", "top-3 drop (nats)", "% of ablation's", "LDS", "seconds"],
        rows,
    )


def support_table(run: CitationTables) -> TextTable:
    return text_table(
        "Do the citations find the supporting passages? (%)",
        "Gold passages are those that the data marks as supporting the answer. A faithful citation of a wrong "
        "response need not be one.",
        run.cited_support(),
        {
            "cited by": column("cited_by"),
            "measure": lambda row: _SUPPORT[row["measure"]],
            "n": count,
            "%": estimate(1, 100),
            "by chance": lambda row: number(row["chance"] * 100, 1),
        },
    )


def sources_table(run: CitationTables) -> TextTable:
    """A response counts once, since its statements are not independent."""
    is_claim = run.evidence["claim"] != ""
    statements = run.evidence[OF_A_RESPONSE].assign(
        unsourced=is_claim & (run.evidence["sources"].map(len) == 0),
        contradicted=run.evidence["finding"] == CONTRADICTED,
        marker=run.evidence["wrong_markers"].map(len) > 0,
    )
    responses = run._least_reliance.merge(statements.groupby(OF_A_RESPONSE, as_index=False).any(), how="left")
    responses["memory"] = responses["reliance"] < LITTLE_RELIANCE
    rows = [
        {"method": method, "condition": condition, "has": words} | vars(statistics.share(own[name].dropna()))
        for (method, condition), own in responses.groupby(["method", "condition"], sort=False)
        for name, words in _FAULTS.items()
        if own[name].notna().any()
    ]
    table = pd.DataFrame(rows, columns=["method", "condition", "has", *ESTIMATE])
    cells = {"responses with": column("has"), "n": count, "%": estimate(1, 100)}
    return text_table("What the statements rest on", "n counts responses. The intervals are 95%.", table, cells)


def all_tables(run: CitationTables) -> list[TextTable]:
    return [support_table(run), faithfulness_table(run)]


def correlation_table(weights: CitationWeights) -> TextTable:
    found = weights.manifest["training"]["correlation"]
    names = {"attention": "plain attention", "learned": "learned attention", "gain": "the gain"}
    rows = [
        [name, str(found[key]["n"]), stored_interval(found[key], ("mean", "low", "high"), 2)]
        for key, name in names.items()
    ]
    note = (
        "Pearson's correlation between the predicted and the real effects of random ablations, on questions that the "
        "weights had not seen. The penalty was chosen on these. `interp cite check` is the test on other data."
    )
    return TextTable("Predicting ablations", note, ["scores", "n", "correlation"], rows)
