"""Probes: one capture of each target, and every measure of it. The built-in measures share the table `probes`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from interp.core.errors import InterpError
from interp.data.conditions.context import Context, Ineligible, Skip
from interp.model.requests import Request, Scores
from interp.probes.heads import Heads
from interp.probes.job import ProbeJob
from interp.probes.leave_one_out import LeaveOneOut
from interp.probes.map_design import BY_LAYER, MapDesign
from interp.probes.measure import Measure
from interp.probes.patch_maps import PatchMap
from interp.probes.patching import Patching
from interp.probes.schemas import ATTRIBUTIONS, SCORES
from interp.probes.settings import HeadOptions, MapOptions
from interp.runs.engine.analysis import Analysis, Prompts, Row, RowKey
from interp.runs.engine.experiment import OnStart, RunPlace, run_experiment
from interp.runs.engine.workspace import Inputs
from interp.runs.folder import RunFolder
from interp.runs.schemas import PROBES
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model
    from interp.probes.capture import Capture


def own_measures(settings: RunSettings) -> list[Measure]:
    """The user's measures. The built-in ones are always computed."""
    measures = []
    for given in settings.measure:
        if not isinstance(given, Measure):
            raise InterpError(
                f"--measure takes a measure of your own, as file.py:name or module:name, and not {given!r}. "
                "PKS, log-probabilities and attention are always stored."
            )
        if given.name in (*PROBES.axes, *SCORES):
            raise InterpError(f"{given.name} is the name of a built-in measure. Give yours another.")
        measures.append(given)
    return measures


def analyses_for(settings: RunSettings, *, probes: bool) -> list[Analysis]:
    """The probes, which a measure of the user's implies, and the scores of each head if those are asked for."""
    analyses: list[Analysis] = [Probes(settings)] if probes or settings.measure else []
    return [*analyses, Heads(settings)] if settings.group(HeadOptions).heads else analyses


def probe(settings: RunSettings, out: Path | None, inputs: Inputs, on_start: OnStart | None = None) -> RunPlace:
    return run_experiment(settings, out, inputs, analyses_for(settings, probes=True), on_start=on_start)


def patch(settings: RunSettings, out: Path | None, inputs: Inputs, on_start: OnStart | None = None) -> RunPlace:
    is_by_layer = MapDesign.of(settings.group(MapOptions)) == BY_LAYER
    patching = Patching(settings) if is_by_layer else PatchMap(settings)
    analyses = [*analyses_for(settings, probes=True), patching]
    return run_experiment(settings, out, inputs, analyses, purpose=patching.tables[0], on_start=on_start)


def attribute(settings: RunSettings, out: Path | None, inputs: Inputs, on_start: OnStart | None = None) -> RunPlace:
    analyses = [*analyses_for(settings, probes=False), LeaveOneOut(settings)]
    return run_experiment(settings, out, inputs, analyses, purpose=ATTRIBUTIONS, on_start=on_start)


class Probes(Analysis):
    title = "Probing"
    computes_pks = True

    def __init__(self, settings: RunSettings, *, with_mentions: bool = False) -> None:
        super().__init__(settings)
        self._divergence = settings.divergence
        self._measures = own_measures(settings)
        self._own: dict[str, Measure] = {}  # by their tables
        self._with_mentions = with_mentions or bool(self._measures)  # a user's measure may read the account
        self.tables = (PROBES,)

    def take_up(self, folder: RunFolder, measure_tables: Mapping[str, str]) -> None:
        self._own = {measure_tables[measure.name]: measure for measure in self._measures}
        self.tables = (PROBES, *self._own)
        for table, measure in self._own.items():
            for axes in folder.read(table, ["axes"])["axes"][:1].to_pylist():  # they are not found a second time
                self._own[table] = replace(measure, axes=axes)

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[ProbeJob | Skip]:
        for _, of_example in groupby(contexts, key=lambda context: context.example_id):
            job, skips = self.job(prompts, list(of_example), missing)
            yield from skips
            yield job

    def job(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> tuple[ProbeJob, list[Skip]]:
        """Finished requests stay in the job, so that a resumed one builds on the same passes and rounds alike."""
        skips: list[Skip] = []
        shown: list[Context] = []
        requests: list[Request] = []
        owed: set[RowKey] = set()
        first_of: dict[str | None, int] = {}
        for context in sorted(contexts, key=lambda context: len(prompts.baselines(context))):
            for request in prompts.requests(context, with_mentions=self._with_mentions):
                if isinstance(request, Skip):
                    skips.append(request)
                    continue
                keys = {RowKey.of(table, context, prompts.method, t) for table in self.tables for t in request.wanted}
                keys = {key for key in keys if key in missing}
                wanted = tuple(target for target in request.wanted if any(key.target == target for key in keys))
                with_pks = tuple(key.target for key in keys if key.table == PROBES)
                # Never on a third condition, or a row would round by which others were asked for.
                builds_on = tuple(first_of[name] for name in (context.baseline, context.condition) if name in first_of)
                first_of.setdefault(context.condition, len(requests))
                shown.append(context)
                requests.append(replace(request, wanted=wanted, builds_on=builds_on, with_pks=with_pks))
                owed |= keys
        return ProbeJob(prompts.method, shown, requests, frozenset(owed)), skips

    def start(self, model: "Model") -> Callable[[Iterable[ProbeJob]], Iterator[Row]]:
        from interp.model.hardware import memory_guard
        from interp.probes.capturing import Capturer
        from interp.probes.evaluation import Evaluator

        capturer = Capturer(model, self.batch_size, self._divergence)
        own = {table: Evaluator(measure) for table, measure in self._own.items()}

        def rows(jobs: Iterable[ProbeJob]) -> Iterator[Row]:
            with memory_guard("computing a measure"):
                for job, subject, capture, scores in capturer.each(jobs):
                    key = RowKey.of(PROBES, subject.context, job.method, subject.target)
                    if key in job.missing:
                        yield Row(key, _columns(capture, scores) | {"lead_in_source": subject.request.lead_in_source})
                    captures = {"target": capture}
                    for table, evaluate in own.items():
                        if (own_key := key._replace(table=table)) not in job.missing:
                            continue
                        positions = evaluate.measure.positions
                        if positions not in captures:
                            captures[positions] = capturer.everywhere_on_demand(subject)
                        try:
                            found = evaluate(captures[positions])
                        except Ineligible as reason:
                            yield Row(own_key, reason=f"measure {evaluate.measure.name}: {reason}")
                        else:
                            yield Row(own_key, {"axes": evaluate.axes, "shape": found.shape, "values": found.ravel()})

        return rows


def _columns(capture: "Capture", scores: Mapping[str, Scores]) -> dict[str, Any]:
    """A row of `probes`. `scores` has each target of the prompt, since the margin takes both answers."""
    totals = [one.total_logprob for one in scores.values()]
    own = scores[capture.target]
    passages = len(capture.passage_spans)
    assert own.pks is not None
    return {
        "logprobs": own.logprobs.tolist(),
        "pks": own.pks.tolist(),
        "attention": own.span_attention[:, :passages].tolist(),
        "section_attention": own.span_attention[:, passages:].tolist(),
        "attention_entropy": own.attention_entropy.tolist(),
        "prompt_ids": capture.prompt_ids,
        "target_ids": capture.target_ids,
        "target_tokens": capture.target_tokens,
        "margin": totals[0] - totals[1] if len(totals) == 2 else None,
        "passage_spans": capture.passage_spans,
        "sections": list(capture.section_spans),
        "section_spans": list(capture.section_spans.values()),
    }
