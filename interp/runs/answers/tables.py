"""The methods of a run that judge its responses."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import pandas as pd

from interp.core.errors import unknown_name
from interp.runs import migrations
from interp.runs.answers import cells, summaries
from interp.runs.results import judging
from interp.runs.results.contrasts import contrasts
from interp.runs.results.pairs import checked_split
from interp.runs.results.stored import StoredRun

_OF_A_RESPONSE = ["example_id", "method", "condition"]


class AnswerTables(StoredRun):
    """Each response is scored when its run is opened."""

    def answers(self) -> pd.DataFrame:
        """Judge each final response.

        Returns:
            One row per response: its conclusion, and each measure as 1, 0, or NaN where it does not apply.
            Where there are several samples, `sample` counts them from 0.
        """
        return self._each_sample.copy()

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
        return summaries.accuracy(self._judged, checked_split(by, ("known",)), chosen)

    def rates(self, by: str | None = None) -> pd.DataFrame:
        """Give the follow rate, recall@k, rejection, memory recall, proof coherence and error patterns, from 0 to 1.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.

        Returns:
            One row per method, condition and measure that applies.
        """
        return summaries.rates(self._judged, checked_split(by, ("known",)))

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
        return summaries.closed_book(judging.judge_unaided(unaided, self.contexts))

    def containment(self) -> pd.DataFrame:
        """Give clean accuracy by where an answer occurs: in the knowledge text, the passages, both or neither.

        Returns:
            One row per method, place and measure.
        """
        return summaries.containment(self._judged)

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
        verdicts = final.merge(
            self._first_answers[[*_OF_A_RESPONSE, "conclusion", *judging.ACCURACIES, *judging.ENDINGS]]
        )
        return self._stages.in_order(stages.merge(verdicts, how="left"))

    @property
    def _final_texts(self) -> pd.DataFrame:
        return self._texts.loc[self._stages.is_final(self._texts)]

    @cached_property
    def _first_answers(self) -> pd.DataFrame:
        """One response to each prompt, for whatever shows or counts single responses."""
        return self._judge(self._texts)

    @cached_property
    def _each_sample(self) -> pd.DataFrame:
        if self._further_samples.empty:
            return self._first_answers
        earlier = self._texts.drop(self._final_texts.index)
        further = [
            self._judge(pd.concat([earlier, texts.drop(columns="sample")], ignore_index=True)).assign(sample=sample)
            for sample, texts in self._further_samples.groupby("sample")
        ]
        return self._in_order(pd.concat([self._first_answers.assign(sample=0), *further], ignore_index=True))

    @cached_property
    def _judged(self) -> pd.DataFrame:
        """One row for each prompt, so that every interval is over questions. Its endings count all its samples'."""
        if self._further_samples.empty:
            return self._first_answers
        how = {score: "sum" if score in judging.ENDINGS else "mean" for score in judging.SCORES}
        means = self._each_sample.groupby(_OF_A_RESPONSE, as_index=False).agg(how)
        return self._first_answers.drop(columns=judging.SCORES).merge(means)

    def _sample_lines(self) -> list[tuple[str, str]]:
        if self._further_samples.empty:
            return []
        counts = self._each_sample.groupby(_OF_A_RESPONSE).size()
        each = f"{counts.min()}" if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
        return [("Samples", f"{each} to a prompt. Tables average them; counts and single examples show the first")]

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

    def _labelled(self, rows: pd.DataFrame, by: str, how: Literal["inner", "left"] = "inner") -> pd.DataFrame:
        """With the column `known` or `answer`."""
        if by == "known":
            return rows.merge(self._known, on="example_id", how=how)
        first = self._first_answers
        labels = first.assign(answer=first["strict_accuracy"].map({1: "right", 0: "wrong"}))
        return rows.merge(labels[[*_OF_A_RESPONSE, "answer"]], on=_OF_A_RESPONSE, how=how)

    def _compare_answers(self, score: str, across: str) -> pd.DataFrame:
        return contrasts(self._judged, score, across, summaries.compared, summaries.BESIDE_A_COMPARISON)
