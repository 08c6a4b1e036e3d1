"""Recording other scoring rules in a run's or a study's folder, and drawing its pages again."""

from pathlib import Path

from interp.errors import InterpError
from interp.metrics.rules import LATEST, RULES
from interp.runs.folder import RunFolder
from interp.runs.manifests import kind_of, rules_of
from interp.views.run import Run
from interp.views.study import FIGURES, Study


def rescore_folder(path: Path, rules: int | None) -> Run | Study:
    number = LATEST.number if rules is None else rules
    if isinstance(number, bool) or number not in list(RULES):
        raise InterpError(f"There are no scoring rules {number!r}. Give --rules one of: {', '.join(map(str, RULES))}.")
    if kind_of(path) != "study":
        _record(Run(path), number)
        run = Run(path)
        run.write_report()
        return run
    for _, run in Study(path).runs():
        _record(run, number)
    study = Study(path)
    for cell, (_, run) in zip(study.manifest["cells"].values(), study.runs(), strict=True):
        run.write_report(path / cell["page"])
    if written := {file.suffix[1:] for file in (path / FIGURES).glob("*.*")}:  # none may keep its earlier numbers
        study.write_figures(formats=sorted(written & {"html", "png", "svg", "pdf"}) or "html")
    return study


def _record(run: Run, number: int) -> None:
    with RunFolder(run.path).writing() as writer:
        manifest = writer.folder.manifest() or {}
        writer.write_manifest(manifest | {"rules": rules_of(manifest) | {"scores": number}})
