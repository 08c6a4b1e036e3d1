"""The doctor's checks, in their order. Nothing is stored."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from interp.app.doctor import machine, rates
from interp.app.doctor.exactness import Exactness
from interp.app.doctor.findings import Finding
from interp.core.errors import InterpError
from interp.model.checkpoint import load_metadata
from interp.model.families import given_family, why_not_probed
from interp.model.hardware import memory_guard
from interp.model.metadata import ModelMetadata
from interp.model.names import model_id
from interp.probes.compute import Probes
from interp.probes.job import ProbeJob
from interp.runs.engine.analysis import TOO_LONG, RowKey
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.responses import Responses
from interp.runs.engine.targets import TargetPrompts
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.schemas import PROBES
from interp.runs.settings import RunSettings

_MOST_QUESTIONS = 100  # the job is estimated from these
_TOKENS_AROUND_THE_PASSAGES = 100


def check_up(settings: RunSettings) -> Iterator[Finding]:
    """Each finding as soon as it is known. The job is that of `interp pks` with the same settings."""
    yield machine.software()
    yield from machine.describe_devices(settings)
    metadata = load_metadata(model_id(settings.model), None, settings.revision, given_family(settings.family))
    limit = min(settings.limit or _MOST_QUESTIONS, _MOST_QUESTIONS)
    plan = make_plan(settings.dataset, settings.replaced(limit=limit), with_baselines=True)
    plan.require_work(pairs=False)
    require_effect(plan, Work(answers=True, targets=settings.target, pks=True))
    memory = machine.check_memory(metadata, settings, _longest_prompt(plan, metadata))
    yield memory
    if not memory.passed:
        return
    in_the_file = plan.dataset.describe()["questions"]
    questions = min(settings.limit or in_the_file, in_the_file) if len(plan.sample) == limit else len(plan.sample)
    with tempfile.TemporaryDirectory() as scratch, RunFolder(Path(scratch)).writing() as writer:
        workspace = Workspace(plan, writer, Inputs())
        with workspace.working(needs_weights=False), memory_guard("checking the model"):
            yield from _check_model(workspace, round(len(plan.contexts) * questions / len(plan.sample)))


def _check_model(workspace: Workspace, total: int) -> Iterator[Finding]:
    plan = workspace.plan
    workers = workspace.workers
    model = workers.local_model
    assert model is not None
    prompts = TargetPrompts(workspace, Responses(workspace), plan.stages[0])
    probes = Probes(plan.settings)
    wanted = {RowKey.of(PROBES, context, prompts.method, "gold") for context in plan.contexts}

    def jobs() -> Iterator[ProbeJob]:
        return (
            job for job in probes.jobs(prompts, plan.contexts, wanted) if isinstance(job, ProbeJob) and job.requests
        )

    # The first question's conditions build on each other. Another question's prompt has another length.
    first_jobs = list(islice(jobs(), 2))
    if not first_jobs:
        raise InterpError(f"Every prompt is {TOO_LONG}, or has no answer to read. Lower --top-k, or use other data.")
    requests = [*first_jobs[0].requests[:2], *(job.requests[0] for job in first_jobs[1:])]
    yield rates.generation(model, [request.prompt for request in requests], plan.settings.batch_size)
    if reason := why_not_probed(model.config, model.given_family):
        yield Finding("Probes", reason)
        return
    exactness = Exactness(model, requests)
    yield exactness.against_the_oracle()
    yield exactness.batch_against_single()
    yield rates.probing_rate(workers.run(probes, rates.until_time_is_up(jobs())), total)


def _longest_prompt(plan: Plan, metadata: ModelMetadata) -> int:
    texts = [" ".join(f"{passage.title} {passage.text}" for passage in context.passages) for context in plan.contexts]
    longest = metadata.tokenizer(max(texts, key=len), verbose=False)["input_ids"]
    return min(len(longest) + _TOKENS_AROUND_THE_PASSAGES, metadata.context_window)
