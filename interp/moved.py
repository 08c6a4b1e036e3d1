"""Import paths of earlier releases, such as `interp.report.run`. Each forwards to where its names live now."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_STUDY_VIEWS = ("estimates", "exhibit", "general", "instruct", "noise", "published", "robustness", "writing")

# Each old module, with the modules that hold its names. The first that has a name gives it.
HOMES: dict[str, tuple[str, ...]] = {
    "cli.detection": ("views.terminal.detection",),
    "cli.explanation": ("views.terminal.explanation",),
    "cli.layer_chart": ("views.terminal.layer_chart",),
    "cli.passages": ("views.terminal.passages",),
    "cli.results": ("views.terminal.results",),
    "cli.terminal": ("views.terminal.printing",),
    "cli.training": ("views.terminal.training",),
    "experiment": (),
    "experiment.analyses": ("engine.analyses",),
    "experiment.api": ("api.functions",),
    "experiment.banks": ("engine.banks",),
    "experiment.contexts": ("engine.contexts",),
    "experiment.defaults": ("engine.defaults",),
    "experiment.detecting": ("engine.detecting",),
    "experiment.dial": ("studies.dial",),
    "experiment.lessons": ("engine.training_examples",),
    "experiment.manifest": ("engine.manifest",),
    "experiment.overlap": ("engine.overlap",),
    "experiment.plan": ("engine.plan",),
    "experiment.probing": ("engine.probing",),
    "experiment.reflecting": ("engine.self_rag",),
    "experiment.requests": ("engine.targets",),
    "experiment.responding": ("engine.responses",),
    "experiment.runner": ("engine.runner",),
    "experiment.seeds": ("engine.seed_questions",),
    "experiment.signals": ("engine.signals",),
    "experiment.training": ("engine.training",),
    "experiment.workspace": ("engine.workspace",),
    "model.borrowing": ("model.network",),
    "model.card": ("model.metadata",),
    "report": (),
    "report.answer_sheets": ("views.tables.answers",),
    "report.answer_tables": ("results.answers",),
    "report.causal_figures": ("views.figures.causes",),
    "report.causal_sheets": ("views.tables.causes",),
    "report.causal_tables": ("results.causes",),
    "report.comparison": ("results.comparison",),
    "report.comparison_sheets": ("views.tables.comparisons",),
    "report.contrasts": ("results.contrasts",),
    "report.exhibits": ("views.studies",),
    **{f"report.exhibits.{name}": (f"views.studies.{name}",) for name in _STUDY_VIEWS},
    "report.exhibits.panels": ("views.figures.chart",),
    "report.exhibits.typesetting": ("views.tables.typesetting",),
    "report.explorer": ("views.page.explorer",),
    "report.figures": ("views.figures.scores",),
    "report.findings": ("views.findings",),
    "report.formatting": ("views.formatting",),
    "report.head_tables": ("results.heads",),
    "report.overview": ("results.overview",),
    "report.page": ("views.page.rendering",),
    "report.pairs": ("results.pairs",),
    "report.probe_tables": ("results.probes",),
    "report.run": ("results.run",),
    "report.sheets": ("views.tables.probes",),
    "report.study": ("results.study",),
    "report.style": ("views.figures.style",),
    "studies.api": ("api.studies",),
    "training.team": ("training.processes",),
    "workers": ("engine.workers",),
    "workers.actors": ("engine.workers.actors",),
    "workers.cluster": ("engine.workers.cluster",),
    "workers.here": ("engine.workers.local",),
}

RENAMED = {
    "ModelCard": "ModelMetadata",
    "Seeds": "SeedQuestions",
    "Sheet": "TextTable",
    "Team": "ProcessGroup",
    "all_sheets": "all_tables",
    "plan_lessons": "plan_training",
    "print_sheet": "print_text_table",
}


class _MovedModule(ModuleType):
    """Reads and writes go through to the name's new home, so that patching an old path still has its effect."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [own for home in self._homes() for own in vars(home) if not own.startswith("_")]
        if found := self._find(name):
            return getattr(*found)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # The import system sets each submodule on its package.
        if not isinstance(value, _MovedModule) and (found := self._find(name)):
            setattr(*found, value)
        else:
            super().__setattr__(name, value)

    def _homes(self) -> list[ModuleType]:
        homes = HOMES[self.__name__.removeprefix("interp.")]
        return [importlib.import_module(f"interp.{home}") for home in homes]

    def _find(self, name: str) -> tuple[ModuleType, str] | None:
        if name.startswith("__"):
            return None
        for home in self._homes():
            for spelling in (RENAMED.get(name, name), name):
                if spelling in vars(home):
                    return home, spelling
        return None


class _MovedModuleFinder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = fullname.partition(".")
        if package != "interp" or old not in HOMES:
            return None
        return ModuleSpec(fullname, self, is_package=any(other.startswith(f"{old}.") for other in HOMES))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Import the new homes now, so that a missing package fails at the import, as it did."""
        assert isinstance(module, _MovedModule)
        module._homes()


def keep_old_import_paths() -> None:
    """Let Python find the old paths. The finder is asked last, and answers for no other module."""
    if not any(isinstance(finder, _MovedModuleFinder) for finder in sys.meta_path):
        sys.meta_path.append(_MovedModuleFinder())
