"""Activation patching: the margin of the edited run, with one layer's output taken from the baseline's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from interp.core.errors import InterpError
from interp.data.conditions.context import Context, Ineligible
from interp.model.requests import Request
from interp.probes.patched import COMPONENTS
from interp.probes.schemas import PATCHES
from interp.runs.engine.analysis import TOO_LONG, Job, PerPromptAnalysis, Prompts, Row, counterpart, one_by_one
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model


class Patching(PerPromptAnalysis):
    title = "Patching"
    tables = (PATCHES,)

    def applies(self, context: Context) -> bool:
        return bool(context.baseline)

    def require_suitable(self, settings: RunSettings, contexts: Sequence[Context]) -> None:
        if {"substitute", "response"} & set(settings.target):
            raise InterpError(
                "Patching measures the margin of the gold answer. Give --target gold, decision or after-rationale."
            )
        if not any(map(self.applies, contexts)):
            raise InterpError("Patching needs a --condition with a baseline, such as counter-all.")

    def requests_for(self, prompts: Prompts, context: Context, request: Request) -> list[Request]:
        if len(request.targets) < 2:
            raise Ineligible(TOO_LONG if context.substitute else "it has no substitute")
        if not (baselines := prompts.baselines(context)):
            raise Ineligible("it has no baseline")
        return [request, counterpart(prompts, baselines[0], request)]

    def start(self, model: "Model") -> Callable[[Iterable[Job]], Iterator[Row]]:
        from interp.probes.patcher import Patcher

        patcher = Patcher(model)

        def rows(job: Job) -> Iterator[Row]:
            edited, baseline = job.requests
            logprobs = patcher.each_site(baseline.prompt, edited.prompt, list(edited.targets.values()))
            # The last axis is the gold answer, then the substitute.
            patched = logprobs.patched[..., 0] - logprobs.patched[..., 1]
            margins = {
                "baseline_margin": float(logprobs.source[0] - logprobs.source[1]),
                "margin": float(logprobs.edited[0] - logprobs.edited[1]),
            }
            gold = {"gold_logprob": float(logprobs.edited[0])}
            for component, by_layer in zip(COMPONENTS, logprobs.patched[..., 0].tolist(), strict=True):
                gold[f"{component}_gold_logprob"] = by_layer
            (key,) = job.keys
            yield Row(key, margins | gold | dict(zip(COMPONENTS, patched.tolist(), strict=True)))

        return one_by_one(rows)
