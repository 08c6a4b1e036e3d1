"""The tables and figures of a study."""

import importlib
from typing import TYPE_CHECKING

from interp.errors import unknown_name

if TYPE_CHECKING:
    from interp.results.study import Study
    from interp.views.studies.exhibit import Exhibit

SETS = ("robustness", "instruct", "noise")  # each is a module here


def exhibits_of(study: "Study") -> list["Exhibit"]:
    """Those for which it has rows: its set's, then the general ones of each grid that the set does not know."""
    from interp.views.studies import general

    found = []
    known = ()
    if name := study.manifest["figures"]:
        if name not in SETS:
            raise unknown_name(f"figures in {study.path}:", name, SETS)
        module = importlib.import_module(f"{__name__}.{name}")
        found = list(module.exhibits(study))
        known = module.GRIDS
    for number, grid in enumerate(dict.fromkeys(labels["grid"] for labels, _ in study.runs()), 1):
        if grid not in known:
            found += general.exhibits(study, grid, number)
    return [exhibit for exhibit in found if exhibit]
