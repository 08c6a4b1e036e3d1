"""The methods of a run that read its citations."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from interp.citations import summaries
from interp.citations.schemas import ABLATIONS, CITATIONS, EVIDENCE, REMOVALS
from interp.citations.summaries import OF_A_RESPONSE, OF_A_STATEMENT
from interp.core.errors import InterpError
from interp.core.scoring.thinking import without_thinking
from interp.data.log_columns import with_log_columns
from interp.runs.results.pairs import with_passage_numbers
from interp.runs.results.stored import StoredRun


class CitationTables(StoredRun):
    """A statement is a sentence of a response. A source is a sentence of a passage, or a whole passage."""

    @cached_property
    def citations(self) -> pd.DataFrame:
        """Each source's score for each statement. The higher it is, the more the statement depends on the source."""
        return with_passage_numbers(self._read(CITATIONS))

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """Each statement's check against the passages: its `claim`, its `evidence` and the `finding`."""
        return self._read(EVIDENCE)

    @cached_property
    def removals(self) -> pd.DataFrame:
        """What each statement really loses without the sources that each way of citing names."""
        return self._read(REMOVALS)

    def best_sources(self, count: int = 3) -> pd.DataFrame:
        """Give the sources that each statement depends on most.

        Args:
            count: How many to keep for each statement.

        Returns:
            Those rows of `citations`, the best first, with their `rank` from 1. `carries` says whether the source
            also bears the statement out: a model looks somewhere even for a statement that it has invented.
        """
        if count < 1:
            raise InterpError(f"count must be at least 1, not {count}.")
        return self._part_by_part(lambda rows, _: summaries.best_sources(rows, count))

    def statements(self) -> pd.DataFrame:
        """Give each statement with its source, and its `reliance`: the nats that it loses without any passage.

        Its `source` is the one with the best score among those that carry it, and is null where none does.
        A statement with little reliance may come from memory. It may also only repeat the question.

        Returns:
            One row per statement, with the `finding` of its check, its `wrong_markers`, its `question`, its whole
            `response` and the log's own columns.
        """
        rows = self._part_by_part(summaries.named_sources)
        rows = rows.merge(self._cited_responses, how="left", on=OF_A_RESPONSE)
        return with_log_columns(rows.drop(columns="log_columns"), rows["log_columns"])

    def faithfulness(self) -> pd.DataFrame:
        """Say how well each way of citing predicts what really happens when sources are removed.

        `top_1_drop` and `top_3_drop` are the nats that a statement loses without its best one or three sources.
        `lds` is Spearman's correlation between predicted and real log-probabilities, over fresh random ablations.
        `seconds` is the time that one response's scores took.

        Returns:
            One row per way and measure, with its mean over responses and its `share` of the ablations' mean.
        """
        return summaries.faithfulness(self.removals)

    def cited_support(self) -> pd.DataFrame:
        """Say how often the best cited passages are those that the data marks as supporting the answer.

        `first_is_gold` is the share of responses whose best passage is one of them. Where a question has k of them,
        `gold_found` is the share of those among its k best. A faithful citation of a wrong response need not be one.

        Returns:
            One row per measure, from 0 to 1, with what `chance` would give. It is empty if no passage is marked.
        """
        is_marked = any(passage["role"] == "gold" for passages in self.contexts["passages"] for passage in passages)
        parts = self._read_parts(CITATIONS) if is_marked else ()
        best = [summaries.best_of_each_passage(rows) for rows in parts]
        return summaries.cited_support(self._in_order(pd.concat(best or [self._no_citations])), self.contexts)

    @cached_property
    def _carrying(self) -> pd.DataFrame:
        """The citations, with the column `carries`."""
        return self.citations.assign(carries=summaries.carries(self.citations, self.evidence))

    def _carrying_parts(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Those rows a part at a time, each with its evidence. A long log has millions of them."""
        places = self.evidence.groupby("example_id", sort=False).indices
        for rows in map(with_passage_numbers, self._read_parts(CITATIONS)):
            own = [place for id_ in rows["example_id"].unique() for place in places.get(id_, ())]
            evidence = self.evidence.iloc[own]
            yield rows.assign(carries=summaries.carries(rows, evidence)), evidence

    def _part_by_part(self, table_of: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        """A table that is made from each part and its evidence, in the order of the statements."""
        if self._least_reliance.empty:
            return table_of(self._no_citations.assign(carries=True), self.evidence)
        rows = pd.concat([table_of(*part) for part in self._carrying_parts()], ignore_index=True)
        return rows.sort_values(list(OF_A_STATEMENT), key=self._order_of, kind="stable", ignore_index=True)

    @property
    def _no_citations(self) -> pd.DataFrame:
        return with_passage_numbers(CITATIONS.schema.empty_table().to_pandas())

    @cached_property
    def _least_reliance(self) -> pd.DataFrame:
        """For each response that has citations, the `reliance` of its weakest statement."""
        columns = [*OF_A_RESPONSE, "reliance"]
        parts = self._read_parts(CITATIONS, columns)
        least = [rows.groupby(OF_A_RESPONSE, sort=False, as_index=False).min() for rows in parts]
        rows = pd.concat(least or [self._no_citations[columns]])
        self._require_each_once(CITATIONS, rows)
        return self._in_order(rows)

    @cached_property
    def _cited_responses(self) -> pd.DataFrame:
        """Each response that has citations. It `is_supplied` by the data, or else the model's own."""
        columns = ["example_id", "condition", "question", "response", "log_columns"]
        rows = self._least_reliance[OF_A_RESPONSE].merge(self.contexts[columns])
        final = self._texts.loc[self._stages.is_final(self._texts), [*OF_A_RESPONSE, "text", "finish_reason"]]
        rows = rows.merge(final, how="left")
        is_supplied = rows["response"].notna()
        own = rows["text"].map(without_thinking, na_action="ignore")
        return rows.assign(
            response=rows["response"].where(is_supplied, own),
            is_supplied=is_supplied,
            cut_off=~is_supplied & (rows["finish_reason"] == "length"),
        ).drop(columns=["text", "finish_reason"])

    def _judged_statements(self, example_id: str) -> list[dict[Any, Any]]:
        """The risk and the verdict of each of a response's statements. Citations alone have none."""
        return []

    def _unfinished_citations(self) -> int | None:
        """How many responses lack their rows, in the tables that were begun. None if none was."""
        with_passages = int((self.contexts["passages"].map(len) > 0).sum())
        missing = []
        for table in (CITATIONS, REMOVALS, ABLATIONS):
            stored = self._distinct(table, OF_A_RESPONSE)
            skipped = self.skipped.loc[self.skipped["analysis"] == table, OF_A_RESPONSE]
            done = pd.concat([stored, skipped]).drop_duplicates()
            if len(done):
                missing.append(with_passages * done["method"].nunique() - len(done))
        if len(self.evidence):
            missing.append(len(self._cited_responses) - len(self.evidence[OF_A_RESPONSE].drop_duplicates()))
        return sum(missing) if missing else None

    def _citation_lines(self) -> list[tuple[str, str]]:
        options = self.manifest.get("table_options", {}).get(CITATIONS)
        if not options or self._least_reliance.empty:
            return []
        way = options["cite_by"] + (f" ({options['ablations']} masks)" if "ablations" in options else "")
        responses = self._cited_responses
        counts = {"from the data": responses["is_supplied"].sum(), "the model's own": (~responses["is_supplied"]).sum()}
        origins = "; ".join(f"{count:,} {origin}" for origin, count in counts.items() if count)
        if cut_off := responses["cut_off"].sum():
            origins += f", of which the token limit cut off {cut_off:,}"
        return [("Responses", origins), ("Citations", f"by {way}; a source is a {options['source_unit']}")]
