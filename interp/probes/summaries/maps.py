"""A patching map: each cell's change in the margin, over the examples."""

from typing import Any

import numpy as np
import pandas as pd

from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE, corrected, summary
from interp.data.prompts.places import ANSWER
from interp.probes.map_design import BY_LAYER, COMPONENTS, DENOISE, Cell
from interp.probes.schemas import ALL_CELLS
from interp.probes.summaries.patching import RECOVERY, with_recovery
from interp.runs.results.pairs import KEYS, LABELS, groups, test_for

OF_A_MAP = ["map", "over", "direction"]
_CELL = list(Cell._fields)
COLUMNS = [*LABELS, *OF_A_MAP, *_CELL, *ESTIMATE, *CHANGE, *CORRECTED, *RECOVERY, "is_exact", "estimate"]


def one_row_for_each_cell(maps: pd.DataFrame) -> pd.DataFrame:
    cells = maps[maps["change"].map(len) > 0].explode([*_CELL, "change"], ignore_index=True)
    return cells.astype({"layer": "int64", "head": "float64", "change": "float64"})


def as_a_map(patches: pd.DataFrame) -> pd.DataFrame:
    """The rows of the table `patches`, in the form of those of `maps`."""
    rows = []
    for row in patches.to_dict("records"):
        cells = [Cell(part, layer, ANSWER) for part in COMPONENTS for layer in range(len(row[part]))]
        changes = np.concatenate([row[part] for part in COMPONENTS]) - row["margin"]
        described = {"map": BY_LAYER.name, "over": BY_LAYER.over, "direction": DENOISE, "cells": ALL_CELLS}
        by_field = dict(zip(_CELL, map(list, zip(*cells, strict=True)), strict=True))
        rows.append(row | described | by_field | {"is_exact": True, "change": changes})
    return pd.DataFrame(rows)


def patch_map(maps: pd.DataFrame) -> pd.DataFrame:
    """`maps` has each row's baseline. Holm's correction is across all the cells of one map and condition."""
    rows = []
    for label, of_the_map in groups(one_row_for_each_cell(maps), [*OF_A_MAP, *KEYS]) if len(maps) else ():
        # The whole map's rows give the cells their order, and not those that confirm a few.
        in_order = of_the_map.sort_values("cells", key=lambda cells: cells != ALL_CELLS, kind="stable")
        by_cell = in_order.groupby(_CELL, sort=False, dropna=False)
        cells = [_cell(label, own) for _, own in by_cell if (own["cells"] == ALL_CELLS).any()]
        rows += corrected(cells, test_for(label["condition"]))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"head": "Int64", "estimate": "float64"})
    return table.rename(columns={"baseline_mean": "unpatched_mean"})


def _cell(label: dict[str, Any], rows: pd.DataFrame) -> dict[str, Any]:
    """An estimate gives way to the exact value, once every example has that."""
    whole = rows[rows["cells"] == ALL_CELLS]
    exact = rows[rows["is_exact"] & rows["example_id"].isin(whole["example_id"])].drop_duplicates("example_id")
    is_exact = len(exact) == len(whole)
    shown = exact if is_exact else whole
    changes = shown["change"].to_numpy()
    edited = shown["margin"].to_numpy()
    baseline = shown["baseline_margin"].to_numpy()
    unpatched = edited if label["direction"] == DENOISE else baseline
    row = label | dict(shown[_CELL].iloc[0]) | summary(unpatched + changes, unpatched, test_for(label["condition"]))
    towards_the_source = changes if label["direction"] == DENOISE else -changes
    row = with_recovery(row, towards_the_source, baseline - edited)
    return row | {"is_exact": is_exact, "estimate": None if whole["is_exact"].all() else whole["change"].mean()}
