"""Import paths of earlier releases, such as `interp.report.run`. Each forwards to where its names live now."""

import importlib
import pkgutil
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_STUDY_VIEWS = ("estimates", "exhibit", "general", "instruct", "noise", "published", "robustness")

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
    "experiment.analyses": ("measures.analysis", "engine.loop"),
    "experiment.api": ("api.running", "api.fitting", "api.data"),
    "experiment.banks": ("engine.banks",),
    "experiment.contexts": ("engine.contexts",),
    "experiment.defaults": ("engine.defaults",),
    "experiment.detecting": ("engine.detecting", "engine.workspace"),
    "experiment.dial": ("studies.dial",),
    "experiment.lessons": ("engine.training_examples",),
    "experiment.manifest": ("engine.manifest", "runs.identity"),
    "experiment.overlap": ("engine.overlap",),
    "experiment.plan": ("engine.plan",),
    "experiment.probing": ("measures.probes",),
    "experiment.reflecting": ("engine.self_rag",),
    "experiment.requests": ("engine.targets",),
    "experiment.responding": ("engine.responses",),
    "experiment.runner": ("running",),
    "experiment.seeds": ("engine.seed_questions",),
    "experiment.signals": ("measures.signals",),
    "experiment.training": ("engine.training",),
    "experiment.workspace": ("engine.workspace", "engine.completing", "measures.analysis"),
    "methods.stages": ("methods.built_in", "methods.bound"),
    "model.borrowing": ("model.network",),
    "model.capture": ("model.fast_pass",),
    "model.card": ("model.metadata",),
    "report": (),
    "report.answer_sheets": ("views.tables.answers",),
    "report.answer_tables": ("results.answers", "results.judging"),
    "report.causal_figures": ("views.figures.causes",),
    "report.causal_sheets": ("views.tables.causes",),
    "report.causal_tables": ("results.patching", "results.leave_one_out", "results.control"),
    "report.comparison": ("views.comparison", "results.comparison"),
    "report.comparison_sheets": ("views.tables.comparisons",),
    "report.contrasts": ("results.contrasts",),
    "report.exhibits": ("views.studies.choice",),
    **{f"report.exhibits.{name}": (f"views.studies.{name}",) for name in _STUDY_VIEWS},
    "report.exhibits.panels": ("views.studies.facets", "views.figures.marks"),
    "report.exhibits.writing": ("views.study_files", "views.figures.images"),
    "report.exhibits.typesetting": ("views.tables.typesetting",),
    "report.explorer": ("views.page.explorer",),
    "report.figures": ("views.figures.scores",),
    "report.findings": ("views.findings",),
    "report.formatting": ("views.formatting",),
    "report.head_tables": ("results.heads",),
    "report.overview": ("results.overview",),
    "report.page": ("views.page.rendering",),
    "report.pairs": ("results.pairs", "metrics.paired"),
    "report.probe_tables": ("results.probes", "results.attention"),
    "report.run": ("views.run",),
    "report.sheets": ("views.tables.probes", "views.tables.text_table"),
    "report.study": ("views.study", "results.study"),
    "report.style": ("views.figures.style", "views.figures.marks"),
    "studies.api": ("api.studies",),
    "training.team": ("training.processes",),
    "workers": ("engine.workers",),
    "workers.actors": ("engine.workers.actors",),
    "workers.cluster": ("engine.workers.cluster",),
    "workers.here": ("engine.workers.local",),
}

RENAMED = {
    "ModelCard": "ModelMetadata",
    "Requests": "TargetPrompts",
    "Seeds": "SeedQuestions",
    "Sheet": "TextTable",
    "Stage": "BoundStage",
    "Team": "ProcessGroup",
    "all_sheets": "all_tables",
    "lessons": "training_examples",
    "panels_figure": "estimates_figure",
    "plan_lessons": "plan_training",
    "print_sheet": "print_text_table",
    "sheet": "text_table",
    "styled": "titled",
}


# Names that have left a module which is still there, each with its module and its name now.
_MOVED_NAMES = {
    "text.Matcher": "matching:Matcher",
    "metrics.answers.is_correct": "metrics.answers:gives",
    "metrics.answers.names": "metrics.answers:gives",
    "metrics.answers.conclusion": "metrics.rules:LATEST.conclusion",
    "metrics.answers.whole_sentences": "metrics.sentences:whole_sentences",
    "metrics.statistics.adr": "metrics.outcomes:adr",
    "metrics.statistics.paired_adr": "metrics.outcomes:paired_adr",
}


def keep_old_names(module: str) -> None:
    """Let a module still give the names that have left it."""

    def moved_name(name: str) -> Any:
        if home := _MOVED_NAMES.get(f"{module.removeprefix('interp.')}.{name}"):
            return pkgutil.resolve_name(f"interp.{home}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    vars(sys.modules[module])["__getattr__"] = moved_name


class _MovedModule(ModuleType):
    """It holds the names of its new homes. Setting one sets it there too, so that a patch still has its effect."""

    def fill(self) -> None:
        places: dict[str, tuple[ModuleType, str]] = {}
        for path in HOMES[self.__name__.removeprefix("interp.")]:
            home = importlib.import_module(f"interp.{path}")
            for name in vars(home):
                for spelling in () if name.startswith("__") else (name, *_old_spellings(name)):
                    places.setdefault(spelling, (home, name))
        vars(self).update({spelling: getattr(*place) for spelling, place in places.items()}, _places=places)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        place = vars(self).get("_places", {}).get(name)
        if place and not isinstance(value, _MovedModule):  # the import system sets each submodule on its package
            home, new_name = place
            setattr(home, new_name, value)


def _old_spellings(name: str) -> list[str]:
    renamed = [old for old, new in RENAMED.items() if new == name]
    return [*renamed, name.removesuffix("_table") + "_sheet"] if name.endswith("_table") else renamed


class _MovedModuleFinder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = fullname.partition(".")
        if package != "interp" or old not in HOMES:
            return None
        return ModuleSpec(fullname, self, is_package=any(other.startswith(f"{old}.") for other in HOMES))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        assert isinstance(module, _MovedModule)
        module.fill()


def keep_old_import_paths() -> None:
    """Let Python find the old paths. The finder is asked last, and answers for no other module."""
    if not any(isinstance(finder, _MovedModuleFinder) for finder in sys.meta_path):
        sys.meta_path.append(_MovedModuleFinder())
