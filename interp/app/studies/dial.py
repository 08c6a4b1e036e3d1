"""Evaluating under each of several factors on the same FFNs or heads."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from interp.app.comparison import compare
from interp.app.run import Run
from interp.core import progress
from interp.core.errors import InterpError
from interp.core.locking import locked
from interp.core.manifests import kind_of
from interp.core.options import spell
from interp.model.interventions import Interventions
from interp.runs.engine.experiment import run_experiment
from interp.runs.engine.workspace import Inputs
from interp.runs.settings import RunSettings

_PAGE = "comparison.html"
_OWN_NAMES = ("factor-", _PAGE, "paper")


def dial_settings(settings: RunSettings, ffn: Any, head: Any, factors: str | Iterable[Any]) -> dict[str, RunSettings]:
    """The settings of each run, by the name of its folder."""
    if ffn is None and head is None:
        raise InterpError("Say what the dial scales: --ffn LAYERS, such as 24-29, or --head LAYERS.HEADS.")
    if settings.interventions:
        raise InterpError("The dial sets the interventions itself. Leave out the others.")
    by_factor = {}
    for factor in factors.split(",") if isinstance(factors, str) else factors:
        turned = Interventions.of({"scale_ffn": _each(ffn, factor), "scale_head": _each(head, factor)})
        by_factor[float(factor)] = settings.replaced(**turned.as_settings())
    if len(by_factor) < 2:
        raise InterpError("--factors needs two numbers or more, such as 0,0.5,1.")
    return {f"factor-{factor!r}".removesuffix(".0"): by_factor[factor] for factor in sorted(by_factor)}


def _each(parts: Any, factor: Any) -> list[str]:
    if parts is None:
        return []
    listed = parts if isinstance(parts, list) else [parts]
    return [f"{part}={factor}" for given in listed for part in spell(given).split(",")]


def run_dial(turns: dict[str, RunSettings], out: Path | None, inputs: Inputs | None = None) -> list[Run]:
    """Without `out`, each run takes its usual folder."""
    from interp.model.loading import keeping_the_latest

    if out and (out.is_file() or any(not path.name.startswith(_OWN_NAMES) for path in out.glob("[!.]*"))):
        raise InterpError(f"{out} exists and is no dial's folder. Give --out a new or empty folder.")
    runs = []
    with locked(out) if out else nullcontext(), keeping_the_latest():
        for name, settings in turns.items():
            progress.say(str(settings.interventions))
            runs.append(Run(*run_experiment(settings, out and out / name, inputs or Inputs(), responses=True)))
            runs[-1].write_report()
    return runs


def write_dial_page(out: Path) -> Path:
    """It shows every factor and every question that the folder holds, whichever were asked for last."""
    folders = [path for path in out.glob("factor-*") if kind_of(path) == "run"]
    runs = map(Run, sorted(folders, key=lambda path: float(path.name.removeprefix("factor-"))))
    return compare(*(run for run in runs if len(run.answers()))).write_report(out / _PAGE)
