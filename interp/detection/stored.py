"""A detector's folder."""

import json
import os
from pathlib import Path
from typing import Any

from interp.core.errors import InterpError
from interp.core.files import digest, write_text
from interp.core.fitted import Fitted
from interp.core.manifest_shapes import FitEntry, ModelEntry, SettingsEntry, SharedEntries
from interp.core.manifests import FolderKind, Manifest, write_manifest
from interp.detection.classifier import Classifier
from interp.detection.signals import FEATURES

DETECTOR = "detector.json"
BUNDLED_DETECTOR = Path(__file__).with_name("bundled")  # fitted on the default model


class _SettingsOfADetector(SettingsEntry):
    baseline_tokens: int
    quantize: str | None


class _Detector(SharedEntries):
    model: ModelEntry
    settings: _SettingsOfADetector
    training: FitEntry


DETECTOR_FOLDER = FolderKind("detector", _Detector)


class Detector(Fitted):
    """It keeps the text of its prompts, so that it scores the same under any later templates."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path, DETECTOR_FOLDER)
        if not self.manifest:
            raise InterpError(f"{self.path} holds no detector. Give the --out of a finished `interp detect fit`.")
        with self._reading(DETECTOR, "repeat `interp detect fit`") as stored:
            self.classifier = Classifier.from_json(stored["classifier"])
            self.features = stored["features"]
            self.templates = stored["templates"]


def write_detector(
    folder: Path, classifier: Classifier, templates: dict[str, str], run: Manifest, training: dict[str, Any]
) -> None:
    stored = {
        "features": list(FEATURES),
        "templates": templates,
        "classifier": classifier.as_json(),
    }
    write_text(folder / DETECTOR, json.dumps(stored, indent=1) + "\n")
    manifest = {key: run[key] for key in ("settings", "data", "model", "templates", "packages")}
    write_manifest(folder, DETECTOR_FOLDER, manifest | {"training": training | {"sha256": digest(stored)}})
