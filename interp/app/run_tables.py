"""A run's results as labelled tables: those of every feature, and what is said of the run as a whole."""

import pandas as pd

from interp.accounts.schemas import ACCOUNTS
from interp.accounts.tables import AccountTables
from interp.citations.schemas import ABLATIONS, CITATIONS, EVIDENCE, REMOVALS
from interp.data.notes import listed
from interp.detection.schemas import SIGNALS
from interp.detection.tables import RiskTables
from interp.probes.schemas import ALL_CELLS, ATTRIBUTIONS, HEADS, MAPS, PATCHES
from interp.probes.tables import ProbeTables
from interp.runs import migrations
from interp.runs.results import overview
from interp.runs.schemas import BANKS, CONTEXTS, COSTS, CRITIQUES, OF_A_TARGET, PROBES, RESPONSES, SAMPLES, SKIPPED

TABLES = (
    *(PROBES, ACCOUNTS, HEADS, PATCHES, ATTRIBUTIONS, ABLATIONS, EVIDENCE, SIGNALS, RESPONSES, CRITIQUES, BANKS),
    *(CONTEXTS, CITATIONS, REMOVALS, MAPS, SAMPLES, COSTS, SKIPPED),
)


class RunTables(AccountTables, RiskTables, ProbeTables):
    """A run's tables. Means come with n and a 95% interval, and changes are paired by example.

    docs/python.md lists each table's columns.
    """

    _tables_with_arrays = tuple(table for table in TABLES if table != MAPS)  # a mean would mix its maps

    def header(self) -> list[tuple[str, str]]:
        """Say what was run on what.

        Returns:
            Lines of plain text, each with its label.
        """
        return (
            overview.header(self.manifest, self._scored_contexts, self.skipped, self._conditions)
            + self._account_lines()
            + self._lead_in_lines()
            + self._citation_lines()
            + self._sample_lines()
            + self._scoring_lines()
        )

    def _short_header(self) -> list[tuple[str, str]]:
        """Without the lines that say how things are usually done, and with all conditions on one."""
        is_usual = {"Passages", "Decision", "Scoring", "Seeds", *self._conditions}
        lines = [line for line in self.header() if line[0] not in is_usual and not line[1].startswith("sound:")]
        return overview.with_conditions_in_short(lines, self.eligibility())

    def unfinished(self) -> int:
        """Count what an interrupted run still lacks.

        Returns:
            How many probes, analyses and final responses are neither stored nor skipped, of those that were begun.
        """
        if read := self._folder.keys(SIGNALS, ["example_id"]):  # a detector's run, which holds nothing else
            owed = self.contexts.loc[self.contexts["passages"].map(len) > 0, "example_id"]
            return len({*owed} - {id_ for (id_,) in read} - {*self.skipped["example_id"]})
        tables = (PROBES, HEADS, PATCHES, ATTRIBUTIONS, ACCOUNTS, *self._own_tables.values())
        by_table = {table: self._read(table, list(OF_A_TARGET)) for table in tables}
        uncited = self._unfinished_citations()
        if uncited is not None and not any(map(len, by_table.values())):  # its responses were written to be cited
            return uncited
        about = {table: self._contexts_asked_of(table, rows) for table, rows in by_table.items()}
        about[PATCHES] = about[PATCHES].dropna(subset="baseline")
        for table in (HEADS, ATTRIBUTIONS):
            about[table] = about[table][about[table]["passages"].map(len) > 0]
        sizes = {table: len(contexts) for table, contexts in about.items()}
        missing = overview.unfinished(self.contexts, self.skipped, by_table, sizes, self._final_texts)
        return missing + (uncited or 0) + self._unfinished_maps()

    def _contexts_asked_of(self, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        """A table owes no rows in a condition that only other tables' jobs asked for. `rows` are those that it has."""
        own: set[str] = set()
        others: set[str] = set()
        for job in self.manifest.get("jobs", ()):
            (own if table in job["tables"] else others).update(job["settings"]["condition"])
        return self.contexts[~self.contexts["condition"].isin(others - own - {*rows["condition"]} if own else ())]

    def _unfinished_maps(self) -> int:
        rows = self._read(MAPS, [*OF_A_TARGET, "map", "cells"])
        paired = len(self._contexts_asked_of(MAPS, rows).dropna(subset="baseline"))
        return sum(
            overview.unfinished(self.contexts, self.skipped, {MAPS: own}, {MAPS: paired}, self._final_texts.iloc[:0])
            for _, own in rows[rows["cells"] == ALL_CELLS].groupby("map")
        )

    def _lead_in_lines(self) -> list[tuple[str, str]]:
        columns = [*OF_A_TARGET, "lead_in_source"]
        return overview.lead_in_lines(pd.concat([self._read(table, columns) for table in (PROBES, ACCOUNTS)]))

    def _scoring_lines(self) -> list[tuple[str, str]]:
        lines = [("Scoring", f"rules {self.scoring_rules}: whole words and whole numbers, in any of their spellings")]
        if leaking := migrations.leaking_examples(self.manifest, self.contexts):
            note = f"an earlier release left a spelling of the answer in the edits of {listed(leaking)}"
            lines.append(("Edits", f"{note}; only a new run mends that"))
        return lines
