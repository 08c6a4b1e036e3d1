"""Printing all that runs hold, and several runs side by side."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.console import Console

from interp.accounts import views as account_views
from interp.accounts.text_tables import agreement_table
from interp.app import comparison_text
from interp.app.comparison import Comparison, compare
from interp.app.log_comparison import log_claims
from interp.app.run import Run
from interp.citations import views as citation_views
from interp.core.errors import InterpError
from interp.detection.text_tables import rates_table
from interp.display.run_printer import RunPrinter
from interp.display.terminal import print_claims, print_json, print_lines, print_short_table, print_text_table, text
from interp.display.text_table import TextTable
from interp.probes import one_screen
from interp.probes import views as probe_views
from interp.runs.answers import views as answer_views

_COMPARED = ("accuracy", "rates", "css", "differences", "dial", "pks_controls", "account", "cells", "verdicts")


def print_answers(out: Console, run: Run) -> None:
    """With any measure of the user's that the folder holds."""
    answer_views.print_results(out, run)
    probe_views.print_results((), out, run)


def print_report(runs: Sequence[Run], examples: Sequence[str], as_json: bool, with_details: bool) -> None:
    printer = RunPrinter(Run, as_json, with_details)
    for run in runs:
        if len(runs) == 1 or with_details or as_json:
            printer.print_run(run, _print_summary, _print_everything, examples)
        else:
            printer.write_page(
                partial(run.write_report, example=examples), is_named=False
            )  # the comparison links to it
    comparison = _compared(runs, printer, as_json, with_details) if len(runs) > 1 else None
    for later in runs[1:] if with_details and not as_json else ():
        with suppress(InterpError):  # they are of two models, or have no accounts in common
            print_text_table(printer.out, agreement_table(runs[0], later))
    if as_json and len(runs) == 1:
        print_json(runs[0]._document())
    elif as_json:
        tables = comparison and {name: getattr(comparison, name)() for name in _COMPARED}
        print_json({"runs": [run._document() for run in runs], "comparison": tables})
    printer.require_pages()


def print_dial(runs: Sequence[Run], write_page: Callable[[], Path] | None, as_json: bool) -> None:
    printer = RunPrinter(Run, as_json)
    comparison = compare(*runs)
    print_lines(printer.out, [line for line in printer.header_of(runs[0]) if line[0] != "Interventions"])
    if as_json:
        print_json({"runs": [str(run.path) for run in runs], "dial": comparison.dial()})
    else:
        print_text_table(printer.out, comparison_text.dial_table(comparison))
    printer.write_page(write_page or comparison.write_report)
    printer.require_pages()


def _print_summary(out: Console, run: Run) -> None:
    """That of the job that says most, of those that the folder holds."""
    if len(run.risks):
        print_claims(out, run._headline()[:1])
        print_short_table(out, rates_table(run.risks))
    elif len(run.accounts):
        account_views.print_summary(out, run)
    elif len(run.patches) or len(run.maps):
        one_screen.print_summary("patch", out, run)
    elif len(run._cited_responses):
        citation_views.print_summary(out, run)
    elif len(run.answers()):
        answer_views.print_summary(out, run)
    elif len(run.scores()):
        one_screen.print_summary("pks", out, run)
    elif len(run.attributions):
        one_screen.print_summary("attribute", out, run)
    else:
        citation_views.print_check(out, run)


def _print_everything(out: Console, run: Run) -> None:
    answer_views.print_results(out, run)
    probe_views.print_results(probe_views.VIEWS, out, run)
    account_views.print_results(out, run)
    citation_views.print_results(out, run)
    citation_views.print_faithfulness(out, run)


def _compared(runs: Sequence[Run], printer: RunPrinter, as_json: bool, with_details: bool) -> Comparison | None:
    try:
        comparison = compare(*runs)
    except InterpError as reason:
        printer.out.print(text(f"\n{reason}", "yellow"))
        return None
    if not as_json:
        _print_comparison(printer.out, comparison, with_details)
    printer.write_page(comparison.write_report)
    return comparison


def _print_comparison(out: Console, comparison: Comparison, with_details: bool) -> None:
    if with_details:
        for table in _tables_with_rows(comparison):
            print_text_table(out, table)
        print_claims(out, log_claims(comparison))
        return
    out.print()
    print_lines(out, [(name, claim.lead) for name, run in comparison.runs.items() for claim in run._headline()[:1]])
    print_claims(out, log_claims(comparison))
    differences = comparison_text.differences_table(comparison)
    for table in [differences] if differences.rows else _tables_with_rows(comparison)[:1]:
        print_short_table(out, table)


def _tables_with_rows(comparison: Comparison) -> list[TextTable]:
    return [table for table in comparison_text.all_tables(comparison) if table.rows]
