"""Base models against instruct models, by instruction and number of passages."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from interp.app.studies.figures import published
from interp.app.studies.figures.estimates import AnyStudy, inside, percent, pks_unit, stacked, study_figure
from interp.app.studies.figures.study_figure import StudyFigure

GRIDS = ("passages", "instructions", "inside")
_PUBLISHED_K = 5


def figures(study: AnyStudy) -> Iterator[StudyFigure | None]:
    answered, probed = (partial(stacked, study, GRIDS, work=work) for work in ("eval", "probe"))
    accuracy = percent(answered("accuracy"), "accuracy")
    rates = answered("rates")
    by_k = partial(study_figure, x="top_k", colour="form", kind="lines")
    swept = _swept(accuracy)
    forms = _forms(study)
    yield by_k(
        "accuracy",
        "Accuracy by the number of passages",
        f"0 is the closed-book prompt. {forms}",
        pd.concat([_closed_book(answered("closed_book"), swept), swept]),
        y="Accuracy (%)",
    )
    yield study_figure(
        "forms",
        f"Base, instruct and chat with {_PUBLISHED_K} passages",
        f"With extract. {forms}",
        accuracy[(accuracy["top_k"] == _PUBLISHED_K) & (accuracy["method"] == "extract")],
        x="model",
        colour="form",
        y="Accuracy (%)",
        published=published.forms(),
    )
    unsupported = percent(rates, "rejection_rate", "memory_recall")
    everything = pd.concat([accuracy, unsupported])
    yield study_figure(
        "instructions",
        "The instructions",
        f"Rejection and memory recall are shares of the questions whose passages lack the answer. {forms}",
        everything[everything["top_k"] == accuracy["top_k"].min()],
        x="method",
        colour="form",
        panels=["top_k", "measure"],
        y="Questions (%)",
    )
    yield by_k(
        "unsupported",
        "When the passages lack the answer",
        f"The share of those questions answered with NO-RES, and the share answered rightly all the same. {forms}",
        _swept(unsupported),
        panels=["measure"],
        y="Unsupported questions (%)",
    )
    proofs = percent(rates, "proof_coherence", "proof_quoted")
    yield study_figure(
        "proofs",
        "Proof coherence",
        f"With extract-proof. {forms}",
        proofs,
        x="top_k",
        colour="form",
        panels=["measure"],
        y="Questions (%)",
    )
    recall = percent(rates, "recall").drop(columns=["form", "method"], errors="ignore")
    note = "The share of questions with a passage that holds the answer."
    yield by_k("recall", "Recall of the retriever", note, recall, colour="dataset", y="Recall@k (%)")
    yield by_k(
        "inside",
        "Inside the model, by the number of passages",
        f"At the gold answer's tokens; means over the layers. Gold attention needs gold in the top k. {forms}",
        probed(inside),
        panels=["measure"],
        y=None,
        digits=4,
    )
    layers = probed("pks").drop(columns="significant")
    yield study_figure(
        "pks",
        "PKS by layer",
        forms,
        layers[layers["top_k"].isin([layers["top_k"].min(), layers["top_k"].max()])],
        x="layer",
        colour="form",
        panels=["top_k"],
        y=f"PKS ({pks_unit(study)})",
        kind="bands",
        digits=4,
    )


def _forms(study: AnyStudy) -> str:
    """The model label is the instruct model's, so the base one needs naming."""
    bases = dict.fromkeys(run.model_name for labels, run in study.runs() if labels["form"] == "base")
    named = f"base is {', '.join(bases)}; " if bases else ""
    return f"Forms: {named}instruct is without the chat template, and chat is with it."


def _swept(table: pd.DataFrame) -> pd.DataFrame:
    """Without the instructions that ran with one k only, unless all did."""
    several = table.groupby("method")["top_k"].transform("nunique") > 1
    return table[several] if several.any() else table


def _closed_book(unaided: pd.DataFrame, beside: pd.DataFrame) -> pd.DataFrame:
    """As k = 0 of each instruction's line."""
    rows = percent(unaided, "accuracy").drop(columns=["method", "condition"], errors="ignore")
    lines = beside[beside.columns.intersection(["grid", "method", "condition"])].drop_duplicates()
    return rows.assign(top_k=0).merge(lines) if len(rows) else beside.iloc[:0]
