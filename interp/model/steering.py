"""A steering's folder."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from interp.core.errors import InterpError
from interp.core.files import digest, write_text
from interp.core.fitted import Fitted
from interp.core.manifest_shapes import DataEntry, FitEntry, ModelEntry
from interp.core.manifests import FolderKind, Manifest, write_manifest

STEERING = "steering.json"
MEMORY = "memory"
PASSAGES = "passages"
DIRECTIONS = (MEMORY, PASSAGES)


class ScaledHead(TypedDict):
    layer: Annotated[int, Field(ge=0)]
    head: Annotated[int, Field(ge=0)]
    factor: Annotated[float, Field(allow_inf_nan=False)]


class Gated(TypedDict):
    threshold: float
    heads: list[ScaledHead]


class Chosen(TypedDict):
    """All that changes a steered run."""

    toward: Literal["memory", "passages"]
    heads: list[ScaledHead]
    gated: Gated | None


_SHAPE = TypeAdapter(Chosen)


class _FitOfASteering(FitEntry):
    recipe: str
    heads_in_a_layer: int
    counts: dict[str, dict[str, int]]
    relations: dict[str, list[str]]
    trials: list[dict[str, int | float | bool | None]]


class _Steering(TypedDict):
    model: ModelEntry
    data: list[DataEntry]
    training: _FitOfASteering


STEERING_FOLDER = FolderKind("steering", _Steering)


class Steering(Fitted):
    """The heads that `interp.fit_steering` chose for one model. It can stand wherever its folder's path can.

    Args:
        path: The `out` of `fit_steering`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path, STEERING_FOLDER)
        if not self.manifest:
            raise InterpError(f"{self.path} holds no steering. Give the --out of a finished `interp steer fit`.")
        with self._reading(STEERING, "repeat `interp steer fit` with another --out") as stored:
            self._chosen = _SHAPE.validate_python(stored)

    def __repr__(self) -> str:
        return f"Steering({str(self.path)!r}: {len(self._chosen['heads'])} heads towards {self.toward})"

    @property
    def toward(self) -> str:
        """The direction: "memory" or "passages"."""
        return self._chosen["toward"]

    @property
    def threshold(self) -> float | None:
        """The least closed-book confidence at which the gate lets it act. Towards the passages there is no gate."""
        gated = self._chosen["gated"]
        return gated["threshold"] if gated else None

    def heads(self, *, gate: bool = False) -> pd.DataFrame:
        """List the heads that it scales.

        Args:
            gate: Whether to list those that act behind the gate. They are chosen apart, and may steer harder.

        Returns:
            One row for each head, the most effective first: `layer`, `head` and `factor`.
        """
        return pd.DataFrame(self._scaled(gate), columns=["layer", "head", "factor"])

    def trials(self) -> pd.DataFrame:
        """List every setting that was tried, with its scores on the questions that were kept for choosing.

        Returns:
            One row for each setting. The chosen ones were chosen on these scores, so do not report those.
        """
        return pd.DataFrame(self.manifest["training"]["trials"])

    def _scaled(self, gate: bool) -> list[ScaledHead]:
        if not gate:
            return self._chosen["heads"]
        if not self._chosen["gated"]:
            raise InterpError(f"{self.path} steers towards the passages, and so has no gate. Leave out --gate.")
        return self._chosen["gated"]["heads"]


def write_steering(folder: Path, chosen: Chosen, manifest: Manifest, training: dict[str, Any]) -> None:
    write_text(folder / STEERING, json.dumps(chosen, indent=1) + "\n")
    write_manifest(folder, STEERING_FOLDER, manifest | {"training": training | {"sha256": digest(chosen)}})
