"""Copy a fitted detector or citation weights into the package, with their credit and without any path or text.

python analyses/bundle.py FOLDER
"""

import shutil
import sys
from pathlib import Path

from interp.citations.weights import BUNDLED_WEIGHTS, WEIGHTS_FOLDER
from interp.core.manifests import kind_of, read_manifest, write_manifest
from interp.detection.stored import BUNDLED_DETECTOR, DETECTOR_FOLDER
from interp.model.default_model import is_the_default_model

# By name: the kind, where it goes, its file of numbers, and whose data it was fitted on.
KINDS = {
    "detector": (
        DETECTOR_FOLDER,
        BUNDLED_DETECTOR,
        "detector.json",
        "Fitted on answers, summaries and texts from records in RAGTruth (Niu et al., 2024; ParticleMedia/RAGTruth, "
        "MIT licence), as labelled by its annotators. training.auc is cross-validated by source.",
    ),
    "citation-weights": (
        WEIGHTS_FOLDER,
        BUNDLED_WEIGHTS,
        "citation_weights.json",
        "Fitted without labels, on the model's own responses to Natural Questions (Kwiatkowski et al., 2019; "
        "CC BY-SA 3.0). The method is AT2's (Cohen-Wang et al., 2025).",
    ),
}


def bundle(folder: Path) -> Path:
    name = kind_of(folder)
    if name not in KINDS:
        sys.exit(f"{folder} holds neither a detector nor citation weights.")
    kind, destination, numbers, credit = KINDS[name]
    manifest = read_manifest(folder, kind)
    if not is_the_default_model(manifest["model"]):
        sys.exit(f"{folder} is not for the default model.")
    manifest["data"]["source"] = manifest["settings"]["dataset"] = manifest["data"]["name"]
    destination.mkdir(exist_ok=True)
    shutil.copy(folder / numbers, destination)
    write_manifest(destination, kind, {"credit": credit} | manifest)
    return destination


if __name__ == "__main__":
    print(bundle(Path(sys.argv[1])))
