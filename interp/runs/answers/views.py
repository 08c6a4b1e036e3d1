"""How generated answers are shown: their figures, their section of the page, and their tables in a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console

from interp.display.sections import Drawing, Section
from interp.display.terminal import print_claims, print_short_table, print_text_table
from interp.runs.answers import text_tables
from interp.runs.answers.cell_text import cells_table
from interp.runs.answers.tables import AnswerTables

if TYPE_CHECKING:
    import plotly.graph_objects as go

_CLAIMS_ON_A_SCREEN = 2


class AnswerPlots(AnswerTables):
    """Plotly is imported only when something is drawn."""

    def plot_cells(self) -> "go.Figure":
        """Draw `cells`: resists against learns, with the cost of an answer beside each point.

        Returns:
            A Plotly figure.
        """
        from interp.runs.answers.figures import cells_figure

        return cells_figure(self.cells(), self.model_name)

    def plot_accuracy(self, strict: bool = True) -> "go.Figure":
        """Draw `accuracy` by method and condition.

        Args:
            strict: Whether an answer must stand in the response's conclusion, or may stand anywhere in it.

        Returns:
            A Plotly figure.
        """
        from interp.runs.answers.figures import accuracy_figure

        return accuracy_figure(self.accuracy(), strict, self.model_name)


def cell_drawings(results: Any) -> list[Drawing]:
    has_both = {"resists", "learns"} <= set(results.cells()["cell"])
    return [Drawing("cells", results.plot_cells)] if has_both else []


def answer_sections(run: AnswerPlots) -> Iterator[Section]:
    if len(run.answers()):
        about = "The model wrote an answer in each condition, and each is scored against the true one."
        drawings = [Drawing("accuracy", run.plot_accuracy), *cell_drawings(run)]
        tables = [*text_tables.all_tables(run), text_tables.rates_table(run, "known")]
        yield Section("answers", "Answers", about, [*drawings, *tables])


def print_results(out: Console, run: AnswerTables) -> None:
    for table in text_tables.all_tables(run):
        print_text_table(out, table)


def print_summary(out: Console, run: Any) -> None:
    """`run` is a `Run`."""
    print_claims(out, run._headline()[:_CLAIMS_ON_A_SCREEN])
    settings = run.manifest["settings"]
    # A sample that is half known by design has no telling accuracy, and a steering is judged by its cells.
    is_about_cells = any(settings.get(name) for name in ("per_cell", "steer")) and len(run.cells())
    print_short_table(out, cells_table(run.cells()) if is_about_cells else text_tables.strict_accuracy_table(run))
