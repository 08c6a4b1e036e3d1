"""Three claims about false passages, tested on each model with facts that it knows and with invented ones."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import pandas as pd

from interp.app.run_tables import RunTables
from interp.app.studies.figures.estimates import AnyStudy, centred_on, study_figure
from interp.app.studies.figures.study_figure import StudyFigure
from interp.core.statistics import Estimate, difference
from interp.core.statistics.paired import ESTIMATE
from interp.data.conditions.names import COUNTER_ALL
from interp.display.figures.style import plain_text, wrapped

GRIDS = ("accounts", "pks")
KNOWN = "known"
INVENTED = "invented"
HOLDS = "holds"
FAILS = "fails"
UNCLEAR = "is unclear"

MENTIONS = "heads that read the answer (logits)"
FFNS = "FFNs (logits)"
TOTAL = "all parts together (logits)"
PKS = "change in PKS, all tokens"
FIRST_PKS = "change in PKS, first token"
_PARTS = {"heads_from_mentions": MENTIONS, "ffn": FFNS, "logit_difference": TOTAL}
_TOKENS = {"all": PKS, "first": FIRST_PKS, "later": "change in PKS, later tokens"}
_LONGEST_LINE = 10

Found = Mapping[tuple[str, str], Estimate]  # of one model, by the measure and the kind of facts


def heads_outweigh(found: Found) -> str:
    """The heads that read the false answer favour it, and so does the sum of all parts, on both kinds of facts."""
    estimates = [found[measure, facts] for measure in (MENTIONS, TOTAL) for facts in (KNOWN, INVENTED)]
    if any(estimate.low > 0 for estimate in estimates):
        return FAILS
    return HOLDS if all(estimate.high < 0 for estimate in estimates) else UNCLEAR


def ffns_push_back(found: Found) -> str:
    """The FFNs favour the true answer on known facts, do not on invented ones, and the two differ."""
    known = found[FFNS, KNOWN]
    invented = found[FFNS, INVENTED]
    if known.high < 0 or invented.low > 0:
        return FAILS
    return HOLDS if known.low > 0 and difference(known, invented).low > 0 else UNCLEAR


def pks_shows_no_memory(found: Found) -> str:
    """It fails if PKS rises on known facts, and by more than on invented ones: over all tokens, or on the first."""
    for measure in (PKS, FIRST_PKS):
        if found[measure, KNOWN].low > 0 and difference(found[measure, KNOWN], found[measure, INVENTED]).low > 0:
            return FAILS
    return HOLDS if found[PKS, INVENTED].low > 0 or found[PKS, KNOWN].high < 0 else UNCLEAR


# Each with its test, and a measure that it needs.
_CLAIMS: dict[str, tuple[Callable[[Found], str], str]] = {
    "the heads that read the false answer outweigh the rest": (heads_outweigh, TOTAL),
    "the FFNs push back only on known facts": (ffns_push_back, FFNS),
    "a rise in PKS is no evidence of memory": (pks_shows_no_memory, PKS),
}


def figures(study: AnyStudy) -> Iterator[StudyFigure | None]:
    table = _estimates(study)
    figure = study_figure(
        "families",
        "What a false answer in every passage does, by model",
        "Above 0 logits favours the true answer. PKS is the mean over the last quarter of the layers.",
        table,
        x="model",
        colour="facts",
        panels=["measure"],
        y=None,
        digits=3,
    )
    if figure is None:
        return
    _fit_labels(figure)
    by_model = {
        str(model): {(row["measure"], row["facts"]): _estimate(row) for row in rows.to_dict("records")}
        for model, rows in table.groupby("model", sort=False)
    }
    yield replace(figure, caption=" ".join([figure.caption, *_verdicts(by_model)]), rows=["model", "measure"])
    differences = [
        {"model": model, "measure": measure, "facts": "known − invented"} | vars(difference(known, invented))
        for model, found in by_model.items()
        for (measure, facts), known in found.items()
        if facts == KNOWN and (invented := found.get((measure, INVENTED)))
    ]
    compared = study_figure(
        "families-differences",
        "Known facts against invented ones",
        "The intervals are Welch's, and n counts both kinds.",
        pd.DataFrame(differences).assign(dataset=table["dataset"].iloc[0]),
        x="model",
        colour="facts",
        panels=["measure"],
        y=None,
        digits=3,
    )
    if compared:
        _fit_labels(compared)
        yield compared


def _fit_labels(exhibit: StudyFigure) -> None:
    """Models have long names, and each panel's title says what its axis would."""
    lines = {name: wrapped(plain_text(name), _LONGEST_LINE) for trace in exhibit.figure.data for name in trace.x}
    exhibit.figure.update_xaxes(labelalias=lines, tickangle=0, tickfont_size=11, title_text="")
    exhibit.figure.for_each_yaxis(lambda axis: axis.update(title_text=_unit_of(axis.title.text or "")))


def _unit_of(measure: str) -> str:
    return measure and ("Logits" if "logits" in measure else "Change in PKS")


def _estimate(row: Mapping[str, float]) -> Estimate:
    return Estimate(int(row["n"]), row["mean"], row["low"], row["high"])


def _verdicts(by_model: Mapping[str, Found]) -> Iterator[str]:
    for claim, (test, needed) in _CLAIMS.items():
        tested = {
            model: test(found)
            for model, found in by_model.items()
            if (needed, KNOWN) in found and (needed, INVENTED) in found
        }
        parts = [
            f"{verdict} on {', '.join(model for model, own in tested.items() if own == verdict)}"
            for verdict in (HOLDS, FAILS, UNCLEAR)
            if verdict in tested.values()
        ]
        if parts:
            yield f"That {claim} {'; it '.join(parts)}."


def _estimates(study: AnyStudy) -> pd.DataFrame:
    """A fact counts as known if the model gives its answer without passages. Its other real facts are left out."""
    frames = []
    datasets: dict[str, None] = {}
    for labels, run in study.runs():
        if labels["grid"] not in GRIDS:
            continue
        datasets[labels["dataset"]] = None
        facts = INVENTED if labels["dataset"] == "demo-invented" else KNOWN
        is_known = run._known["known"] == KNOWN
        ids = run._known.loc[is_known if facts == KNOWN else ~is_known, "example_id"]
        if len(ids):
            rows = _of_accounts(run.only(ids)) if labels["grid"] == "accounts" else _of_probes(run.only(ids))
            frames.append(rows[["measure", *ESTIMATE]].assign(model=labels["model"], facts=facts))
    if not frames:
        return pd.DataFrame()
    order = {measure: place for place, measure in enumerate([*_PARTS.values(), *_TOKENS.values()])}
    table = pd.concat(frames, ignore_index=True).assign(dataset=" and ".join(datasets))
    return table.sort_values("measure", key=lambda measures: measures.map(order), kind="stable")


def _of_accounts(run: RunTables) -> pd.DataFrame:
    rows = run.account()
    rows = rows[(rows["condition"] == COUNTER_ALL) & rows["part"].isin(_PARTS)]
    return rows.assign(measure=rows["part"].map(_PARTS))


def _of_probes(run: RunTables) -> pd.DataFrame:
    rows = run.pks_controls()
    rows = centred_on(rows[(rows["condition"] == COUNTER_ALL) & (rows["facts"] == "all")], "change")
    return rows.assign(measure=rows["token_group"].map(_TOKENS))
