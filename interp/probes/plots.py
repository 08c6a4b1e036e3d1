"""The methods of a run that draw its probes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from interp.core.errors import InterpError
from interp.probes.measure_view import MeasureView
from interp.probes.tables import ProbeTables

if TYPE_CHECKING:
    import plotly.graph_objects as go


class ProbePlots(ProbeTables):
    """Plotly is imported only when something is drawn."""

    def plot_measure(
        self, name: str, change: bool | None = None, by: str | None = None, *, axes: str | Sequence[str] | None = None
    ) -> "go.Figure":
        """Draw a measure's summary: bars if it is one number, bands along one axis, or heat maps over two.

        Args:
            name: As for `measure`.
            change: Whether to draw the paired change, or else the mean. By default it is the change, if there is one.
            by: "answer" or "known", as for `pks`.
            axes: The axes to draw along. By default these are the first two that `measure_summary` keeps.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures.measures import measure_figure

        view = MeasureView.of(self, name, axes)
        return measure_figure(view, self.measure_summary(name, by, axes=view.axes), change, self.model_name)

    def plot_pks(self, change: bool = True, by: str | None = None) -> "go.Figure":
        """Draw `pks` by layer, with its intervals.

        Args:
            change: Whether to draw the paired change, or else the mean.
            by: "answer", "known" or "token", as for `pks`.

        Returns:
            A Plotly figure. One of the change has `pks_controls` in its caption.
        """
        from interp.probes.figures import scores

        figure = scores.pks_figure(self.pks(by), change, self.pks_unit, self.model_name)
        return scores.with_pks_controls(figure, self.pks_controls()) if change else figure

    def plot_css(self) -> "go.Figure":
        """Draw each example's CSS, as a violin for each condition.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import scores

        return scores.css_figure(self.scores(), self.model_name)

    def plot_attention(self, view: str = "mass", by: str = "position", change: bool = False) -> "go.Figure":
        """Draw `attention_by_layer` as a heat map for each condition.

        Args:
            view: "mass", "share" or "per-token".
            by: "position" or "role".
            change: Whether to draw the paired change, or else the mean.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import scores

        return scores.attention_figure(self.attention_by_layer(view, by), view, change, self.model_name)

    def plot_control(self) -> "go.Figure":
        """Draw `pks_against_control` by layer.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import causes

        return causes.control_figure(self.pks_against_control(), self.pks_unit, self.model_name)

    def plot_heads(self, by: str = "answer_attention") -> "go.Figure":
        """Draw one score of `rank_heads` as a heat map over layers and heads.

        Args:
            by: "answer_attention", "attention" or "ecs".

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import causes

        return causes.heads_figure(self.rank_heads(by), by, self.model_name)

    def plot_patching(self) -> "go.Figure":
        """Draw `patching` by layer, below the change in PKS of the same examples.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import causes, scores

        patched = self.only(self.patches["example_id"])
        figure = causes.patching_figure(self.patching(), patched.pks(), self.pks_unit, self.model_name)
        return scores.with_pks_controls(figure, patched.pks_controls())

    def plot_patch_map(self, over: str | None = None) -> "go.Figure":
        """Draw `patch_map` as a heat map for each condition and part, in nats.

        Args:
            over: "layers", "spans" or "heads", for a folder that holds several maps.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import causes

        table = self.patch_map(over)
        names = table["map"].unique()
        if len(names) != 1:
            held = f"holds the maps {'; '.join(names)}" if len(names) else "holds no such map"
            raise InterpError(f"This run {held}. Draw what one call of interp.patch returns, or give over=.")
        return causes.patch_map_figure(table, self.model_name)

    def plot_attribution(self) -> "go.Figure":
        """Draw `passage_effects`: each passage's attention against the effect of leaving it out.

        Returns:
            A Plotly figure.
        """
        from interp.probes.figures import causes

        return causes.attribution_figure(self.passage_effects(), self.model_name)
