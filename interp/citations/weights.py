"""The folder of a model's learned attention: one weight for each head."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interp.core.errors import InterpError
from interp.core.files import digest, write_text
from interp.core.fitted import Fitted
from interp.core.manifest_shapes import FitEntry, ModelEntry, SharedEntries
from interp.core.manifests import FolderKind, Manifest, write_manifest

WEIGHTS = "citation_weights.json"
BUNDLED_WEIGHTS = Path(__file__).with_name("bundled")  # those of the default model


class _CitationWeights(SharedEntries):
    model: ModelEntry
    training: FitEntry


WEIGHTS_FOLDER = FolderKind("citation-weights", _CitationWeights, noun="set of weights")


class CitationWeights(Fitted):
    """What `fit_citation_weights` has learned: how much each head's attention says about a source's effect.

    It can stand wherever its folder can.

    Args:
        path: Its folder.

    Attributes:
        path: Its folder.
        manifest: Its model, its data and how well it predicted held-out ablations.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path, WEIGHTS_FOLDER)
        if not self.manifest:
            raise InterpError(f"{self.path} holds no citation weights. Give the --out of a finished `interp cite fit`.")
        with self._reading(WEIGHTS, "repeat `interp cite fit`") as stored:
            self._values = np.array(stored["weights"], dtype=np.float64)

    def __repr__(self) -> str:
        return f"CitationWeights({str(self.path)!r}: {self.base_model})"

    def heads(self) -> pd.DataFrame:
        """Give each head's weight. None is negative, and they sum to 1.

        Returns:
            The columns `layer`, `head` and `weight`, with the largest weight first.
        """
        layers, heads = np.indices(self._values.shape).reshape(2, -1)
        table = pd.DataFrame({"layer": layers, "head": heads, "weight": self._values.ravel()})
        return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def write_weights(folder: Path, weights: np.ndarray, run: Manifest, training: dict[str, Any]) -> None:
    stored = {"weights": weights.round(7).tolist()}
    rows = ",\n  ".join(map(json.dumps, stored["weights"]))
    write_text(folder / WEIGHTS, f'{{"weights": [\n  {rows}\n]}}\n')
    manifest = {key: run[key] for key in ("settings", "data", "model", "templates", "packages")}
    write_manifest(folder, WEIGHTS_FOLDER, manifest | {"training": training | {"sha256": digest(stored)}})
