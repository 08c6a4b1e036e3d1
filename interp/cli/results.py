"""Printing a run: its header before the work, and its tables after."""

from collections.abc import Sequence
from typing import Any

from interp.cli.layer_chart import print_attention_map, print_pks
from interp.cli.terminal import console, print_json, print_lines, print_sheet, text
from interp.errors import StorageError
from interp.report import answer_sheets, sheets
from interp.report.run import Run


class ResultPrinter:
    def __init__(self, views: Sequence[str], as_json: bool) -> None:
        self._views, self._as_json = views, as_json
        self._out = console(stderr=as_json)
        self._printed: list[tuple[str, str]] = []

    def start(self, run: Run) -> None:
        self._printed = run.header()
        print_lines(self._out, self._printed)

    def finish(self, *runs: Run) -> None:
        for run in runs:
            # Prompts that proved too long change a line of the header.
            if lines := [line for line in run.header() if line not in self._printed]:
                print_lines(self._out, lines)
            if missing := run.unfinished():
                self._out.print(text(f"The folder is unfinished: it lacks {missing:,} probes or responses.", "yellow"))
            if not self._as_json:
                self._print_views(run)
            try:
                self._out.print(text(f"\nPage: {run.write_report()}", "bold"), soft_wrap=True)
            except StorageError as error:  # a read-only run can still be read
                console(stderr=True).print(text(f"The page was not rebuilt. {error}"), soft_wrap=True)
        if self._as_json:
            documents = [_document(run) for run in runs]
            print_json(documents[0] if len(runs) == 1 else documents)

    def _print_views(self, run: Run) -> None:
        for sheet in answer_sheets.all_sheets(run) if "eval" in self._views else ():
            print_sheet(self._out, sheet)
        if "pks" in self._views:
            print_pks(self._out, run.pks(), run.pks_unit)
            print_sheet(self._out, sheets.pks_split_sheet(run, "answer"))
        if {"pks", "css"} & set(self._views):
            print_sheet(self._out, sheets.css_sheet(run))
            if "css" in self._views:
                print_sheet(self._out, sheets.css_contrast_sheet(run, "condition"))
                print_sheet(self._out, sheets.css_contrast_sheet(run, "method"))
            print_sheet(self._out, sheets.margin_sheet(run))
        if "attention" in self._views:
            print_attention_map(self._out, run.attention_by_layer())
            print_sheet(self._out, sheets.attention_sheet(run))


def _document(run: Run) -> dict[str, Any]:
    return {
        "run": str(run.path),
        "model": run.manifest["model"],
        "data": run.manifest["data"],
        "unfinished": run.unfinished(),
        "conditions": run.eligibility(),
        "pks": run.pks(),
        "pks_by_answer": run.pks("answer"),
        "css": run.css(),
        "margin": run.margin(),
        "attention": run.attention(),
        "attention_by_layer": run.attention_by_layer(),
        "accuracy": run.accuracy(),
        "accuracy_by_known": run.accuracy("known"),
        "accuracy_between_methods": run.compare("accuracy", "method"),
        "strict_accuracy_between_methods": run.compare("strict_accuracy", "method"),
        "rates": run.rates(),
        "containment": run.containment(),
    }
