"""Running a study's cells, one model at a time."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from interp.accounts.compute import Accounts
from interp.app.run import PAGE, Run
from interp.app.studies.grid import Cell, Design, SteeringFit
from interp.app.studies.study import FIGURES, Study
from interp.app.study_manifest import STUDY_FOLDER
from interp.core import progress
from interp.core.errors import InterpError, unknown_name
from interp.core.extensions import name_of
from interp.core.files import digest
from interp.core.locking import locked
from interp.core.manifests import read_manifest, write_manifest
from interp.data.named import locate
from interp.model.names import model_id
from interp.probes.compute import analyses_for
from interp.runs.engine.completing import sharing_completions
from interp.runs.engine.experiment import run_experiment
from interp.runs.engine.workspace import Inputs
from interp.runs.folder import place_for_the_replaced
from interp.runs.identity import deciding
from interp.runs.settings import RunSettings
from interp.steering.compute import fit_steering
from interp.training.compute import run_training

_RUNS = "runs"
_ADAPTERS = "adapters"
_STEERINGS = "steerings"
Entry = dict[str, Any]  # a cell's, in the manifest


def chosen_cells(design: Design, grids: Sequence[str]) -> list[Cell]:
    names = list(dict.fromkeys(cell.labels["grid"] for cell in design.cells))
    for name in grids:
        if name not in names:
            raise unknown_name("--grid", name, names)
    return [cell for cell in design.cells if cell.labels["grid"] in (grids or names)]


def run_design(design: Design, grids: Sequence[str], out: Path) -> Study:
    cells = chosen_cells(design, grids)
    own = {_RUNS, _ADAPTERS, _STEERINGS, FIGURES}
    if read_manifest(out, STUDY_FOLDER) is None and (out.is_file() or {path.name for path in out.glob("[!.]*")} - own):
        raise InterpError(f"{out} exists and is no study's folder. Give --out a new or empty folder.")
    with locked(out):
        _run_cells(design, cells, out)
    return Study(out)


def _run_cells(design: Design, cells: Sequence[Cell], out: Path) -> None:
    from interp.model.loading import keeping_the_latest

    done = _still_valid(design, out)
    datasets = {settings.dataset for cell in cells for settings in (cell.settings, cell.training) if settings}
    for name in datasets.union(*(cell.steering.datasets for cell in cells if cell.steering)):
        locate(name)  # now, and not after hours of other runs

    @cache
    def adapter(training: RunSettings) -> str:
        name = (
            f"{training.method_names[0]}-{'-'.join(map(name_of, training.condition))}-{digest(deciding(training))[:8]}"
        )
        run_training(training, out / _ADAPTERS / name, is_alone=False)
        return str(out / _ADAPTERS / name)

    @cache
    def steering(fit: SteeringFit) -> str:
        return str(fit_steering(fit.settings, fit.datasets, fit.toward, out / _STEERINGS / fit.name).path)

    _set_aside_what_is_replaced(done, out)
    weights = list(dict.fromkeys(_weights(cell.settings) for cell in cells))
    about = {"title": design.title, "figures": design.figures, "planned": len(design.cells)}
    with keeping_the_latest(), sharing_completions():
        for number, cell in enumerate(sorted(cells, key=lambda cell: weights.index(_weights(cell.settings))), 1):
            progress.say(f"Run {number} of {len(cells)}: {cell}")
            done[cell.key] = _recorded(cell, _run_cell(cell, out, adapter, steering), out, done)
            index = {other.key: done[other.key] for other in design.cells if other.key in done}
            write_manifest(out, STUDY_FOLDER, about | {"cells": index})


def _still_valid(design: Design, out: Path) -> dict[str, Entry]:
    """The finished cells whose settings have not changed since."""
    stored = (read_manifest(out, STUDY_FOLDER) or {}).get("cells", {})
    for cell in design.cells:
        finished = len(stored.get(cell.key, {}).get("selection", {}).get("example_id", ()))
        is_limited = not (cell.settings.example or cell.settings.per_cell)
        if is_limited and finished > (cell.settings.limit or finished):
            raise InterpError(
                f"{out} holds the run ({cell}) on {finished:,} questions, and a limit of {cell.settings.limit:,} would "
                "replace its tables and figures. Keep the higher limit, or give another --out."
            )
    stamps = {cell.key: cell.stamp for cell in design.cells}
    return {key: entry for key, entry in stored.items() if entry["stamp"] == stamps.get(key)}


def _set_aside_what_is_replaced(still_valid: dict[str, Entry], out: Path) -> None:
    """Runs whose settings have changed leave the manifest. Its list of them is kept, with their tables and figures."""
    stored = read_manifest(out, STUDY_FOLDER)
    if not stored or stored["cells"].keys() <= still_valid.keys():
        return
    place = place_for_the_replaced(out)
    cells = {
        key: entry | {name: f"../../{entry[name]}" for name in ("folder", "page")}
        for key, entry in stored["cells"].items()
    }
    write_manifest(place, STUDY_FOLDER, stored | {"cells": cells})
    if (out / FIGURES).is_dir():
        (out / FIGURES).rename(place / FIGURES)
    progress.say(f"Some finished runs have other settings. The study as it was is kept in {place}.")


def _weights(settings: RunSettings) -> tuple[str, str, str | None]:
    return model_id(settings.model), settings.dtype, settings.quantize


def _run_cell(
    cell: Cell, out: Path, adapter: Callable[[RunSettings], str], steering: Callable[[SteeringFit], str]
) -> Run:
    """Cells that differ in nothing that is pinned share a folder, and so each other's rows."""
    fitted = (*map(adapter, cell.trainings_beside), *map(steering, cell.steerings_beside))
    settings = cell.settings.replaced(exclude=(*cell.settings.exclude, *fitted))
    if cell.steering:
        settings = settings.replaced(steer=steering(cell.steering))
    if cell.training:
        settings = settings.replaced(adapter=adapter(cell.training))
    analyses = analyses_for(settings, probes="probe" in cell.work)
    if "account" in cell.work:
        analyses.append(Accounts(settings))
    responses = "eval" in cell.work
    return Run(
        *run_experiment(settings, None, Inputs(), analyses, responses=responses, parent=out / _RUNS, is_alone=False)
    )


def _recorded(cell: Cell, run: Run, out: Path, done: dict[str, Entry]) -> Entry:
    """Its entry, once it has a page. The first cell in a folder gets the usual name for that."""
    folder = run.path.relative_to(out).as_posix()
    taken = any(other["page"] == f"{folder}/{PAGE}" for key, other in done.items() if key != cell.key)
    page = f"{folder}/report-{cell.key}.html" if taken else f"{folder}/{PAGE}"
    selection = {column: list(values) for column, values in run.selection.items()}
    entry = {"labels": cell.labels, "work": list(cell.work), "stamp": cell.stamp}
    entry |= {"folder": folder, "page": page, "selection": selection}
    if entry != done.get(cell.key) or not (out / page).is_file():
        run.write_report(out / page)
    return entry
