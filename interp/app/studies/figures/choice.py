"""Which tables and figures a study gets."""

from interp.app.studies.figures import families, general, instruct, noise, robustness, steering
from interp.app.studies.figures.estimates import AnyStudy
from interp.app.studies.figures.study_figure import StudyFigure
from interp.core.errors import unknown_name

# By the `figures` of a study's file.
SETS = {"robustness": robustness, "instruct": instruct, "noise": noise, "steering": steering, "families": families}


def figures_of(study: AnyStudy) -> list[StudyFigure]:
    """Those for which it has rows: its set's, the general ones of each other grid, and those of users' measures."""
    found: list[StudyFigure | None] = []
    known: tuple[str, ...] = ()
    if name := study.manifest["figures"]:
        if name not in SETS:
            raise unknown_name(f"figures in {study.path}:", name, SETS)
        found += SETS[name].figures(study)
        known = SETS[name].GRIDS
    for number, grid in enumerate(dict.fromkeys(labels["grid"] for labels, _ in study.runs()), 1):
        if grid not in known:
            found += general.figures(study, grid, number)
        found += general.of_own_measures(study, grid, number)
    return [one for one in found if one]
