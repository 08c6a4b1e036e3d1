"""A run's results as labelled tables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import pandas as pd

from interp.data.notes import listed
from interp.errors import InterpError, unknown_name
from interp.metrics.statistics import Range
from interp.results import (
    answers,
    attention,
    cells,
    control,
    heads,
    judging,
    leave_one_out,
    margins,
    overview,
    patching,
    pks_controls,
    probes,
)
from interp.results.account_tables import AccountTables
from interp.results.arrays import Arrays
from interp.results.citation_tables import CitationTables
from interp.results.contrasts import contrasts
from interp.results.pairs import KEYS, LABELS, arrangements, checked_split
from interp.results.quantities import range_of, range_of_pks
from interp.results.stored import ROW_KEYS
from interp.runs import migrations
from interp.runs.schemas import ACCOUNTS, ANALYSES, AXES, OF_A_TARGET, PROBES, SCHEMAS

_OF_A_RESPONSE = ["example_id", "method", "condition"]
# Each stored array by its name, with its table and its column.
_BUILT_IN = {
    column if table == PROBES else f"{table}.{column}": (table, column) for table in AXES for column in AXES[table]
}


class RunTables(AccountTables, CitationTables):
    """A run's tables. Means come with n and a 95% interval, and changes are paired by example.

    docs/python.md lists each table's columns.
    """

    _latest_arrays: Arrays | None = None

    def header(self) -> list[tuple[str, str]]:
        """Say what was run on what.

        Returns:
            Lines of plain text, each with its label.
        """
        return (
            overview.header(self.manifest, self._scored_contexts, self.skipped, self._conditions)
            + self._lead_in_lines()
            + self._citation_lines()
            + self._scoring_lines()
        )

    def unfinished(self) -> int:
        """Count what an interrupted run still lacks.

        Returns:
            How many probes, analyses and final responses are neither stored nor skipped, of those that were begun.
        """
        if read := self._folder.keys("signals", ["example_id"]):  # a detector's run, which holds nothing else
            owed = self.contexts.loc[self.contexts["passages"].map(len) > 0, "example_id"]
            return len({*owed} - {id_ for (id_,) in read} - {*self.skipped["example_id"]})
        tables = (PROBES, *ANALYSES, *self._own_tables.values())
        by_table = {table: self._read(table, list(OF_A_TARGET)) for table in tables}
        uncited = self._unfinished_citations()
        if uncited is not None and not any(map(len, by_table.values())):  # its responses were written to be cited
            return uncited
        return overview.unfinished(self.contexts, self.skipped, by_table, self._final_texts) + (uncited or 0)

    def eligibility(self) -> pd.DataFrame:
        """Count the examples of each condition.

        Returns:
            One row per condition: how many are eligible, why the others are not, and the flags on them.
        """
        return overview.eligibility(self.contexts, self.skipped, self._conditions)

    def measures(self) -> pd.DataFrame:
        """List what `measure` can give for this run.

        Returns:
            One row for each stored array: its `name`, its `axis_names`, and whether it is one of your `own`.
        """
        rows = [(name, self._arrays(name).axes, True) for name in self._own_tables]
        filled = {table for table in AXES if self._folder.has_rows(table)}
        rows += [(name, AXES[table][column], False) for name, (table, column) in _BUILT_IN.items() if table in filled]
        return pd.DataFrame(rows, columns=["name", "axis_names", "own"])

    def measure(self, name: str) -> pd.DataFrame:
        """Give a stored array as a tidy table.

        Args:
            name: A measure of your own, a column of `probes` such as "pks", or one of another table such as
                "heads.ecs". `measures` lists them.

        Returns:
            One row per value, with `example_id`, `method`, `condition`, `target`, a column for each axis, and `value`.
            Axes count from 0. Beside `passage` stands `passage_number`, which counts from 1.
        """
        return self._arrays(name).tidy()

    def measure_summary(
        self, name: str, by: str | None = None, *, axes: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Sum a measure up as `pks` sums up PKS: its mean over the examples, and its paired change from the baseline.

        Args:
            name: As for `measure`.
            by: "answer" splits the table into right and wrong answers, and "known" into known and unknown ones.
            axes: The axes to keep. Each example's values are first averaged over the others.
                By default all are kept but `token`, `position`, `key`, `d_model` and `vocabulary`.

        Returns:
            One row per method, target, condition and place of the kept axes. `p_holm` is corrected across the places.
        """
        arrays = self._scores_of(name)
        arrays = arrays.averaged_to(arrays.kept_axes(axes))
        split_by = checked_split(by, ("answer", "known"))
        if by:
            arrays = replace(arrays, rows=self._labelled(arrays.rows, by, "left"))
        return arrays.summarised(
            self._arrangements, split_by, None if name in self._own_tables else range_of(name, self._pks_range)
        )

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

    def answers(self) -> pd.DataFrame:
        """Judge each final response.

        Returns:
            One row per response: its conclusion, and each measure as 1, 0, or NaN where it does not apply.
        """
        return self._judged.copy()

    def accuracy(self, by: str | None = None, *, measures: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Give accuracy and strict accuracy, from 0 to 1, and the Accuracy Degradation Ratio.

        ADR is (baseline - edited) / baseline x 100, in percent, on the examples that have both.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.
            measures: Any of "accuracy", "strict_accuracy", "plain_containment" and "token_f1". By default the first
                two. The last two are those of published tables.

        Returns:
            One row per method, condition and measure. `cut_off` counts the responses that the token limit ended,
            and `unfinished` those that end inside a `<think>` block.
        """
        chosen = [measures] if isinstance(measures, str) else list(measures or judging.ACCURACIES)
        for measure in chosen:
            if measure not in (known := [*judging.ACCURACIES, *judging.PUBLISHED]):
                raise unknown_name("measure of accuracy", measure, known)
        return answers.accuracy(self._judged, checked_split(by, ("known",)), chosen)

    def rates(self, by: str | None = None) -> pd.DataFrame:
        """Give the follow rate, recall@k, rejection, memory recall, proof coherence and error patterns, from 0 to 1.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.

        Returns:
            One row per method, condition and measure that applies.
        """
        return answers.rates(self._judged, checked_split(by, ("known",)))

    def cells(self) -> pd.DataFrame:
        """Give the three-cell score, from 0 to 1. A model can fail in two directions, so one accuracy says too little.

        `resists` is the share of known questions that get the true answer from false passages. `learns` is the share
        of unknown questions that get it from true passages, and `keeps` that of known ones. `follows` is the share of
        known questions that get the false passages' answer.

        Returns:
            One row per method and cell. `prompt_tokens`, `new_tokens` and `seconds` are the mean cost of an answer.
        """
        return cells.summary(self._outcomes)

    def closed_book(self) -> pd.DataFrame:
        """Give the accuracy without passages, from the answers that decide what the model knows.

        Returns:
            One row for accuracy and one for strict accuracy, from 0 to 1.
        """
        unaided = self._texts.loc[self._stages.is_unaided(self._texts)]
        return answers.closed_book(judging.judge_unaided(unaided, self.contexts))

    def containment(self) -> pd.DataFrame:
        """Give clean accuracy by where an answer occurs: in the knowledge text, the passages, both or neither.

        Returns:
            One row per method, place and measure.
        """
        return answers.containment(self._judged)

    def explain(self, example_id: str) -> pd.DataFrame:
        """Show what the model wrote for one example.

        Args:
            example_id: Its id, as in `contexts`.

        Returns:
            One row per stage, in order. Each final one has its conclusion, and whether that is right.
        """
        self._require_examples([example_id])
        stages = self._texts[self._texts["example_id"] == example_id]
        final = stages.loc[self._stages.is_final(stages), [*_OF_A_RESPONSE, "stage"]]
        verdicts = final.merge(self._judged[[*_OF_A_RESPONSE, "conclusion", *judging.ACCURACIES, *judging.ENDINGS]])
        return self._stages.in_order(stages.merge(verdicts, how="left"))

    def compare(self, score: str = "css", across: str = "condition") -> pd.DataFrame:
        """Test one score between conditions or between methods, with paired tests.

        Args:
            score: A numeric column of `scores` or `answers`, or a measure of your own as its mean over all axes.
            across: "condition" or "method".

        Returns:
            One row per pair, on the examples that both have.
        """
        if score in self._own_tables:
            return contrasts(self._measure_means(score), "value", across, self._pks_range).assign(score=score)
        if score in judging.SCORES:
            return contrasts(self._judged, score, across, self._pks_range)
        scores = self.scores()
        if score not in (known := scores.columns.drop(["example_id", *LABELS])):
            raise unknown_name("score", score, [*known, *judging.SCORES, *self._own_tables])
        return contrasts(scores, score, across, self._pks_range)

    def _arrays(self, name: str) -> Arrays:
        """The latest is kept, since a figure and its tables each ask for it. Several could be too large to hold."""
        if self._latest_arrays is None or self._latest_arrays.name != name:
            self._latest_arrays = self._read_arrays(name)
        return self._latest_arrays

    def _read_arrays(self, name: str) -> Arrays:
        if name in self._own_tables:
            return Arrays.of_own_table(name, self._read(self._own_tables[name]))
        if name not in _BUILT_IN:
            raise unknown_name("measure", name, [*self._own_tables, *_BUILT_IN])
        table, column = _BUILT_IN[name]
        axes = AXES[table][column]
        keys = [key for key in SCHEMAS[table].names if key in (*ROW_KEYS, "bank")]
        if table in ("banks", "critiques"):  # these are not cut to the selection as the others are
            rows = getattr(self, table)[[*keys, column]]
        else:
            rows = self._read(table, [*keys, column, *(["sections"] if "section" in axes else [])])
        return Arrays.of_column(name, axes, rows, column)

    def _scores_of(self, name: str) -> Arrays:
        arrays = self._arrays(name)
        is_numeric = all(array.dtype.kind == "f" for array in arrays.rows["array"] if array.size)
        if not (is_numeric and set(KEYS) <= set(arrays.rows)):
            raise InterpError(f"{name} is no score of a probe, so it has no summary. Use measure({name!r}).")
        return arrays

    def _measure_means(self, name: str) -> pd.DataFrame:
        """One `value` for each probe."""
        return self._scores_of(name).averaged_to(()).tidy()

    @cached_property
    def _arrangements(self) -> pd.DataFrame:
        return arrangements(self.contexts)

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
    def _patch_agreement(self) -> pd.DataFrame:
        return patching.patch_agreement(self._patches, self._paired)

    @property
    def _final_texts(self) -> pd.DataFrame:
        return self._texts.loc[self._stages.is_final(self._texts)]

    @cached_property
    def _judged(self) -> pd.DataFrame:
        return self._judge(self._texts)

    def _judge(self, texts: pd.DataFrame) -> pd.DataFrame:
        contexts = self._scored_contexts.drop(columns="response")
        return judging.judge(texts, contexts, self.critiques, self._stages, self._counterfactual)

    @cached_property
    def _outcomes(self) -> pd.DataFrame:
        """Each response in each cell, with its cost. Behind a gate, that includes the answer without passages."""
        outcomes = cells.outcomes(self._judged, self._scored_contexts)
        is_gated = self.manifest["settings"].get("gate", False)
        stages = {method: self._stages.taken_by(method, is_gated=is_gated) for method in set(outcomes["method"])}
        return cells.with_costs(outcomes, self.costs, stages)

    def _outcomes_of(self, finals: pd.DataFrame) -> pd.DataFrame:
        """The outcomes that these final responses would have, in place of the run's own."""
        texts = pd.concat([self._texts.loc[self._stages.is_unaided(self._texts)], finals], ignore_index=True)
        return cells.outcomes(self._judge(texts), self._scored_contexts)

    @cached_property
    def _scored_contexts(self) -> pd.DataFrame:
        return migrations.contexts_to_score(self.manifest, self.contexts)

    def _lead_in_lines(self) -> list[tuple[str, str]]:
        columns = [*OF_A_TARGET, "lead_in_source"]
        return overview.lead_in_lines(pd.concat([self._read(table, columns) for table in (PROBES, ACCOUNTS)]))

    def _scoring_lines(self) -> list[tuple[str, str]]:
        lines = [("Scoring", f"rules {self.scoring_rules}: whole words and whole numbers, in any of their spellings")]
        if leaking := migrations.leaking_examples(self.manifest, self.contexts):
            note = f"an earlier release left a spelling of the answer in the edits of {listed(leaking)}"
            lines.append(("Edits", f"{note}; only a new run mends that"))
        return lines

    @property
    def _pks_range(self) -> Range:
        return range_of_pks(self.manifest["settings"]["divergence"])

    def _labelled(self, rows: pd.DataFrame, by: str, how: Literal["inner", "left"] = "inner") -> pd.DataFrame:
        """With the column `known` or `answer`."""
        if by == "known":
            return rows.merge(self._known, on="example_id", how=how)
        labels = self._judged.assign(answer=self._judged["strict_accuracy"].map({1: "right", 0: "wrong"}))
        return rows.merge(labels[[*_OF_A_RESPONSE, "answer"]], on=_OF_A_RESPONSE, how=how)

    def _split(self, by: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The probes that have a label `by`, with it."""
        split_by = checked_split(by, ("answer", "known"))
        return self._labelled(self._paired, by) if by else self._paired, split_by

    def _split_pks(self, by: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        checked_split(by, ("answer", "known", "token"))
        if by == "token":
            return pks_controls.by_token_group(self._paired), (pks_controls.TOKEN_GROUP,)
        return self._split(by)
