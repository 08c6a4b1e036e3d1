"""The methods of a run that read its risks."""

from functools import cached_property
from typing import Any, NotRequired

import pandas as pd
from typing_extensions import TypedDict

from interp.citations.tables import CitationTables
from interp.core.manifests import require_shape
from interp.detection.results import read_risks
from interp.runs.manifests import RUN_FOLDER


class _Verdicts(TypedDict):
    detector: str | None
    threshold: float | None
    precision: float | None
    recall: float | None


class _RunWithVerdicts(TypedDict):
    detection: NotRequired[_Verdicts]


class RiskTables(CitationTables):
    """A risk runs from 0 to 1. A folder that `detect` did not write has none."""

    @cached_property
    def risks(self) -> pd.DataFrame:
        """Each response's risk and verdict, if `detect` wrote this folder."""
        return self._selected(self._stored_risks[0]).reset_index(drop=True)

    @cached_property
    def sentence_risks(self) -> pd.DataFrame:
        """Each statement's risk, verdict and evidence, if `detect` wrote this folder."""
        return self._selected(self._stored_risks[1]).reset_index(drop=True)

    @cached_property
    def _stored_risks(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return read_risks(self.path)

    @property
    def _how_verdicts_were_given(self) -> dict[str, Any]:
        require_shape(self.path, RUN_FOLDER, self.manifest, _RunWithVerdicts)
        return self.manifest.get("detection", {})

    def _judged_statements(self, example_id: str) -> list[dict[Any, Any]]:
        return self.sentence_risks[self.sentence_risks["example_id"] == example_id].to_dict("records")
