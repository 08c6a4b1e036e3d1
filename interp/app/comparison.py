"""`Comparison`: several runs' tables side by side, with their figures and their page."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from interp.app.comparison_tables import ComparisonTables, labels_of
from interp.app.run import Run, open_run
from interp.core.errors import InterpError
from interp.core.files import write_text
from interp.probes.measure_view import MeasureView

if TYPE_CHECKING:
    import plotly.graph_objects as go

RunOrFolder = Run | str | os.PathLike[str]


def compare(*runs: RunOrFolder | Mapping[str, RunOrFolder]) -> "Comparison":
    """Set runs side by side, on the questions that all of them were shown with the same passages.

    Logs that `detect` has scored need share neither. See `Comparison.verdicts`.

    Args:
        *runs: Two or more runs or run folders. Or one dict of them, whose keys name them.

    Returns:
        Their comparison. Later runs are tested against the first.
    """
    named = runs[0] if len(runs) == 1 and isinstance(runs[0], Mapping) else None
    opened = [_opened(run) for run in (named.values() if named else runs)]
    if len(opened) < 2:
        raise InterpError("A comparison takes two runs or more.")
    names = map(str, named) if named else labels_of(opened)
    return Comparison(dict(zip(names, opened, strict=True)))


def _opened(run: RunOrFolder | Mapping[str, RunOrFolder]) -> Run:
    if isinstance(run, Mapping):
        raise InterpError("A comparison takes either runs, or one dict of two runs or more.")
    return run if isinstance(run, Run) else open_run(run)


class Comparison(ComparisonTables[Run]):
    """Several runs side by side. Each table is that of a `Run`, with the column `run`.

    Attributes:
        runs: The runs by name, each cut to the shared questions. Scored logs stay whole.
        example_ids: The ids of those questions.
    """

    def _repr_html_(self) -> str:
        from interp.app.page import rendering

        return rendering.comparison_summary(self)

    def plot_dial(self, strict: bool = True) -> "go.Figure":
        """Draw `dial`: accuracy and the follow rate against the factor.

        Args:
            strict: Whether an answer must stand in the response's conclusion, or may stand anywhere in it.

        Returns:
            A Plotly figure.
        """
        from interp.app.dial_figure import dial_figure

        longest = max((str(run.interventions) for run in self.runs.values()), key=len)
        scaled = re.sub(r"=[^,;]+", "", longest)
        return dial_figure(self.dial(), strict, scaled, self.model_name)

    def plot_cells(self) -> "go.Figure":
        """Draw `cells`: resists against learns, with the cost of an answer beside each point.

        Returns:
            A Plotly figure.
        """
        from interp.runs.answers.figures import cells_figure

        return cells_figure(self.cells(), self.model_name)

    def plot_accuracy(self, strict: bool = True) -> "go.Figure":
        """Draw `accuracy` by run, method and condition.

        Args:
            strict: Whether an answer must stand in the response's conclusion, or may stand anywhere in it.

        Returns:
            A Plotly figure.
        """
        from interp.runs.answers.figures import accuracy_figure

        return accuracy_figure(self.accuracy(), strict, self.model_name)

    def plot_pks(self, change: bool = True) -> "go.Figure":
        """Draw each run's `pks` by layer.

        Args:
            change: Whether to draw the paired change, or else the mean.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import scores

        figure = scores.pks_figure(self.pks(), change, self._first.pks_unit, self.model_name)
        return scores.with_pks_controls(figure, self.pks_controls()) if change else figure

    def plot_measure(
        self, name: str, change: bool | None = None, *, axes: str | Sequence[str] | None = None
    ) -> "go.Figure":
        """Draw each run's summary of a measure, as `Run.plot_measure` does.

        Args:
            name: The measure's name.
            change: Whether to draw the paired change, or else the mean. By default it is the change, if there is one.
            axes: The axes to draw along.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures.measures import measure_figure

        view = MeasureView.of(self._first, name, axes)
        return measure_figure(view, self.measure_summary(name, axes=view.axes), change, self.model_name)

    def write_report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the page, which is one file that needs no network.

        Args:
            path: The file. By default it is comparison.html in the last run's folder.

        Returns:
            The file's path.
        """
        from interp.app.page import rendering

        *_, last = self.runs.values()
        destination = last.path / "comparison.html" if path is None else Path(path).expanduser()
        write_text(destination, rendering.comparison_page(self, destination.parent))
        return destination

    @property
    def _first(self) -> Run:
        return next(iter(self.runs.values()))
