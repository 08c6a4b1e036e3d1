"""`interp.run_study`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from interp.errors import unknown_name
from interp.progress import showing
from interp.results.study import Study
from interp.settings import STUDY_GROUPS, settings_in
from interp.studies.counting import count_work
from interp.studies.grid import read_design
from interp.studies.running import chosen_cells, run_design


def run_study(
    file: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    grid: str | Sequence[str] = (),
    dry_run: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Study | pd.DataFrame:
    """Run what a study's TOML file describes and its folder lacks, by default in runs/NAME.

    Other keywords are the flags of `interp run`, such as `model=`, `base_model=` and `limit=`.
    With `dry_run=True` the result is a table of the prompts and tokens of each run.
    """
    known = [*settings_in(STUDY_GROUPS), "base_model"]
    for name in overrides:
        if name not in known:
            raise unknown_name("setting of a study", name, known)
    path = Path(file).expanduser()
    grids = [grid] if isinstance(grid, str) else grid
    design = read_design(path, overrides)
    with showing(progress):
        if dry_run:
            return count_work(chosen_cells(design, grids))
        return run_design(design, grids, Path(out or Path("runs", path.stem)).expanduser().absolute())
