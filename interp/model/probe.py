"""Probing the prompts of one example, with whatever they share computed once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from torch import Tensor

from interp.errors import InterpError
from interp.model.backends.torch_hooks import TorchHooks
from interp.model.fast_pass import NO_START, Start, capture
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_faithful_lens, require_finite
from interp.model.recording import Recorded
from interp.model.requests import Request
from interp.prompts.tokens import Prompt

TOO_LATE = "A run's capture has its attention only during the measure's call. Read it there."


class Probed:
    """The outcome of one request: what was `recorded` of each of its targets."""

    def __init__(self, request: Request, recorded: list[Recorded], again: Callable[[], list[Recorded]]) -> None:
        self.recorded = dict(zip(request.targets, recorded, strict=True))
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


@dataclass
class _Pass:
    request: Request
    needed: bool
    source: int | None = None  # the pass that it takes its start from
    reused: int = 0
    keep: int = 0


class Prober:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model, attention_layers: Sequence[int] = ()) -> None:
        """The attention matrices of `attention_layers` are kept. Once any have been asked for, all are."""
        self._model = model
        self._attention_layers = attention_layers
        self._shared_ids: tuple[int, ...] = ()
        self._shared = NO_START

    def run(self, job: Sequence[Request]) -> Iterator[tuple[int, Probed]]:
        """The index and the outcome of each request that wants any target. No value depends on which are wanted."""
        starts: dict[int, Start] = {}
        first_alike = [next(i for i, other in enumerate(job) if _alike(other, request)) for request in job]
        for index, planned in enumerate(self._plan(job, first_alike)):
            if not planned.needed:
                continue
            start = None if planned.source is None else starts[planned.source].cut(planned.reused)
            with memory_guard(f"probing a prompt of {len(planned.request.prompt.ids):,} tokens"):
                recorded, starts[index] = self._capture(planned.request, start, planned.keep)
            for one in recorded:
                require_finite(self._model, one.logprobs, one.span_attention, one.attention_entropy, one.post_ffn)
            again = cache(partial(self._with_attention, planned.request, start))
            # Identical prompts share one pass, so that they score identically in any dtype.
            for twin, request in enumerate(job):
                if first_alike[twin] == index and request.wanted:
                    probed = Probed(request, recorded, again)
                    try:
                        yield twin, probed
                    finally:
                        probed.close()

    def _plan(self, job: Sequence[Request], first_alike: list[int]) -> list[_Pass]:
        wanted = {first_alike[index] for index, request in enumerate(job) if request.wanted}
        passes = [_Pass(request, index in wanted) for index, request in enumerate(job)]
        for planned in reversed(passes):
            request = planned.request
            sources = [first_alike[index] for index in request.builds_on if self._is_fast(job[index])]
            if not (planned.needed and sources and self._is_fast(request)):
                continue
            # The prompt's last position is read, so it is always computed.
            most = len(request.prompt.ids) - 1
            reused, source = max((min(request.prompt.in_common(job[index].prompt), most), index) for index in sources)
            if reused > request.prompt.shared:
                planned.source = source
                planned.reused = reused
                passes[source].needed = True
                passes[source].keep = max(passes[source].keep, reused)
        return passes

    def _is_fast(self, request: Request) -> bool:
        return self._model.has_fast_pass(request.length)

    def _with_attention(self, request: Request, start: Start | None) -> list[Recorded]:
        self._attention_layers = range(self._model.layer_count)
        return self._capture(request, start, 0)[0]

    def _capture(self, request: Request, start: Start | None, keep: int) -> tuple[list[Recorded], Start]:
        model = self._model
        prompt = request.prompt
        targets = list(request.targets.values())
        if self._is_fast(request):
            start = start or self._start_of(prompt.ids[: min(prompt.shared, len(prompt.ids) - 1)])
            return capture(model.network, prompt, targets, start, keep, model.family, self._attention_layers)
        if isinstance(model.backend, TorchHooks) and model.allows_shortcuts(request.length) and not prompt.blocked:
            return model.backend.capture_in_steps(prompt, targets, self._attention_layers), NO_START
        recorded = model.backend.capture(prompt, targets, self._attention_layers)
        require_faithful_lens(model, recorded[0], targets[0])  # a hook may have come since the model was loaded
        return recorded, NO_START

    def _start_of(self, ids: tuple[int, ...]) -> Start:
        """The instruction and the demonstrations, which other examples have too. Only the latest are held."""
        if ids and ids != self._shared_ids:
            model = self._model
            self._shared_ids = ()
            self._shared = NO_START
            _, self._shared = capture(model.network, Prompt(ids), [ids[:1]], keep=len(ids), family=model.family)
            self._shared_ids = ids
        return self._shared if ids else NO_START


def _alike(first: Request, second: Request) -> bool:
    return first.prompt == second.prompt and list(first.targets.values()) == list(second.targets.values())
