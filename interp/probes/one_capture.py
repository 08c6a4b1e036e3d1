"""One capture, of the prompt that a run would probe."""

import numbers
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from interp.core.errors import InterpError
from interp.data.conditions.built_in import resolved
from interp.data.conditions.context import Ineligible
from interp.model.forward.hook_points import hook_point
from interp.model.sites import Site
from interp.probes.capturing import Capturer, Subject
from interp.probes.compute import Probes
from interp.runs.engine.analysis import RowKey
from interp.runs.engine.compatibility import require_compatible
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.responses import Responses
from interp.runs.engine.spans import require_spans
from interp.runs.engine.targets import TargetPrompts
from interp.runs.engine.workers.local import LocalWorker
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.schemas import PROBES
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.probes.capture import Capture

_BARE = {"question", "answers", "substitute", "response"}
_LAYERS = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


def capture_one(
    settings: RunSettings,
    path: Path,
    inputs: Inputs,
    *,
    every_position: bool,
    layers: Any,
    attention: bool,
    account: bool = False,
    sites: Sequence[Site] = (),
) -> "Capture":
    """`path` is a run folder. What earlier stages write is read from there, or else generated and stored there."""
    plan = _plan(settings, inputs)
    (example,) = plan.sample
    (stage,) = plan.stages
    (target,) = settings.target
    condition = resolved(settings.condition[0]).name
    for skip in plan.ineligible:
        if skip.condition == condition:
            raise InterpError(f"Example {example.id} is not eligible for {condition}: {skip.reason}. Take another.")
    context = plan.by_key[example.id, condition]
    require_spans([site.at for site in sites if isinstance(site.at, str)], plan, [context])
    require_effect(plan, Work(targets=settings.target, pks=True), RunFolder(path).manifest())
    with RunFolder(path).writing() as writer:
        workspace = Workspace(plan, writer, inputs)
        with workspace.working(needs_weights=True):
            worker = workspace.workers
            assert isinstance(worker, LocalWorker)
            chosen = _chosen_layers(layers, worker.answering_model.layer_count)
            for site in sites:
                hook_point(worker.answering_model.network, worker.answering_model.family, site)
            prompts = TargetPrompts(workspace, Responses(workspace), stage)
            contexts = prompts.prepare({(example.id, condition)})
            job, skips = Probes(settings, with_mentions=True).job(
                prompts, contexts, {RowKey.of(PROBES, context, stage.method, target)}
            )
            for skip in skips:
                if skip.condition == condition:
                    detail = f" ({skip.detail})" if skip.detail else ""
                    raise InterpError(
                        f"The target {target} of example {example.id} cannot be read: {skip.reason}{detail}."
                    )
            subject = Subject(context, stage.method, next(one for one in job.requests if one.wanted), target)
            capturer = Capturer(worker.answering_model)
            if every_position:
                capture = capturer.everywhere(subject, chosen, attention, sites)
            elif sites:
                capture = capturer.with_sites(subject, sites, chosen, attention)
            else:
                capture = capturer.at_target(subject, job.requests, chosen, attention)
            return _with_account(capture, capturer, subject) if account else capture


def _with_account(capture: "Capture", capturer: Capturer, subject: Subject) -> "Capture":
    """It is made now, while the run's interventions hold."""
    try:
        account = capturer.account(subject)
    except Ineligible as reason:
        raise InterpError(f"Example {subject.context.example_id} has no account: {reason}.") from None
    return replace(capture, _read_account=lambda: account)


def _plan(settings: RunSettings, inputs: Inputs) -> Plan:
    for name in ("example", "method", "condition", "target"):
        if len(getattr(settings, name)) > 1:
            raise InterpError(f"A capture is of one {name}. Call capture once for each.")
    require_compatible(settings, responses=False)
    source = inputs.source_for(settings)
    # A question without passages has no baseline, and can still be captured closed-book.
    is_bare = isinstance(source, list) and all(isinstance(row, dict) and row.keys() <= _BARE for row in source)
    return make_plan(source, settings.replaced(limit=1), with_baselines=not is_bare)


def _chosen_layers(given: Any, count: int) -> list[int]:
    """In the order given. A negative number counts from the end, as an index does."""
    if given is None:
        return list(range(count))
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    layers: list[int] = []
    for item in items:
        for part in item.split(",") if isinstance(item, str) else [item]:
            if isinstance(part, numbers.Integral) and not isinstance(part, bool):
                layers.append(int(part))
            elif isinstance(part, str) and (found := _LAYERS.fullmatch(part.strip())):
                layers += range(int(found[1]), int(found[2] or found[1]) + 1) or [count]
            else:
                raise InterpError(f"layers takes numbers from 0, such as 20, [4, 8] or '24-29'; not {given!r}.")
    if not layers or not all(-count <= layer < count for layer in layers):
        raise InterpError(f"layers={given!r} does not name layers of this model, which are 0 to {count - 1}.")
    layers = [layer % count for layer in layers]
    if len(set(layers)) < len(layers):
        raise InterpError(f"layers={given!r} names a layer twice. Name each once.")
    return layers
