"""How citations are shown: their section of the page, and responses and fitted weights in a terminal."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from interp.citations.findings import citation_claims, faithfulness_claims
from interp.citations.statement_notes import StatementNote, notes_on
from interp.citations.summaries import OF_A_RESPONSE
from interp.citations.tables import CitationTables
from interp.citations.text_tables import all_tables, correlation_table, faithfulness_table, support_table
from interp.citations.weights import CitationWeights
from interp.core.errors import InterpError
from interp.display.findings import Claim
from interp.display.formatting import counted, digits_for
from interp.display.sections import Section
from interp.display.terminal import console, print_claims, print_json, print_lines, print_text_table, text

_RESPONSES_SHOWN = 3
_SOURCES_SHOWN = 3
_WORTH_SHOWING = 0.2  # of a statement's best score
_HEADS_SHOWN = 8


def citation_sections(run: CitationTables) -> Iterator[Section]:
    if tables := [table for table in all_tables(run) if table.rows]:
        about = "A citation is faithful if removing its source really makes the statement less likely."
        yield Section("citations", "How good the citations are", about, tables)


def print_results(out: Console, run: CitationTables, statement: int | None = None) -> None:
    print_citations(out, run, statement)
    print_text_table(out, support_table(run))


def print_summary(out: Console, run: CitationTables, statement: int | None = None) -> None:
    """The finding's further words are about the page."""
    print_claims(out, (Claim(claim.lead, claim.evidence[1:]) for claim in citation_claims(run)))
    print_citations(out, run, statement, most=1)


def print_check(out: Console, run: CitationTables) -> None:
    print_claims(out, faithfulness_claims(run))
    print_faithfulness(out, run)


def print_faithfulness(out: Console, run: CitationTables) -> None:
    print_text_table(out, faithfulness_table(run))


def print_citations(
    out: Console, run: CitationTables, statement: int | None = None, most: int = _RESPONSES_SHOWN
) -> None:
    """The first few responses. With a `statement`, its sources light up in the passages."""
    responses = run._cited_responses
    for response in responses.head(most).to_dict("records"):
        keys = pd.DataFrame([{key: response[key] for key in OF_A_RESPONSE}])
        own = run.only([response["example_id"]])._carrying.merge(keys)
        apart = [response[key] for key in ("method", "condition") if responses[key].nunique() > 1]
        out.print()
        out.print(text(f"{', '.join([response['example_id'], *apart])}: {response['question']}", "bold"))
        judged = run._judged_statements(response["example_id"])
        _print_statements(out, own, notes_on(run.evidence.merge(keys).to_dict("records"), judged), statement)
        if statement is not None:
            context = run.contexts.merge(own[["example_id", "condition"]].head(1)).iloc[0]
            _print_lit_passages(out, context["passages"], own[own["statement_number"] == statement])
    if len(responses):
        note = "Under each statement stand the best of the sources that carry it, after their scores. "
        note += "Reliance is the log-probability that it loses without any passage."
        if len(responses) > most:
            note += f" Shown: {most} of {counted(len(responses), 'response')}; the page has all."
        out.print(text(f"\n{note}", "dim"))


def _print_statements(
    out: Console, citations: pd.DataFrame, notes: dict[int, StatementNote], chosen: int | None
) -> None:
    last = citations["statement_number"].max()
    if chosen is not None and not 1 <= chosen <= last:
        raise InterpError(f"The response has {counted(last, 'statement')}. Give a --statement from 1 to {last}.")
    digits = digits_for(citations["score"])
    for number, rows in citations.groupby("statement_number"):
        first = rows.iloc[0]
        about = f"reliance {first['reliance']:.1f} nats"
        note = notes.get(first["statement_start"], StatementNote())
        if note.risk is not None:
            about += f", risk {note.risk:.2f}"
        style = "reverse" if number == chosen else ""
        out.print(text(f"{number}.", "cyan"), text(first["statement"], style), text(f"({about})", "dim"))
        for source in _worth_showing(rows).itertuples():
            place = text(f"{source.score:.{digits}f}  passage {source.passage_number}: ", "green")
            out.print(Padding(place + text(source.source), (0, 0, 0, 5), expand=False))
        for remark in note.remarks:
            out.print(Padding(text(remark, "yellow"), (0, 0, 0, 5), expand=False))


def _worth_showing(rows: pd.DataFrame) -> pd.DataFrame:
    best = rows[rows["carries"]].nlargest(_SOURCES_SHOWN, "score")
    return best[(best["score"] > 0) & (best["score"] >= _WORTH_SHOWING * best["score"].max())]


def _print_lit_passages(out: Console, passages: Sequence[Any], rows: pd.DataFrame) -> None:
    """A lit source stands between marks too, so that it shows without colour."""
    lit = _worth_showing(rows).sort_values("source_start")
    out.print()
    for index, passage in enumerate(passages):
        shown = text(f"[{index + 1}] ", "dim") + text(f"{passage['title']} — " if passage["title"] else "", "dim")
        position = 0
        for source in lit[lit["passage"] == index].itertuples():
            shown += text(passage["text"][position : source.source_start], "dim")
            shown += Text.assemble("»", text(source.source, "black on yellow"), "«")
            position = source.source_end
        out.print(Padding(shown + text(passage["text"][position:], "dim"), (0, 0, 0, 2), expand=False))


def print_weights(weights: CitationWeights, as_json: bool) -> None:
    training = weights.manifest["training"]
    if as_json:
        about = {key: training[key] for key in ("statements", "correlation")}
        print_json({"citation_weights": str(weights.path), "heads": weights.heads()} | about)
        return
    heads = weights.heads().head(_HEADS_SHOWN).itertuples()
    out = console()
    fitted_on = f"{counted(training['statements'], 'statement')}, of {counted(len(training['questions']), 'question')}"
    lines = [
        ("Model", weights.base_model),
        ("Fitted on", f"{fitted_on} from {weights.manifest['data']['name']}"),
        ("Top heads", ", ".join(f"{row.layer}.{row.head}" for row in heads)),
        ("Weights", str(weights.path)),
    ]
    print_lines(out, lines)
    print_text_table(out, correlation_table(weights))
    folder = shlex.quote(str(weights.path))
    out.print(text(f"\nNext: interp cite --dataset YOUR_LOG --citation-weights {folder}"), soft_wrap=True)
