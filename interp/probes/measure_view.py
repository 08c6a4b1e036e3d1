"""How a measure is shown: along which of its axes, and under which words."""

from collections.abc import Sequence
from dataclasses import dataclass

from interp.core.errors import InterpError
from interp.probes.tables import ProbeTables

_MOST_AXES = 2
_LONGEST_AXIS = 512


@dataclass(frozen=True)
class MeasureView:
    name: str
    unit: str
    description: str
    axes: tuple[str, ...]  # those that are shown
    averaged: tuple[str, ...]  # the others

    @classmethod
    def of(cls, run: ProbeTables, name: str, axes: str | Sequence[str] | None = None) -> "MeasureView":
        """By default it shows the first two of the axes that a summary keeps, unless they are very long."""
        arrays = run._scores_of(name)
        shown = arrays.kept_axes(axes)
        if axes is None:
            shown = tuple(axis for axis in shown if arrays.sizes[axis] <= _LONGEST_AXIS)[:_MOST_AXES]
        if len(shown) > _MOST_AXES:
            raise InterpError(f"A figure shows at most {_MOST_AXES} axes. Choose among {', '.join(shown)} with axes=.")
        entry = run.manifest.get("measures", {}).get(name, {})
        averaged = tuple(axis for axis in arrays.axes if axis not in shown)
        return cls(name, entry.get("unit", ""), entry.get("description", ""), shown, averaged)

    @property
    def columns(self) -> list[str]:
        """The summary's column for each axis. People count passages from 1."""
        return ["passage_number" if axis == "passage" else axis for axis in self.axes]

    @property
    def averaging(self) -> str:
        return f"Averaged over: {', '.join(self.averaged)}." if self.averaged else ""


def own_views(run: ProbeTables) -> list[MeasureView]:
    return [MeasureView.of(run, name) for name in run._own_tables]
