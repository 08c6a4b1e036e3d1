"""How often a statement's source is one that people marked, and how often a claim beside an unrelated page gets none.

python analyses/citation_sources.py DATA_FOLDER MODEL [WAY ...]
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import bm25s
import numpy as np
import pandas as pd
from marked_sources import Log, beside_unrelated_pages, quotesum, wice

import interp
from interp.app.run import Run
from interp.citations.evidence.pieces import pieces_of
from interp.citations.evidence_analysis import checker_on
from interp.core import statistics
from interp.data.records import NO_QUESTION, Passage

_OF_A_STATEMENT = ["example_id", "statement_number"]


def cite(log: Log, model: interp.Model, way: str) -> Run:
    with warnings.catch_warnings(action="ignore"):  # WiCE has no questions
        return interp.cite([row for row, _ in log], model, cite_by=way, progress=False)


def are_marked(named: pd.DataFrame, log: Log) -> list[bool]:
    """For each statement that has marks. One without a source counts as wrong."""
    marks_of = {row["id"]: marks for row, marks in log}
    outcomes = []
    for row in named.itertuples():
        marks = [
            one for one in marks_of[row.example_id] if one.start < row.statement_end and row.statement_start < one.end
        ]
        if marks and pd.isna(row.source):
            outcomes.append(False)
        elif marks:
            own = (one for one in marks if one.passage == row.passage)
            outcomes.append(any(one.source_start < row.source_end and row.source_start < one.source_end for one in own))
    return outcomes


def have_no_source(log: Log) -> Iterator[bool]:
    """The evidence check alone decides that, so no reading model is needed."""
    for row, _ in log:
        spans = [(piece.start, piece.end) for piece in pieces_of(row["response"])]
        passages = [Passage("", text) for text in row["passages"]]
        yield from (not one.sources for one in checker_on("cpu").check(NO_QUESTION, passages, row["response"], spans))


def by_bm25(citations: pd.DataFrame) -> pd.DataFrame:
    best = []
    for _, rows in citations.groupby(_OF_A_STATEMENT):
        *sources, statement = bm25s.tokenize(
            [*rows["source"], rows["statement"].iloc[0]], stopwords="en", return_ids=False, show_progress=False
        )
        index = bm25s.BM25()
        index.index(sources, show_progress=False)
        best.append(rows.index[np.argmax(index.get_scores(statement or ["?"]))])
    return citations.loc[best]


def show(title: str, outcomes: list[bool]) -> None:
    share = statistics.share(outcomes)
    print(f"{title}: {share.mean:.1%} [{share.low:.1%}, {share.high:.1%}] of {share.n}", flush=True)


def main(data: str, name: str, *ways: str) -> None:
    model = interp.load_model(name)
    logs = {"WiCE": wice(Path(data), held_out=True), "QuoteSum": quotesum(Path(data), held_out=True)}
    for title, log in logs.items():
        for way in ways or ("auto",):
            run = cite(log, model, way)
            show(f"{title}, {way}, the source that is named", are_marked(run.statements(), log))
            show(f"{title}, {way}, the best score alone", are_marked(run.best_sources(1), log))
        show(f"{title}, BM25", are_marked(by_bm25(run.citations), log))
    show("No source beside an unrelated page", list(have_no_source(beside_unrelated_pages(logs["WiCE"]))))


if __name__ == "__main__":
    main(*sys.argv[1:])
