"""Citations: for each statement of a response, a score for each source, and its reliance on the passages at all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from interp.citations.attribution import AttributionTask, Attributor, CitingAnalysis
from interp.citations.evidence_analysis import Evidence
from interp.citations.removals import Removals
from interp.citations.schemas import CITATIONS
from interp.citations.scores import ABLATION, LEARNED_ATTENTION, RETRIEVAL_HEADS
from interp.core.errors import InterpError
from interp.core.options import no_effect
from interp.model.families import FAMILIES, Hybrid
from interp.runs.engine.analysis import Row, one_by_one
from interp.runs.engine.experiment import OnStart, RunPlace, run_experiment
from interp.runs.engine.plan import Plan
from interp.runs.engine.workspace import Inputs
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model


def cite(settings: RunSettings, out: Path | None, inputs: Inputs, on_start: OnStart | None = None) -> RunPlace:
    return run_experiment(settings, out, inputs, [Citing(settings)], on_start=on_start)


def check(settings: RunSettings, out: Path | None, inputs: Inputs, on_start: OnStart | None = None) -> RunPlace:
    return run_experiment(settings, out, inputs, [Removals(settings)], on_start=on_start)


class Citing(CitingAnalysis):
    title = "Citing"
    tables: tuple[str, ...] = (CITATIONS,)

    def __init__(self, settings: RunSettings) -> None:
        super().__init__(settings)
        self.cite_by: str = self.options.cite_by
        if self.weights and self.cite_by not in ("auto", LEARNED_ATTENTION):
            raise InterpError(
                f"--citation-weights are for learned attention. Leave out them, or --cite-by {self.cite_by}."
            )
        if self.options.is_given("ablations") and self.cite_by != ABLATION:
            raise no_effect("ablations", "it is for --cite-by ablation")

    def adapt_to(self, model: Mapping[str, Any]) -> None:
        super().adapt_to(model)
        if self.cite_by == "auto":
            is_hybrid = isinstance(FAMILIES.get(model.get("type", "")), Hybrid)  # it also reads without attention
            self.cite_by = ABLATION if is_hybrid else LEARNED_ATTENTION if self.weights else RETRIEVAL_HEADS
        if self.cite_by == LEARNED_ATTENTION and not self.weights:
            raise InterpError(
                f"Learned attention needs weights for {model['id']}. Fit them once with `interp cite fit --out DIR`, "
                "and give --citation-weights DIR. Or leave out --cite-by."
            )
        options: dict[str, Any] = {"cite_by": self.cite_by, "source_unit": self.options.source_unit}
        if self.cite_by == ABLATION:
            options["ablations"] = self.options.ablations
        if self.cite_by == LEARNED_ATTENTION:
            options["citation_weights"] = self.weights_stamp
        self.own_options = options

    def follow_up(self, plan: Plan, folder: RunFolder) -> Evidence:
        return Evidence(plan.settings, folder)

    def start(self, model: "Model") -> Callable[[Iterable[Any]], Iterator[Row]]:
        attributor = Attributor(model, self.settings, self.weights)

        def rows(task: AttributionTask) -> Iterator[Row]:
            yield Row(task.key, attributor.cite(task, self.cite_by).rows(task, attributor.closed_book(task)))

        return one_by_one(rows)
