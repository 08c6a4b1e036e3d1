"""A study's results: its runs' tables, stacked under their labels."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from inspect import isfunction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.errors import InterpError, unknown_name
from interp.results.run import Run
from interp.runs.manifests import read_manifest

if TYPE_CHECKING:
    from interp.views.studies.exhibit import Exhibit

FIGURES = "figures"
UNTRAINED = "nothing"
_TABLES = [name for name, member in vars(Run).items() if isfunction(member) and name[0] != "_"]
_TABLES = [name for name in _TABLES if getattr(Run, name).__annotations__["return"] is pd.DataFrame]


def open_study(path: str | os.PathLike[str]) -> "Study":
    """Open the folder of `interp run`, finished or not. No model is loaded."""
    return Study(Path(path).expanduser())


class Study:
    """A study's folder: its runs, and the tables and figures across them."""

    def __init__(self, path: Path) -> None:
        manifest = read_manifest(path, "study")
        if manifest is None:
            raise InterpError(
                f"{path} is not a study's folder: it has no manifest.json. Give the --out of `interp run`."
            )
        self.path = path
        self.manifest = manifest

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}: {len(self.manifest['cells'])} of {self.manifest['planned']} runs)"

    def runs(self, work: str | None = None) -> Iterator[tuple[dict[str, Any], Run]]:
        """Each finished run with its labels; with `work`, those that were to `eval` or to `probe`."""
        if work not in (None, "eval", "probe"):
            raise unknown_name("work", str(work), ("eval", "probe"))
        for cell, run in zip(self.manifest["cells"].values(), self._runs, strict=True):
            if work is None or work in cell["work"]:
                defaults = {"top_k": run.manifest["data"]["top_k"], "form": "default", "trained_on": UNTRAINED}
                yield defaults | cell["labels"], run

    def table(
        self,
        name: str | Callable[[Run], pd.DataFrame],
        work: str | None = None,
        *,
        grid: str | Sequence[str] | None = None,
        **arguments: Any,
    ) -> pd.DataFrame:
        """A table of `Run`, such as "accuracy", or a function of a run, stacked. The labels are further columns."""
        if isinstance(name, str) and name not in _TABLES:
            raise unknown_name("table", name, _TABLES)
        frames = []
        for labels, run in self.runs(work):
            if grid is not None and labels["grid"] not in ([grid] if isinstance(grid, str) else grid):
                continue
            table = getattr(run, name)(**arguments) if isinstance(name, str) else name(run)
            added = {key: value for key, value in labels.items() if key not in table}
            frames.append(table.assign(**added)[[*added, *table.columns]])
        filled = [frame for frame in frames if len(frame)] or frames[:1]
        return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()

    def exhibits(self) -> dict[str, "Exhibit"]:
        """Each summary by name, with its `table`, `figure` and `caption`."""
        return dict(self._exhibits)

    def write_figures(
        self, folder: str | os.PathLike[str] | None = None, formats: str | Sequence[str] = "html"
    ) -> Path:
        """Write every table as CSV, Markdown and LaTeX, and every figure as html, png, svg or pdf.

        Returns the index of them.
        """
        from interp.views.studies.writing import checked_formats, write_exhibits

        place = self.path / FIGURES if folder is None else Path(folder).expanduser()
        missing = self.manifest["planned"] - len(self.manifest["cells"])
        title = self.manifest["title"] + f" ({missing} of its runs are missing)" * bool(missing)
        pages = {
            ", ".join(f"{name} {value}" for name, value in cell["labels"].items()): self.path / cell["page"]
            for cell in self.manifest["cells"].values()
        }
        return write_exhibits(place, title, list(self._exhibits.values()), checked_formats(formats), pages)

    @cached_property
    def _runs(self) -> list[Run]:
        return [Run(self.path / cell["folder"], cell["selection"]) for cell in self.manifest["cells"].values()]

    @cached_property
    def _exhibits(self) -> dict[str, "Exhibit"]:
        from interp.views.studies import exhibits_of

        return {exhibit.name: exhibit for exhibit in exhibits_of(self)}
