"""Patching maps: the margin with each span of each layer patched, or each head."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.core.files import digest
from interp.data.conditions.names import CONTROL
from interp.data.methods.raw import RAW
from interp.probes.map_design import DENOISE, Cell, MapDesign
from interp.probes.pairing import EDITS, paired_positions, rows_at
from interp.probes.patching import Patching, margin_of
from interp.probes.schemas import ALL_CELLS, MAPS
from interp.probes.settings import MapOptions
from interp.probes.summaries.maps import one_row_for_each_cell
from interp.runs.engine.analysis import Analysis, Job, Row, one_by_one
from interp.runs.engine.plan import Plan
from interp.runs.engine.spans import require_spans
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model


class PatchMap(Patching):
    tables = (MAPS,)
    locates_spans = True

    def __init__(self, settings: RunSettings, confirmed: Sequence[Cell] = ()) -> None:
        """With `confirmed`, it patches those cells of an estimated map exactly."""
        super().__init__(settings)
        self._options = settings.group(MapOptions)
        self._design = MapDesign.of(self._options)
        self._confirmed = confirmed
        self._estimates = self._design.is_estimate and not confirmed
        self.title = "Confirming" if confirmed else "Estimating" if self._estimates else "Patching"
        self.selection = {"map": [self._design.name]}
        self.variant = {"map": self._design.name, "cells": digest(sorted(confirmed))[:12] if confirmed else ALL_CELLS}

    def require_suitable(self, plan: Plan) -> None:
        super().require_suitable(plan)
        asked = [span for span in self._options.at if span != EDITS]
        require_spans(asked, plan, [context for context in plan.contexts if self.applies(context)])

    def follow_up(self, plan: Plan, folder: RunFolder) -> Analysis | None:
        if not (self._estimates and self._options.confirm):
            return None
        rows = folder.read(MAPS, example_ids=[example.id for example in plan.sample]).to_pandas()
        wanted = {**plan.selection(), **{name: [value] for name, value in self.variant.items()}}
        for column in wanted.keys() & set(rows.columns):
            rows = rows[rows[column].isin(wanted[column])]
        largest = _largest_cells(rows, self._options.confirm)
        return PatchMap(plan.settings, largest) if largest else None

    def start(self, model: "Model") -> Callable[[Iterable[Job]], Iterator[Row]]:
        from interp.probes.patcher import Patcher

        patcher = Patcher(model)
        design = self._design
        all_cells = self._confirmed or list(filter(patcher.has, design.cells(model.layer_count, model.head_count)))

        def rows(job: Job) -> Iterator[Row]:
            (key,) = job.keys
            edited, baseline = (request.prompt for request in job.requests)
            source, destination = (baseline, edited) if design.direction == DENOISE else (edited, baseline)
            targets = list(job.requests[0].targets.values())
            pairs = paired_positions(source, destination, is_raw=key.method == RAW.method)
            names = dict.fromkeys(cell.span for cell in all_cells)
            spans = {name: rows for name in names if (rows := rows_at(name, pairs, source, destination))}
            cells = [cell for cell in all_cells if cell.span in spans]
            if self._estimates:
                logprobs, changes = patcher.estimate(source, destination, targets, cells, spans)
            else:
                logprobs = patcher.patch(source, destination, targets, [[cell] for cell in cells], spans)
                changes = margin_of(logprobs.patched) - margin_of(logprobs.destination)
            margins = float(margin_of(logprobs.source)), float(margin_of(logprobs.destination))
            baseline_margin, margin = margins if design.direction == DENOISE else margins[::-1]
            yield Row(
                key, self._columns(cells) | {"baseline_margin": baseline_margin, "margin": margin, "change": changes}
            )

        return one_by_one(rows)

    def _columns(self, cells: Sequence[Cell]) -> dict[str, Any]:
        described: Mapping[str, Any] = {"over": self._design.over, "direction": self._design.direction}
        by_field = {name: [getattr(cell, name) for cell in cells] for name in Cell._fields}
        return {**self.variant, **described, "is_exact": not self._estimates, **by_field}


def _largest_cells(rows: pd.DataFrame, count: int) -> list[Cell]:
    """Of each method, target and condition. The control has the others' cells, since it is set beside them."""
    cells = one_row_for_each_cell(rows)
    if (cells["condition"] != CONTROL).any():
        cells = cells[cells["condition"] != CONTROL]
    largest: set[Cell] = set()
    for _, own in cells.groupby(["method", "target", "condition"]):
        sizes = own.groupby(list(Cell._fields), dropna=False)["change"].mean().abs()
        for part, layer, span, head in sizes[sizes > 0].nlargest(count).index:
            largest.add(Cell(part, int(layer), span, None if pd.isna(head) else int(head)))
    return sorted(largest, key=lambda cell: (cell.span, cell.layer, cell))
