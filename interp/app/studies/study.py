"""`Study`: a study's tables, with the figures and files for a paper."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from interp.app.run import Run
from interp.app.studies.tables import StudyTables

if TYPE_CHECKING:
    from interp.app.studies.figures.study_figure import StudyFigure
    from interp.display.figures.paper import PaperFigure

FIGURES = "figures"


def open_study(path: str | os.PathLike[str]) -> "Study":
    """Open the folder of `interp run`, finished or not. No model is loaded, and no code that it names is run.

    Args:
        path: The folder.

    Returns:
        Its finished runs.
    """
    return Study(Path(path).expanduser())


class Study(StudyTables[Run]):
    """A study's folder: its runs, and the tables and figures across them."""

    _run_class = Run

    def exhibits(self) -> dict[str, "StudyFigure"]:
        """Give the study's summaries.

        Returns:
            Each by its name, with its `table`, `figure` and `caption`.
        """
        return dict(self._figures)

    def write_figures(
        self, folder: str | os.PathLike[str] | None = None, formats: str | Sequence[str] = "html"
    ) -> Path:
        """Write every table as CSV, Markdown and LaTeX, and every figure in the given formats.

        Args:
            folder: Where to write. By default it is `figures` in the study's folder.
            formats: Any of html, png, svg and pdf. The last two come at a paper's size, with their captions apart.

        Returns:
            The path of their index.
        """
        from interp.app.studies.study_files import FOR_A_PAPER, checked_formats, write_study_figures

        place = self.path / FIGURES if folder is None else Path(folder).expanduser()
        title = self.manifest["title"]
        if missing := self.manifest["planned"] - len(self.manifest["cells"]):
            title += f" ({missing} of its runs are missing)"
        cells = self.manifest["cells"].values()
        pages = {name: self.path / cell["page"] for name, cell in zip(self._run_names, cells, strict=True)}
        wanted = checked_formats(formats)
        paper_figures = self._paper_figures() if set(wanted) & set(FOR_A_PAPER) else {}
        return write_study_figures(place, title, list(self._figures.values()), wanted, pages, paper_figures)

    @property
    def _run_names(self) -> list[str]:
        """Each run by the labels in which the runs differ."""
        labels = [cell["labels"] for cell in self.manifest["cells"].values()]
        names = dict.fromkeys(name for own in labels for name in own)
        varied = [name for name in names if len({own.get(name) for own in labels}) > 1] or ["model", "dataset"]
        return [", ".join(f"{name} {own[name]}" for name in varied if name in own) for own in labels]

    def _paper_figures(self) -> dict[str, "PaperFigure"]:
        from interp.app.studies.figures.choice import figures_of
        from interp.display.figures.paper import fitted
        from interp.display.figures.style import for_a_paper

        with for_a_paper():
            return {one.name: fitted(one.figure) for one in figures_of(self)}

    @cached_property
    def _figures(self) -> dict[str, "StudyFigure"]:
        from interp.app.studies.figures.choice import figures_of

        return {one.name: one for one in figures_of(self)}
