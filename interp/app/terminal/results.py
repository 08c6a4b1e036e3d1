"""Printing all that runs hold, and several runs side by side."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from interp.accounts import views as account_views
from interp.accounts.text_tables import agreement_table
from interp.app import comparison_text
from interp.app.comparison import Comparison, compare
from interp.app.run import Run
from interp.citations import views as citation_views
from interp.core.errors import InterpError
from interp.display.run_printer import RunPrinter
from interp.display.terminal import print_json, print_lines, print_text_table, text
from interp.probes import views as probe_views
from interp.runs.answers import views as answer_views

_COMPARED = ("accuracy", "rates", "css", "differences", "dial", "pks_controls", "account", "cells")


def print_answers(out: Console, run: Run) -> None:
    """With any measure of the user's that the folder holds."""
    answer_views.print_results(out, run)
    probe_views.print_results((), out, run)


def print_report(runs: Sequence[Run], examples: Sequence[str], as_json: bool) -> None:
    printer = RunPrinter(Run, as_json)
    for run in runs:
        printer.print_run(run, _print_everything, account_views.print_finding, examples)
    comparison = _compared(runs, printer, as_json) if len(runs) > 1 else None
    for later in () if as_json else runs[1:]:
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
    print_lines(printer.out, [line for line in runs[0].header() if line[0] != "Interventions"])
    if as_json:
        print_json({"runs": [str(run.path) for run in runs], "dial": comparison.dial()})
    else:
        print_text_table(printer.out, comparison_text.dial_table(comparison))
    printer.write_page(write_page or comparison.write_report)
    printer.require_pages()


def _print_everything(out: Console, run: Run) -> None:
    answer_views.print_results(out, run)
    probe_views.print_results(probe_views.VIEWS, out, run)
    account_views.print_results(out, run)
    citation_views.print_results(out, run)
    citation_views.print_faithfulness(out, run)


def _compared(runs: Sequence[Run], printer: RunPrinter, as_json: bool) -> Comparison | None:
    try:
        comparison = compare(*runs)
    except InterpError as reason:
        printer.out.print(text(f"\n{reason}", "yellow"))
        return None
    for table in () if as_json else comparison_text.all_tables(comparison):
        print_text_table(printer.out, table)
    printer.write_page(comparison.write_report)
    return comparison
