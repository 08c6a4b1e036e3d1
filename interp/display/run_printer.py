"""Printing a run: its header before the work, and its finding, a table and the path of its page after."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from interp.core.errors import StorageError
from interp.display.flags import resumable
from interp.display.terminal import console, print_claims, print_json, print_lines, text

Place = tuple[Path, Mapping[str, Sequence[str]]]  # a run's folder, and the selection of its rows
# A `Run` is put together from all the features, so the command line gives this to their commands as `context.obj`.
OpenRun = Callable[[Path, Mapping[str, Sequence[str]]], Any]
Printing = Callable[[Console, Any], None]  # it prints something of a `Run`


class RunPrinter:
    def __init__(self, open_run: OpenRun, as_json: bool, with_details: bool = False) -> None:
        self.out = console(stderr=as_json)
        self._open_run = open_run
        self._as_json = as_json
        self._with_details = with_details
        self._unwritten: StorageError | None = None
        self._printed: list[tuple[str, str]] = []

    def run_and_print(self, work: Callable[..., Place], summary: Printing, details: Printing) -> None:
        """The whole of a usual command. `work` makes the run, and takes `on_start`."""
        with resumable():
            run = self._open_run(*work(on_start=self.print_header))
        self.print_run(run, summary, details)
        if self._as_json:
            print_json(run._document())
        self.require_pages()

    def print_header(self, place: Place) -> None:
        self._printed = self.header_of(self._open_run(*place))
        print_lines(self.out, self._printed)

    def header_of(self, run: Any) -> list[tuple[str, str]]:
        return run.header() if self._with_details or self._as_json else run._short_header()

    def print_run(self, run: Any, summary: Printing, details: Printing, examples: Sequence[str] = ()) -> None:
        """Print a run, and write its page. `summary` has its finding and one table, and `details` every table."""
        # Prompts that proved too long change a line of the header.
        if lines := [line for line in self.header_of(run) if line not in self._printed]:
            print_lines(self.out, lines)
        if missing := run.unfinished():
            self.out.print(text(f"The folder is unfinished: it lacks {missing:,} results.", "yellow"))
        if self._with_details and not self._as_json:
            details(self.out, run)
            print_claims(self.out, run._headline())  # last, where a reader's eye is when the command ends
        elif not self._as_json:
            summary(self.out, run)
        self.write_page(partial(run.write_report, example=examples))

    def suggest(self, next_step: str) -> None:
        if not (self._with_details or self._as_json):
            self.out.print(text(f"Next: {next_step}"), soft_wrap=True)

    def write_page(self, write: Callable[[], Path], *, is_named: bool = True) -> None:
        """A read-only run can still be read, so a failure waits until all is printed."""
        try:
            path = write()
            if is_named:
                self.out.print(text(f"\nPage: {path}", "bold"), soft_wrap=True)
        except StorageError as error:
            self._unwritten = error

    def require_pages(self) -> None:
        if self._unwritten:
            raise StorageError(f"The page was not written. {self._unwritten}")
