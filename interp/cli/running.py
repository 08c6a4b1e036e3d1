"""Running an experiment for a command."""

from pathlib import Path
from typing import Any

from interp.cli.flags import resumable
from interp.settings import Settings


def run_and_print(view: str, settings: Settings, out: Path | None, json: bool, **work: Any) -> None:
    from interp.running import run_experiment
    from interp.views.terminal.results import ResultPrinter

    printer = ResultPrinter([view, "heads"] if settings.heads else [view], json)
    with resumable():
        run = run_experiment(settings, out and out.expanduser(), on_start=printer.start, **work)
    printer.finish(run)
