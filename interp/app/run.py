"""`Run`: a run's tables, with its figures and its page. Plotly is imported only when something is drawn."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from interp.accounts.views import AccountPlots
from interp.app.headline import headline
from interp.app.run_tables import RunTables
from interp.app.study_manifest import STUDY_FOLDER
from interp.core.files import write_text
from interp.core.manifests import kind_of, read_manifest
from interp.display.findings import Claim
from interp.probes.plots import ProbePlots
from interp.runs.answers.views import AnswerPlots

PAGE = "report.html"
_PAGE_OF_ALL = "report-all.html"  # where a study's run has the usual name for a part of the folder


def open_run(path: str | os.PathLike[str]) -> "Run":
    """Open a run folder, finished or not. No model is loaded, and no code that made the run is imported or run.

    Args:
        path: The folder.

    Returns:
        All that it holds.
    """
    return Run(Path(path).expanduser())


class Run(RunTables, AccountPlots, ProbePlots, AnswerPlots):
    """A run's tables and figures. Means come with n and a 95% interval, and changes are paired by example.

    Attributes:
        path: Its folder.
        manifest: Its settings, hashes and versions.
    """

    def _repr_html_(self) -> str:
        from interp.app.page import rendering

        return rendering.notebook_summary(self)

    def _headline(self) -> list[Claim]:
        """What the page and the terminal open with."""
        return headline(self)

    def _document(self) -> dict[str, Any]:
        """What `--json` prints."""
        from interp.app.document import document

        return document(self)

    def write_report(self, path: str | os.PathLike[str] | None = None, *, example: str | Sequence[str] = ()) -> Path:
        """Write the page, which is one file that needs no network.

        Args:
            path: The file. It shows this run's examples. By default the folder's own page is written, report.html,
                which shows all that the folder holds.
            example: Ids whose details it must hold. It lists every example, but of a very large run not all open.

        Returns:
            The file's path.
        """
        from interp.app.page import rendering

        examples = [example] if isinstance(example, str) else list(example)
        self._require_examples(examples)
        if path is None:
            return self._write_own_pages(examples)
        write_text(Path(path).expanduser(), rendering.page(self, examples))
        return Path(path).expanduser()

    def _write_own_pages(self, examples: Sequence[str]) -> Path:
        """A study links to a page for each of its runs, and several of those may share this folder."""
        whole = self if self._is_the_whole_folder else Run(self.path)
        name = PAGE
        for page, selection in _pages_of_its_study(self.path):
            own = Run(self.path, selection)
            if page == PAGE and own._is_the_whole_folder:
                continue
            own.write_report(self.path / page)
            name = _PAGE_OF_ALL if page == PAGE else name
        return whole.write_report(self.path / name, example=examples)


def _pages_of_its_study(folder: Path) -> list[tuple[str, Mapping[str, Sequence[str]]]]:
    """The name and the selection of each page that a study has in this run folder."""
    folder = folder.resolve()
    study = folder.parent.parent
    manifest = read_manifest(study, STUDY_FOLDER) if kind_of(study) == "study" else None
    cells = manifest["cells"].values() if manifest else ()
    return [(Path(cell["page"]).name, cell["selection"]) for cell in cells if study / cell["folder"] == folder]
