"""Mechanistic interpretability of retrieval-augmented generation."""

import importlib
from typing import TYPE_CHECKING, Any

from interp.moved import keep_old_import_paths

__version__ = "0.1.0"

keep_old_import_paths()

# Imported on first use, so that `interp --help` does not wait for torch or pandas.
_HOMES = {
    "Adapter": "interp.runs.adapter",
    "Comparison": "interp.results.comparison",
    "Detection": "interp.detection.results",
    "InterpError": "interp.errors",
    "Model": "interp.model.loaded",
    "Run": "interp.results.run",
    "Study": "interp.results.study",
    "open_study": "interp.results.study",
    "run_study": "interp.api.studies",
    "compare": "interp.results.comparison",
    "load_model": "interp.model.loading",
    "open_run": "interp.results.run",
}
__all__ = [
    "Adapter", "Comparison", "Detection", "InterpError", "Model", "Run", "Study", "attribute", "compare", "contexts",
    "datasets", "detect", "dial", "evaluate", "fit_detector", "load_model", "open_run", "open_study", "patch",
    "probe", "run_study", "train",
]  # fmt: skip

if TYPE_CHECKING:
    from interp.api.functions import (
        attribute,
        contexts,
        datasets,
        detect,
        dial,
        evaluate,
        fit_detector,
        patch,
        probe,
        train,
    )
    from interp.api.studies import run_study
    from interp.detection.results import Detection
    from interp.errors import InterpError
    from interp.model.loaded import Model
    from interp.model.loading import load_model
    from interp.results.comparison import Comparison, compare
    from interp.results.run import Run, open_run
    from interp.results.study import Study, open_study
    from interp.runs.adapter import Adapter


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'interp' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "interp.api.functions")), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
