"""`interp.run_study`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from interp.app.api.arguments import Folder, absolute
from interp.app.api.signatures import with_options
from interp.app.settings import StudySettings
from interp.app.studies.bundled import study_file
from interp.app.studies.counting import count_work
from interp.app.studies.grid import read_design
from interp.app.studies.running import chosen_cells, run_design
from interp.app.studies.study import Study
from interp.core.errors import unknown_name
from interp.core.progress import showing


@with_options(StudySettings, one_question=False, has_defaults=False)
def run_study(
    file: Folder,
    *,
    out: Folder | None = None,
    grid: str | Sequence[str] = (),
    dry_run: bool = False,
    progress: bool = True,
    dataset: Folder | None = None,
    model: Folder | None = None,
    base_model: Folder | None = None,
    **settings: Any,
) -> Study | pd.DataFrame:
    """Run what a study's TOML file describes and its folder lacks.

    Each option that is given replaces the file's, except where a grid varies it.

    Args:
        file: The study's file, or the name of a bundled one: robustness, instruct, noise or steering. Each of those
            also has a form for two cores, such as noise-small.
        out: The study's folder. By default it is runs/NAME.
        grid: The names of the grids to run. By default all are run.
        dry_run: Whether only to count the work.
        dataset: A name or a file, in place of the study's data.
        model: An id, a short name or a folder, in place of the study's models.
        base_model: The base of `model`, for grids that compare base with instruct.
        **settings: The options.

    Returns:
        The study. With `dry_run=True`, a table of the prompts and tokens of each run.
    """
    known = [*StudySettings.options(), "base_model"]
    for name in settings:
        if name not in known:
            raise unknown_name("setting of a study", name, known)
    named = {"dataset": dataset, "model": model, "base_model": base_model}
    overrides = {name: value for name, value in {**named, **settings}.items() if value is not None}
    path = study_file(Path(file).expanduser())
    grids = [grid] if isinstance(grid, str) else grid
    design = read_design(path, overrides)
    with showing(progress):
        if dry_run:
            return count_work(chosen_cells(design, grids))
        return run_design(design, grids, absolute(out or Path("runs", path.stem)))
