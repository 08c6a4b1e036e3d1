"""The means that `replace="mean"` stands for. A job computes them before it begins, on the model as it is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from interp.core import progress
from interp.core.errors import InterpError
from interp.core.files import digest
from interp.data.conditions.context import Ineligible
from interp.data.conditions.names import CLEAN
from interp.data.prompts.tokens import Prompt
from interp.data.settings import FileOptions
from interp.model.intervention import Intervention, Mean
from interp.model.interventions import Interventions
from interp.model.requests import Request
from interp.model.settings import InterventionOptions, SteeringOptions
from interp.runs.engine.plan import make_plan
from interp.runs.engine.responses import Responses
from interp.runs.engine.targets import TargetPrompts
from interp.runs.engine.workers.local import LocalWorker
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model

MOST_PROMPTS = 100
_NOT_FOR_A_MEAN = (
    *(*InterventionOptions.options(), *SteeringOptions.options(), "intervene"),
    *("example", "relation", "exclude", "per_cell", "measure", "workers", "ray_address"),
)

Read = tuple[Prompt, Sequence[int]]  # a prompt and its target


def with_means(settings: RunSettings, inputs: Inputs, *, reads_targets: bool) -> RunSettings:
    """The settings with each mean computed.

    Args:
        settings: The job's. Its prompts are those of the mean, but clean, and whichever examples the job itself takes.
        inputs: The job's data and model.
        reads_targets: Whether the job reads a target after its cue. If not, a prompt ends where a response begins.
    """
    interventions = list(settings.interventions.at_sites)
    waiting = [one for one in interventions if isinstance(one.value, Mean)]
    datasets = {id(one.value.dataset): one.value.dataset for one in waiting if isinstance(one.value, Mean)}
    for dataset in datasets.values():
        own = [one for one in waiting if isinstance(one.value, Mean) and one.value.dataset is dataset]
        computed = _computed(own, settings, inputs, dataset, reads_targets)
        interventions = [computed.get(one, one) for one in interventions]
    return settings.replaced(intervene=tuple(interventions))


def _computed(
    waiting: Sequence[Intervention], settings: RunSettings, inputs: Inputs, dataset: object, reads_targets: bool
) -> dict[Intervention, Intervention]:
    unset = [*_NOT_FOR_A_MEAN, *(FileOptions.options() if dataset is not None else ())]
    plain = settings.replaced(
        **{name: RunSettings.options()[name].default for name in unset},
        condition=(CLEAN,),
        method=settings.method[:1],
        target=settings.target[:1],
        limit=MOST_PROMPTS,
        allow_trained_questions=True,
    )
    source = inputs.source_for(settings) if dataset is None else dataset
    plan = make_plan(source, plain, with_baselines=False, as_log=None)
    with TemporaryDirectory(prefix="interp-") as folder, RunFolder(Path(folder)).writing() as writer:
        workspace = Workspace(plan, writer, inputs)
        with workspace.working(needs_weights=True):
            worker = workspace.workers
            assert isinstance(worker, LocalWorker)
            with worker.local_model.backend.intervening(Interventions()):
                reads = list(_reads(workspace, reads_targets))
                return _with_their_means(waiting, worker.answering_model, reads)


def _reads(workspace: Workspace, reads_targets: bool) -> Iterator[Read]:
    plan = workspace.plan
    responses = Responses(workspace)
    prompts = TargetPrompts(workspace, responses, plan.stages[0], () if reads_targets else ("gold",))
    for context in prompts.prepare({(context.example_id, context.condition) for context in plan.contexts}):
        if reads_targets:
            requests = (one for one in prompts.requests(context, with_mentions=True) if isinstance(one, Request))
            yield from ((request.prompt, request.targets[request.wanted[0]]) for request in requests)
        elif text := prompts.text(context):
            prompt = workspace.encoder.encode(text.mentioning(plan.mentioned(context)), locate_all=True)
            if len(prompt.ids) <= prompts.context_window:
                yield prompt, ()


def _with_their_means(
    waiting: Sequence[Intervention], model: "Model", reads: Sequence[Read]
) -> dict[Intervention, Intervention]:
    if len(reads) < 2:
        raise InterpError('replace="mean" needs several prompts. Give intervene a dataset= to take the mean over.')
    prompts_digest = digest([[prompt.ids, target] for prompt, target in reads])
    described = model.describe()
    key = digest([prompts_digest, described["fingerprint"], described.get("hook_fingerprints")])
    found = {one: one.value.found for one in waiting if isinstance(one.value, Mean)}
    missing = [one for one in waiting if key not in found[one]]
    for one, mean in zip(missing, _means(missing, model, reads) if missing else (), strict=True):
        found[one][key] = mean
    return {one: one.with_mean(found[one][key], prompts_digest) for one in waiting}


def _means(interventions: Sequence[Intervention], model: "Model", reads: Sequence[Read]) -> list[np.ndarray]:
    """Over every position of each site in all the prompts. A prompt that lacks the site's span adds nothing."""
    from interp.model.forward.items import Item
    from interp.model.forward.runner import Runner
    from interp.model.site_reader import SiteReader

    sites = [one.site for one in interventions]
    sums = dict.fromkeys(sites, np.zeros(1))
    counts = dict.fromkeys(sites, 0)
    with progress.task("Taking the mean", len(reads)) as advance:
        for prompt, target in reads:
            readers = []
            for site in sums:
                with suppress(Ineligible):
                    readers.append(SiteReader(model, [site], prompt, len(target)))
            hooks = [hook for reader in readers for hook in reader.hooks]
            Runner(model.backend).forward([Item(prompt, target, whole=True)], hooks)
            for site, values in (item for reader in readers for item in reader.values.items()):
                sums[site] = sums[site] + values.cpu().double().sum(0).numpy()
                counts[site] += len(values)
            advance(1)
    for site in sites:
        if not counts[site]:
            raise InterpError(f"No prompt of the data set has a position of {site!r}, so it has no mean there.")
    return [sums[site] / counts[site] for site in sites]
