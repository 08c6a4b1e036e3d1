"""`Study`: a study's tables, with the figures and files for a paper."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from interp.results.study import StudyTables
from interp.views.run import Run

if TYPE_CHECKING:
    from interp.views.studies.exhibit import Exhibit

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

    def exhibits(self) -> dict[str, "Exhibit"]:
        """Give the study's summaries.

        Returns:
            Each by its name, with its `table`, `figure` and `caption`.
        """
        return dict(self._exhibits)

    def write_figures(
        self, folder: str | os.PathLike[str] | None = None, formats: str | Sequence[str] = "html"
    ) -> Path:
        """Write every table as CSV, Markdown and LaTeX, and every figure in the given formats.

        Args:
            folder: Where to write. By default it is `figures` in the study's folder.
            formats: Any of html, png, svg and pdf.

        Returns:
            The path of their index.
        """
        from interp.views.study_files import checked_formats, write_exhibits

        place = self.path / FIGURES if folder is None else Path(folder).expanduser()
        title = self.manifest["title"]
        if missing := self.manifest["planned"] - len(self.manifest["cells"]):
            title += f" ({missing} of its runs are missing)"
        pages = {
            ", ".join(f"{name} {value}" for name, value in cell["labels"].items()): self.path / cell["page"]
            for cell in self.manifest["cells"].values()
        }
        return write_exhibits(place, title, list(self._exhibits.values()), checked_formats(formats), pages)

    @cached_property
    def _exhibits(self) -> dict[str, "Exhibit"]:
        from interp.views.studies.choice import exhibits_of

        return {exhibit.name: exhibit for exhibit in exhibits_of(self)}
