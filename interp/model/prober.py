"""Probing prompts: whatever one example's have in common is computed once, and on a GPU many share a pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

from torch import Tensor

from interp.core.errors import InterpError
from interp.data.prompts.tokens import Prompt
from interp.model.forward.batching import Batcher, Cost, bytes_per_token, is_on_a_cpu
from interp.model.forward.items import Item, Output
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.prefix_cache import PrefixCache, shared_ids
from interp.model.forward.runner import Runner
from interp.model.hardware import memory_guard
from interp.model.lens import Lens
from interp.model.loaded import Model, not_finite, require_faithful_lens
from interp.model.recording import Recorded, Recorder
from interp.model.requests import Request, Scores
from interp.model.scoring import scores_of

Label = TypeVar("Label")

TOO_LATE = "A run's capture has its attention only during the measure's call. Read it there."
_FLOAT32_BYTES = 4


class Probed:
    """The outcome of one request: for each of its targets, what was `recorded` on the device, and its `scores`."""

    def __init__(
        self, request: Request, recorded: list[Recorded], scores: list[Scores], again: Callable[[], list[Recorded]]
    ) -> None:
        self.recorded = dict(zip(request.targets, recorded, strict=True))
        self.scores = dict(zip(request.targets, scores, strict=True))
        self._again: Callable[[], list[Recorded]] | None = again

    def attention(self, target: str) -> Tensor:
        """A target's attention matrices. If the pass did not keep them, it is made again."""
        attention = self.recorded[target].attention
        if attention is None and self._again:
            attention = self._again()[list(self.recorded).index(target)].attention
        if attention is None:
            raise InterpError(TOO_LATE)
        return attention

    def close(self) -> None:
        """Later, the model may have other hooks or interventions, and the same pass would give other values."""
        self._again = None


@dataclass(frozen=True)
class _Planned:
    """A prompt that the model has to read, with the targets to record after it."""

    prompt: Prompt
    targets: Sequence[Sequence[int]]
    prefix: KeyValues
    keep: KeyValues
    label: Any  # of its job
    serves: dict[int, Request]  # by their index in the job; none, if it is read only for others to build on

    def wants_pks(self) -> list[bool]:
        """For each target, whether any of the requests does."""
        by_request = [[name in request.with_pks for name in request.targets] for request in self.serves.values()]
        return [any(own[index] for own in by_request) for index in range(len(self.targets))]


@dataclass(frozen=True)
class _Started:
    """One target in a pass that a GPU may still be working on."""

    target: Sequence[int]
    recorder: Recorder
    output: Output


@dataclass(frozen=True)
class _Finished:
    """What has come of each of one prompt's targets."""

    recorded: list[Recorded]
    scores: list[Scores]


class Prober:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(
        self, model: Model, attention_layers: Sequence[int] = (), batch_size: int | None = None, divergence: str = "jsd"
    ) -> None:
        """The attention matrices of `attention_layers` are kept. Once any have been asked for, all are."""
        self._model = model
        self._attention_layers = attention_layers
        self._runner = Runner(model.backend)
        self._prefixes = PrefixCache(self._runner)
        self.lens = Lens(model.network, model.family)
        self._divergence = divergence
        self._is_on_a_cpu = is_on_a_cpu(model.network)
        # One prompt keeps a CPU busy. Alone in its pass, it has the same bits whatever else the run holds.
        self._batcher = Batcher(model.network, 1 if self._is_on_a_cpu else batch_size)
        self._bytes_per_token = bytes_per_token(model.config, model.network.dtype.itemsize)

    def run(self, job: Sequence[Request]) -> Iterator[tuple[int, Probed]]:
        """The index and the outcome of each request that wants any target. No value depends on which are wanted."""
        for _, index, probed in self.each([(None, job)]):
            yield index, probed

    def each(self, jobs: Iterable[tuple[Label, Sequence[Request]]]) -> Iterator[tuple[Label, int, Probed]]:
        """`run` for each job in turn, with its label. Jobs are taken only as a batch needs them."""
        plans = (planned for label, job in jobs for planned in self._plan(label, job))
        for planned, finished in self._batcher.overlapped(plans, self._guarded_capture, self._finish, self._cost):
            yield from self._outcomes(planned, finished)

    def _outcomes(self, planned: _Planned, finished: _Finished) -> Iterator[tuple[Any, int, Probed]]:
        if not all(scores.is_finite for scores in finished.scores):
            raise not_finite(self._model)
        again = cache(partial(self._with_attention, planned))
        for index, request in planned.serves.items():
            probed = Probed(request, finished.recorded, finished.scores, again)
            try:
                yield planned.label, index, probed
            finally:
                probed.close()

    def _plan(self, label: Any, job: Sequence[Request]) -> Iterator[_Planned]:
        # Identical prompts are read once, so that they score identically in any dtype.
        first_alike = [next(i for i, other in enumerate(job) if _alike(other, request)) for request in job]
        resumes = [self._runner.resumes(request.prompt, request.length) for request in job]
        needed, sources = _dependencies(job, first_alike, resumes, on_any=not self._is_on_a_cpu)
        kept: dict[int, KeyValues] = {}
        for index in sorted(needed):
            prompt = job[index].prompt
            prefix = NO_PREFIX
            if index in sources:
                source, reused = sources[index]
                prefix = kept[source].cut(reused)
            elif resumes[index] and (shared := shared_ids(prompt)):
                is_new = shared not in self._prefixes
                prefix = self._prefixes.entry(shared)
                if is_new:  # it is computed in the pass of the first prompt that needs it
                    yield _Planned(Prompt(shared), [], NO_PREFIX, prefix, label, {})
            taken = [reused for source, reused in sources.values() if source == index]
            kept[index] = KeyValues(max(taken, default=0))
            serves = {
                twin: request for twin, request in enumerate(job) if first_alike[twin] == index and request.wanted
            }
            yield _Planned(prompt, list(job[index].targets.values()), prefix, kept[index], label, serves)

    def _cost(self, planned: _Planned) -> Cost:
        model = self._model
        rows = sum(map(len, planned.targets))
        keys = len(planned.prompt.ids) + rows
        residuals = 4 * rows * model.layer_count * model.config.get_text_config().hidden_size
        matrices = 2 * len(self._attention_layers) * model.head_count * rows * keys
        pattern = 3 * model.head_count * rows * keys  # one layer's scores, their softmax and its logarithm
        return Cost(
            tokens=len(planned.prompt.ids) - planned.prefix.length,
            nbytes=keys * self._bytes_per_token + _FLOAT32_BYTES * (residuals + matrices + pattern),
            most_together=None if self._runner.packs(keys) else 1,
        )

    def _with_attention(self, planned: _Planned) -> list[Recorded]:
        self._attention_layers = range(self._model.layer_count)
        (started,) = self._capture([replace(planned, keep=NO_PREFIX)])
        return list(map(self._recorded, started))

    def _guarded_capture(self, batch: list[_Planned]) -> list[list[_Started]]:
        """Only a single prompt that does not fit is the user's matter. A larger batch is tried again in parts."""
        if len(batch) > 1:
            return self._capture(batch)
        with memory_guard(f"probing a prompt of {len(batch[0].prompt.ids):,} tokens"):
            return self._capture(batch)

    def _capture(self, batch: list[_Planned]) -> list[list[_Started]]:
        """Start the pass. Nothing in it waits for a GPU."""
        recorders: dict[Item, Recorder] = {}
        by_prompt = []
        for planned in batch:
            items: list[Item] = []
            for target in planned.targets or [()]:
                recorder = Recorder(planned.prompt, target, self._attention_layers)
                keep = NO_PREFIX if items else planned.keep
                items.append(Item(planned.prompt, target, recorder.hooks if target else (), planned.prefix, keep))
                recorders[items[-1]] = recorder
            by_prompt.append(items)
        outputs = dict(zip(recorders, self._runner.forward(list(recorders)), strict=True))
        return [
            [_Started(item.target, recorders[item], outputs[item]) for item in items if item.target]
            for items in by_prompt
        ]

    def _finish(self, batch: list[tuple[_Planned, list[_Started]]]) -> list[_Finished]:
        """The lens, the checks and the copy to the host, once for the whole batch."""
        with memory_guard("computing a measure"):
            by_prompt = [list(map(self._recorded, started)) for _, started in batch]
            recorded = [one for of_prompt in by_prompt for one in of_prompt]
            wants_pks = [wants for planned, _ in batch for wants in planned.wants_pks()]
            scores = iter(scores_of(recorded, wants_pks, self.lens, self._divergence))
        return [_Finished(of_prompt, [next(scores) for _ in of_prompt]) for of_prompt in by_prompt]

    def _recorded(self, started: _Started) -> Recorded:
        recorded = started.recorder.recorded(started.output, self._model.network.device)
        if started.output.logits is not None:  # a hook may have come since the model was loaded
            require_faithful_lens(self._model, recorded, started.target)
        return recorded


def _dependencies(
    job: Sequence[Request], first_alike: list[int], resumes: list[bool], *, on_any: bool
) -> tuple[set[int], dict[int, tuple[int, int]]]:
    """The requests that have to be read; and for some, the one that they start from and how many tokens they take.

    `on_any` lets each start from any earlier one that is read. Its rounding then depends on which those are.
    """
    needed = {first_alike[index] for index, request in enumerate(job) if request.wanted}
    sources = {}
    for index in reversed(range(len(job))):
        prompt = job[index].prompt
        others = [*job[index].builds_on, *(other for other in range(index) if on_any and job[other].wanted)]
        candidates = [first_alike[other] for other in others if resumes[other]]
        if not (index in needed and candidates and resumes[index]):
            continue
        most = len(prompt.ids) - 1  # the prompt's last position is read, so it is always computed
        reused, source = max((min(prompt.in_common(job[other].prompt), most), other) for other in candidates)
        if reused > prompt.shared:
            sources[index] = source, reused
            needed.add(source)
    return needed, sources


def _alike(first: Request, second: Request) -> bool:
    return first.prompt == second.prompt and list(first.targets.values()) == list(second.targets.values())
