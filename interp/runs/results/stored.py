"""A run's stored tables as DataFrames, in a fixed order and cut to a selection."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Self

import pandas as pd

from interp.core.errors import InterpError
from interp.data.conditions.names import COUNTERFACTUAL, place_of
from interp.model.interventions import Interventions
from interp.runs.folder import RunFolder
from interp.runs.migrations import SCORING_RULES
from interp.runs.results import judging, overview
from interp.runs.results.pairs import with_passage_numbers
from interp.runs.results.stages import Stages
from interp.runs.schemas import MEASURE_TABLE, OF_A_TARGET, SAMPLES

ROW_KEYS = (
    *("method", "target", "condition", "example_id", "stage"),
    *("map", "cells", "sample"),
    *("cited_by", "statement_number", "passage", "source_start"),
)


class StoredRun:
    """What a run folder holds. A member with an underscore is not promised to users, but `views` may read it."""

    def __init__(self, path: Path, selection: Mapping[str, Sequence[str]] | None = None) -> None:
        """`selection` limits columns such as `example_id` to some values: a folder may hold more than was asked."""
        self.path = path
        self.selection = selection or {}
        self._folder = RunFolder(path)
        manifest = self._folder.manifest()
        if manifest is None:
            raise InterpError(f"{path} is not a run folder: it has no manifest.json. Give the folder that a run wrote.")
        self.manifest = manifest
        self._whole: StoredRun | None = None  # held, since a folder without `out` lasts only as long as that does

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}: {self.model_name} on {self.manifest['data']['name']})"

    @cached_property
    def contexts(self) -> pd.DataFrame:
        """The passages of each example in each condition."""
        return self._read("contexts")

    @cached_property
    def responses(self) -> pd.DataFrame:
        """The output of each stage, with its prompt's ids. Where there are several samples, each has its row."""
        rows = self._read("responses")
        if self._further_samples.empty:
            return rows
        further = self._further_samples.merge(rows.drop(columns=["text", "finish_reason"]))
        return self._in_order(pd.concat([rows.assign(sample=0), further], ignore_index=True))

    @cached_property
    def costs(self) -> pd.DataFrame:
        """The tokens and the seconds that each locally generated response took."""
        rows = self._folder.read("costs").to_pandas()
        latest = rows.drop_duplicates([key for key in ROW_KEYS if key in rows], keep="last")  # if one was made again
        return self._in_order(latest)

    @cached_property
    def critiques(self) -> pd.DataFrame:
        """Each of Self-RAG's answers, with its scores and whether it was chosen."""
        rows = with_passage_numbers(self._read("critiques"))
        return rows if "self-rag" in self.selection.get("method", ["self-rag"]) else rows.iloc[:0]

    @cached_property
    def banks(self) -> pd.DataFrame:
        """The answer-seen outputs on the seed questions, from which the demonstrations are made."""
        return self._folder.read("banks").to_pandas()

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """What could not be run, and why."""
        rows = self._read("skipped")
        tables = rows["analysis"].dropna().unique()
        replaced = [name for name in tables if MEASURE_TABLE.fullmatch(name) and name not in self._own_tables.values()]
        return rows[~rows["analysis"].isin(replaced)].reset_index(drop=True)

    @property
    def model_name(self) -> str:
        """The last part of the model's id or path."""
        return PurePath(self.manifest["model"]["id"]).name

    @property
    def scoring_rules(self) -> int:
        """The number of the rules by which its responses are scored. They are always today's."""
        return SCORING_RULES

    @property
    def interventions(self) -> Interventions:
        """What was done to the model. It prints as the header shows it."""
        return Interventions.of(self.manifest["settings"])

    @property
    def has_edits(self) -> bool:
        """Whether any of its passages was edited."""
        return any(map(len, self.contexts["edits"]))

    def only(self, example_ids: Iterable[str]) -> Self:
        """Cut the run down to some examples.

        Args:
            example_ids: The ids to keep. Those that the run lacks are passed over.

        Returns:
            A run on the same folder, whose every table has these examples alone.
        """
        kept = set(example_ids).intersection({*self.contexts["example_id"], *self.skipped["example_id"]})
        view = type(self)(self.path, {**self.selection, "example_id": sorted(kept)})
        view.manifest = self.manifest  # the folder's may have changed since
        view._whole = self
        return view

    @cached_property
    def _stages(self) -> Stages:
        return Stages(self.manifest)

    @cached_property
    def _texts(self) -> pd.DataFrame:
        return self._read("responses", ["example_id", "method", "condition", "stage", "text", "finish_reason"])

    @cached_property
    def _further_samples(self) -> pd.DataFrame:
        return self._read(SAMPLES)

    @cached_property
    def _known(self) -> pd.DataFrame:
        """The column `known`, for each example that was answered closed-book."""
        unaided = self._texts.loc[self._stages.is_unaided(self._texts)]
        return judging.known_or_not(unaided, self.contexts).reset_index()

    @property
    def _own_tables(self) -> dict[str, str]:
        """The table of each of the user's measures, by its name."""
        return {name: entry["table"] for name, entry in self.manifest.get("measures", {}).items()}

    @property
    def _counterfactual(self) -> set[str]:
        """The conditions whose passages state the substitute."""
        described = self.manifest.get("conditions", {})
        return {*COUNTERFACTUAL, *(name for name, entry in described.items() if entry["counterfactual"])}

    @cached_property
    def _conditions(self) -> list[str]:
        return sorted({*self.contexts["condition"], *self.skipped["condition"]}, key=place_of)

    @property
    def _is_the_whole_folder(self) -> bool:
        """Whether its selection leaves out no stored row."""
        for table in set(self._folder.tables()) - {"banks"} if self.selection else ():
            columns = [name for name in (*OF_A_TARGET, "stage", "map", "sample") if name in table.schema.names]
            keys = self._keys(table, columns)
            if len(self._selected(keys)) < len(keys):
                return False
        return True

    def _require_examples(self, ids: Iterable[str]) -> None:
        if missing := sorted(set(ids).difference(self.contexts["example_id"]), key=str):
            raise InterpError(f"{self.path} has no example {missing[0]!r}. Its ids are in its `contexts` table.")

    def _read(self, table: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        rows = self._folder.read(table, columns, self.selection.get("example_id")).to_pandas()
        self._require_each_once(table, rows)
        return self._in_order(rows)

    def _read_parts(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """For a table that may be too large to hold. The rows of one response are always in one part."""
        for part in self._folder.read_parts(table, columns, self.selection.get("example_id")):
            if len(rows := self._in_order(part.to_pandas())):
                yield rows

    def _distinct(self, table: str, columns: Sequence[str]) -> pd.DataFrame:
        """The values that these columns have together, without holding the table."""
        return self._in_order(self._keys(table, columns))

    def _keys(self, table: str, columns: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(list(self._folder.keys(table, columns)), columns=list(columns), dtype=object)

    def _require_each_once(self, table: str, rows: pd.DataFrame) -> None:
        keys = [key for key in ROW_KEYS if key in rows]
        if table != "skipped" and rows.duplicated(keys).any():
            raise InterpError(
                f"{self.path / table} holds some rows twice, which would count twice. "
                "Remove the parts that were copied into it."
            )

    def _in_order(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Sorted, so that not even the last digit of a sum depends on how often the run was interrupted."""
        keys = [key for key in ROW_KEYS if key in rows]
        return self._selected(rows).sort_values(keys, key=self._order_of, ignore_index=True)

    def _selected(self, rows: pd.DataFrame) -> pd.DataFrame:
        for column, wanted in self.selection.items():
            if column not in rows or rows.empty:
                continue
            kept = rows[column].isin(wanted) | rows[column].isna()
            if "stage" in rows and column == "method":
                kept |= pd.Series(self._stages.serves(rows, wanted), rows.index)
            if "stage" in rows and column == "condition":
                kept |= pd.Series(self._stages.serves_every_condition(rows), rows.index)
            rows = rows[kept]
        return rows

    def _order_of(self, column: "pd.Series[Any]") -> "pd.Series[Any]":
        asked = list(self.selection.get("method", self.manifest["settings"]["method"]))
        places: dict[Any, Callable[[str], Any]] = {
            "condition": place_of,
            "method": lambda name: (asked.index(name) if name in asked else len(asked), name),
        }
        if column.name not in places:
            return column
        names = sorted(column.dropna().unique(), key=places[column.name])
        return column.map({name: place for place, name in enumerate(names)})

    def eligibility(self) -> pd.DataFrame:
        """Count the examples of each condition.

        Returns:
            One row per condition: how many are eligible, why the others are not, and the flags on them.
        """
        return overview.eligibility(self.contexts, self.skipped, self._conditions)
