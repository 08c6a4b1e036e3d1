"""Activation patching: the margin of the edited run, with one layer's output taken from the baseline's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from interp.core.errors import InterpError
from interp.data.conditions.context import Context, Ineligible
from interp.model.requests import Request
from interp.probes.map_design import BY_LAYER, COMPONENTS
from interp.probes.schemas import PATCHES
from interp.runs.engine.analysis import TOO_LONG, Job, PerPromptAnalysis, Prompts, Row, counterpart, one_by_one
from interp.runs.engine.plan import Plan

if TYPE_CHECKING:
    from interp.model.loaded import Model


class Patching(PerPromptAnalysis):
    title = "Patching"
    tables = (PATCHES,)
    selection: Mapping[str, Sequence[str]] = {"map": [BY_LAYER.name]}

    def applies(self, context: Context) -> bool:
        return bool(context.baseline)

    def require_suitable(self, plan: Plan) -> None:
        if {"substitute", "response"} & set(plan.settings.target):
            raise InterpError(
                "Patching measures the margin of the gold answer. Give --target gold, decision or after-rationale."
            )
        if not any(map(self.applies, plan.contexts)):
            raise InterpError("Patching needs a --condition with a baseline, such as counter-all.")

    def requests_for(self, prompts: Prompts, context: Context, request: Request) -> list[Request]:
        if len(request.targets) < 2:
            raise Ineligible(TOO_LONG if context.substitute else "it has no substitute")
        if not (baselines := prompts.baselines(context)):
            raise Ineligible("it has no baseline")
        return [request, counterpart(prompts, baselines[0], request, with_mentions=self.locates_spans)]

    def start(self, model: "Model") -> Callable[[Iterable[Job]], Iterator[Row]]:
        from interp.probes.patcher import Patcher

        patcher = Patcher(model)
        cells = BY_LAYER.cells(model.layer_count, model.head_count)
        is_present = list(map(patcher.has, cells))
        patches = [[cell] for cell in compress(cells, is_present)]

        def rows(job: Job) -> Iterator[Row]:
            edited, baseline = job.requests
            logprobs = patcher.patch(baseline.prompt, edited.prompt, list(edited.targets.values()), patches)
            by_cell = np.full((len(cells), len(edited.targets)), np.nan)
            by_cell[is_present] = logprobs.patched
            by_component = by_cell.reshape(model.layer_count, len(COMPONENTS), -1).transpose(1, 0, 2)
            patched = margin_of(by_component)
            margins = {
                "baseline_margin": float(margin_of(logprobs.source)),
                "margin": float(margin_of(logprobs.destination)),
            }
            gold = {"gold_logprob": float(logprobs.destination[0])}
            for component, by_layer in zip(COMPONENTS, by_component[..., 0].tolist(), strict=True):
                gold[f"{component}_gold_logprob"] = by_layer
            (key,) = job.keys
            yield Row(key, margins | gold | dict(zip(COMPONENTS, patched.tolist(), strict=True)))

        return one_by_one(rows)


def margin_of(logprobs: Float[np.ndarray, "... target"]) -> Float[np.ndarray, "..."]:
    """The last axis is the gold answer, then the substitute."""
    return logprobs[..., 0] - logprobs[..., 1]
