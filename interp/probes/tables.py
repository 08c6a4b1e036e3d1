"""The methods of a run that read its probes."""

from collections.abc import Iterable
from functools import cached_property, partial

import pandas as pd

from interp.core.errors import unknown_name
from interp.probes.measure_tables import MeasureTables
from interp.probes.schemas import ATTRIBUTIONS, HEADS, MAPS, PATCHES
from interp.probes.settings import MapOptions
from interp.probes.summaries import (
    attention,
    control,
    heads,
    leave_one_out,
    maps,
    margins,
    patching,
    pks_controls,
    probes,
)
from interp.probes.summaries.quantities import columns_beside, compared
from interp.runs.results import judging
from interp.runs.results.contrasts import contrasts
from interp.runs.results.pairs import LABELS, checked_split
from interp.runs.schemas import PROBES


class ProbeTables(MeasureTables):
    """Means come with n and a 95% interval, and changes are paired by example."""

    @cached_property
    def probes(self) -> pd.DataFrame:
        """The stored values of each probe, by layer and token."""
        return self._read("probes")

    @cached_property
    def heads(self) -> pd.DataFrame:
        """Each head's scores, by layer and head."""
        return self._read(HEADS)

    @cached_property
    def patches(self) -> pd.DataFrame:
        """The margin with each layer's output patched."""
        return self._read(PATCHES)

    @cached_property
    def maps(self) -> pd.DataFrame:
        """Each example's change in the margin, for every cell of a patching map."""
        return self._read(MAPS)

    @cached_property
    def attributions(self) -> pd.DataFrame:
        """The target's log-probability without each passage."""
        return self._read(ATTRIBUTIONS)

    @property
    def pks_unit(self) -> str:
        """The unit of PKS, which follows from the run's `divergence`."""
        return "nats" if self.manifest["settings"]["divergence"] == "jsd" else "ReDeEP's scale"

    def scores(self) -> pd.DataFrame:
        """Give each probe's scores as single numbers.

        Returns:
            One row per probe: its log-probability, CSS, margin, mean PKS and passage attention.
        """
        return probes.scores(self._paired)

    def pks(self, by: str | None = None) -> pd.DataFrame:
        """Give the Parametric Knowledge Score of each layer, and its paired change.

        PKS is the Jensen-Shannon divergence between the logit lens before and after the FFN, from 0 to ln 2 nats.
        It is averaged over the target's tokens, and then over the examples.

        Args:
            by: "answer" splits the table into right and wrong answers, and "known" into known and unknown ones.
                "token" splits it into the target's first token and its later ones, in the column `token_group`.

        Returns:
            One row per method, target, condition and layer.
        """
        return probes.pks(*self._split_pks(by), self._pks_range)

    def mean_pks(self, by: str | None = None) -> pd.DataFrame:
        """Give PKS and its paired change as the mean over the layers too.

        Args:
            by: "answer", "known" or "token", as for `pks`.

        Returns:
            One row per method, target and condition.
        """
        return probes.mean_pks(*self._split_pks(by), self._pks_range)

    def pks_controls(self, layers: Iterable[int] | None = None) -> pd.DataFrame:
        """Give the change in PKS apart for the first and the later target tokens, and for known and unknown facts.

        A rise is no sign of memory if it lies in the tokens that finish a word, or is as large on unknown facts.

        Args:
            layers: The layers to average over, counting from 0. By default they are the last quarter.

        Returns:
            One row per method, target, condition with a baseline, `facts` (all, known or unknown) and `token_group`
            (all, first or later). Facts are sorted where the run has closed-book answers, as after `known=True`.
        """
        return pks_controls.controls(self._paired, self._known, layers, self._pks_range)

    def css(self, by: str | None = None) -> pd.DataFrame:
        """Give the Counterfactual Sensitivity Score: the sum over target tokens of |log p_baseline - log p|.

        It runs from 0 up, in nats. The test is of the signed change in the target's log-probability.

        Args:
            by: "answer" or "known", as for `pks`.

        Returns:
            One row per method, target and condition that has a baseline.
        """
        return probes.css(*self._split(by))

    def margin(self, by: str | None = None) -> pd.DataFrame:
        """Give log p(gold) - log p(substitute), in nats. Above 0 the true answer wins.

        Both log-probabilities stand beside it, since damage alone widens the margin over a longer answer.

        Args:
            by: "answer" or "known", as for `pks`.

        Returns:
            One row per method, target and condition.
        """
        return margins.margin(*self._split(by))

    def attention(self, by: str | None = None) -> pd.DataFrame:
        """Give the attention probability on the passages, from 0 to 1, as the mean over layers, heads and tokens.

        Args:
            by: "answer" or "known", as for `pks`.

        Returns:
            One row per method, target, condition and `measure`, which says what is attended to.
        """
        return attention.attention(*self._split(by))

    def attention_by_layer(self, view: str = "mass", by: str = "position") -> pd.DataFrame:
        """Give the attention of each layer on each passage.

        Args:
            view: "mass" for the probability, "share" for its part of that on all passages, or "per-token".
            by: "position" groups the passages by their place, and "role" by their role.

        Returns:
            One row per method, target, condition, passage and layer.
            By position, `passage` counts from 0 and `passage_number` from 1.
        """
        return attention.attention_by_layer(self._paired, view, by)

    def against_control(self) -> pd.DataFrame:
        """Set CSS and the mean change in PKS beside the control's, with a paired test of the difference.

        Returns:
            One row per method, target, edited condition and score.
        """
        return control.against_control(self._paired, self._pks_range)

    def pks_against_control(self) -> pd.DataFrame:
        """Set each layer's change in PKS beside the control's, with a paired test of the difference.

        Returns:
            One row per method, target, edited condition and layer.
        """
        return control.pks_against_control(self._paired, self._pks_range)

    def rank_heads(self, by: str = "answer_attention") -> pd.DataFrame:
        """Rank the heads of a run that was made with `heads=True`.

        Args:
            by: "answer_attention" for attention on the answer's mentions, "attention" for that on all passages,
                or "ecs" for the External Context Score, which runs from -1 to 1.

        Returns:
            One row per method, target, condition and head, with all three scores. The highest comes first.
        """
        return heads.ranked_heads(self.heads, by)

    def patching(self) -> pd.DataFrame:
        """Give the margin that comes back when one layer's output is taken from the baseline.

        Returns:
            One row per method, target, condition, component and layer.
            `change` is in nats, and `recovery` is that as a share of what the edit lost.
        """
        return self._patching.copy()

    def patch_map(self, over: str | None = None) -> pd.DataFrame:
        """Give the change in the margin for each cell of a patching map.

        Args:
            over: "layers", "spans" or "heads", for a folder that holds several maps. By default all are given.

        Returns:
            One row per map, method, target, condition and cell. A cell has its `part`, `layer`, `span` and `head`.
            `change` is in nats, and `recovery` is its share of the gap between the two runs. In an estimated map,
            `estimate` is attribution patching's, and `change` is the exact value wherever `is_exact` says so.
        """
        table = self._patch_map
        if over is not None and over not in (known := MapOptions.options()["over"].choices):
            raise unknown_name("over", over, known)
        return table[table["over"] == over].reset_index(drop=True) if over else table.copy()

    def patch_agreement(self) -> pd.DataFrame:
        """Give Spearman's correlation across layers between the change in PKS and patching, from -1 to 1.

        Returns:
            One row per method, target, condition and component, with the top layers by each.
        """
        return self._patch_agreement.copy()

    def passage_effects(self) -> pd.DataFrame:
        """Give the change in the target's log-probability without each passage, in nats, beside its attention.

        Returns:
            One row per probe and passage. `passage` counts from 0, and `passage_number` from 1.
        """
        return leave_one_out.passage_effects(self.attributions, self.contexts)

    def attribution(self) -> pd.DataFrame:
        """Say how attention agrees in rank with leave-one-out, and how often each puts the gold passage first.

        Returns:
            One row per method, target, condition, measure and way of ranking.
        """
        return leave_one_out.attribution(self.passage_effects())

    def compare(self, score: str = "css", across: str = "condition") -> pd.DataFrame:
        """Test one score between conditions or between methods, with paired tests.

        Args:
            score: A numeric column of `scores` or `answers`, or a measure of your own as its mean over all axes.
            across: "condition" or "method".

        Returns:
            One row per pair, on the examples that both have.
        """
        if score in self._own_tables:
            return self._contrasts(self._measure_means(score), "value", across).assign(score=score)
        if score in judging.SCORES:
            return self._compare_answers(score, across)
        scores = self.scores()
        if score not in (known := scores.columns.drop(["example_id", *LABELS])):
            raise unknown_name("score", score, [*known, *judging.SCORES, *self._own_tables])
        return self._contrasts(scores, score, across)

    def _contrasts(self, per_example: pd.DataFrame, score: str, across: str) -> pd.DataFrame:
        return contrasts(per_example, score, across, partial(compared, pks=self._pks_range), columns_beside(score))

    @cached_property
    def _paired(self) -> pd.DataFrame:
        return probes.pair_probes(self._read(PROBES, probes.COLUMNS_READ), self._arrangements)

    @cached_property
    def _patches(self) -> pd.DataFrame:
        return self.patches.merge(self.contexts[["example_id", "condition", "baseline"]])

    @cached_property
    def _patching(self) -> pd.DataFrame:
        return patching.patching(self._patches)

    @cached_property
    def _patch_map(self) -> pd.DataFrame:
        by_layer = self._selected(maps.as_a_map(self.patches))
        rows = pd.concat([table for table in (by_layer, self.maps) if len(table)] or [self.maps], ignore_index=True)
        return maps.patch_map(rows.merge(self.contexts[["example_id", "condition", "baseline"]]))

    @cached_property
    def _patch_agreement(self) -> pd.DataFrame:
        return patching.patch_agreement(self._patches, self._paired)

    def _split(self, by: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The probes that have a label `by`, with it."""
        split_by = checked_split(by, ("answer", "known"))
        return self._labelled(self._paired, by) if by else self._paired, split_by

    def _split_pks(self, by: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        checked_split(by, ("answer", "known", "token"))
        if by == "token":
            return pks_controls.by_token_group(self._paired), (pks_controls.TOKEN_GROUP,)
        return self._split(by)
