"""Mechanistic interpretability of retrieval-augmented generation."""

import importlib
from typing import TYPE_CHECKING, Any

from interp.version import __version__ as __version__

# Each public name is imported on first use, so that `interp --help` does not wait for torch or pandas.
_NAMES_BY_MODULE = {
    "api.capturing": ("capture",),
    "api.citing": ("check_citations", "cite", "fit_citation_weights"),
    "api.data": ("contexts", "datasets"),
    "api.fitting": ("detect", "fit_detector", "fit_steering", "train"),
    "api.scoring": ("is_correct", "plain_containment", "token_f1"),
    "api.running": ("account", "attribute", "dial", "evaluate", "patch", "probe"),
    "api.studies": ("run_study",),
    "citations.weights": ("CitationWeights",),
    "conditions.condition": ("Condition",),
    "conditions.context": ("Context", "Ineligible"),
    "data.records": ("Passage",),
    "detection.results": ("Detection",),
    "errors": ("AdapterWarning", "ChangedMeasureWarning", "DataWarning", "InterpError", "InterpWarning"),
    "generation.decoder": ("Decoder",),
    "generation.step": ("DecodingStep",),
    "measures.measure": ("Measure",),
    "methods.method": ("Method", "Stage"),
    "model.account": ("Account",),
    "model.activations": ("Capture",),
    "model.alignment": ("Alignment",),
    "model.families": ("Family",),
    "model.loaded": ("Model",),
    "model.loading": ("load_model",),
    "runs.adapter": ("Adapter",),
    "steering.stored": ("Steering",),
    "views.comparison": ("Comparison", "compare"),
    "views.exporting": ("export",),
    "views.figures.images": ("save_figure",),
    "views.run": ("Run", "open_run"),
    "views.study": ("Study", "open_study"),
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if TYPE_CHECKING:
    from interp.api.capturing import capture as capture
    from interp.api.citing import check_citations as check_citations
    from interp.api.citing import cite as cite
    from interp.api.citing import fit_citation_weights as fit_citation_weights
    from interp.api.data import contexts as contexts
    from interp.api.data import datasets as datasets
    from interp.api.fitting import detect as detect
    from interp.api.fitting import fit_detector as fit_detector
    from interp.api.fitting import fit_steering as fit_steering
    from interp.api.fitting import train as train
    from interp.api.running import account as account
    from interp.api.running import attribute as attribute
    from interp.api.running import dial as dial
    from interp.api.running import evaluate as evaluate
    from interp.api.running import patch as patch
    from interp.api.running import probe as probe
    from interp.api.scoring import is_correct as is_correct
    from interp.api.scoring import plain_containment as plain_containment
    from interp.api.scoring import token_f1 as token_f1
    from interp.api.studies import run_study as run_study
    from interp.citations.weights import CitationWeights as CitationWeights
    from interp.conditions.condition import Condition as Condition
    from interp.conditions.context import Context as Context
    from interp.conditions.context import Ineligible as Ineligible
    from interp.data.records import Passage as Passage
    from interp.detection.results import Detection as Detection
    from interp.errors import AdapterWarning as AdapterWarning
    from interp.errors import ChangedMeasureWarning as ChangedMeasureWarning
    from interp.errors import DataWarning as DataWarning
    from interp.errors import InterpError as InterpError
    from interp.errors import InterpWarning as InterpWarning
    from interp.generation.decoder import Decoder as Decoder
    from interp.generation.step import DecodingStep as DecodingStep
    from interp.measures.measure import Measure as Measure
    from interp.methods.method import Method as Method
    from interp.methods.method import Stage as Stage
    from interp.model.account import Account as Account
    from interp.model.activations import Capture as Capture
    from interp.model.alignment import Alignment as Alignment
    from interp.model.families import Family as Family
    from interp.model.loaded import Model as Model
    from interp.model.loading import load_model as load_model
    from interp.runs.adapter import Adapter as Adapter
    from interp.steering.stored import Steering as Steering
    from interp.views.comparison import Comparison as Comparison
    from interp.views.comparison import compare as compare
    from interp.views.exporting import export as export
    from interp.views.figures.images import save_figure as save_figure
    from interp.views.run import Run as Run
    from interp.views.run import open_run as open_run
    from interp.views.study import Study as Study
    from interp.views.study import open_study as open_study
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'interp' has no attribute {name!r}")
        return getattr(importlib.import_module(f"interp.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
