"""Probing the prompts of one example, with whatever they share computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from interp.model.backends.torch_hooks import TorchHooks
from interp.model.capture import NO_START, Start, capture
from interp.model.hardware import memory_guard
from interp.model.lens import Lens
from interp.model.loaded import Model, require_faithful_lens, require_finite
from interp.model.recording import Capture
from interp.model.requests import Request, Scores
from interp.prompts.tokens import Prompt


@dataclass
class _Pass:
    request: Request
    needed: bool
    source: int | None = None  # the pass that it takes its start from
    reused: int = 0
    keep: int = 0


class Prober:
    """Lives no longer than a run: the user may change the model after it."""

    def __init__(self, model: Model, divergence: str = "jsd") -> None:
        self._model = model
        self._divergence = divergence
        self._lens = Lens(model.network)
        self._shared_ids: tuple[int, ...] = ()
        self._shared = NO_START

    def run(self, job: Sequence[Request]) -> Iterator[tuple[int, dict[str, Scores]]]:
        """The scores of each request that wants any, by target. They do not depend on which are wanted."""
        starts: dict[int, Start] = {}
        first_alike = [next(i for i, other in enumerate(job) if _alike(other, request)) for request in job]
        for index, planned in enumerate(self._plan(job, first_alike)):
            if not planned.needed:
                continue
            with memory_guard(f"probing a prompt of {len(planned.request.prompt.ids):,} tokens"):
                start = None if planned.source is None else starts[planned.source].cut(planned.reused)
                captures, starts[index] = self._capture(planned.request, start, planned.keep)
                # Identical prompts share one pass, so that they score identically in any dtype.
                for twin, request in enumerate(job):
                    if first_alike[twin] == index and request.wanted:
                        yield twin, self._scores(request, captures)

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

    def _capture(self, request: Request, start: Start | None, keep: int) -> tuple[list[Capture], Start]:
        model = self._model
        prompt = request.prompt
        targets = list(request.targets.values())
        if self._is_fast(request):
            start = start or self._start_of(prompt.ids[: min(prompt.shared, len(prompt.ids) - 1)])
            return capture(model.network, prompt, targets, start, keep)
        if isinstance(model.backend, TorchHooks) and model.allows_shortcuts(request.length) and not prompt.blocked:
            return model.backend.capture_in_steps(prompt, targets), NO_START
        captures = model.backend.capture(prompt, targets)
        require_faithful_lens(model, captures[0], targets[0])  # a hook may have come since the model was loaded
        return captures, NO_START

    def _start_of(self, ids: tuple[int, ...]) -> Start:
        """The instruction and the demonstrations, which other examples have too. Only the latest are held."""
        if ids and ids != self._shared_ids:
            self._shared_ids = ()
            self._shared = NO_START
            _, self._shared = capture(self._model.network, Prompt(ids), [ids[:1]], keep=len(ids))
            self._shared_ids = ids
        return self._shared if ids else NO_START

    def _scores(self, request: Request, captures: list[Capture]) -> dict[str, Scores]:
        scores = {}
        for name, captured in zip(request.targets, captures, strict=True):
            values = [captured.logprobs, captured.attention, captured.attention_entropy]
            if name in request.wanted and request.with_lens:
                values.append(self._lens.pks(captured, self._divergence))
            require_finite(self._model, *values)
            logprobs, attention, entropy, *lens = (value.cpu().numpy() for value in values)
            scores[name] = Scores(logprobs, attention, entropy, lens[0] if lens else None)
        return scores


def _alike(first: Request, second: Request) -> bool:
    return first.prompt == second.prompt and list(first.targets.values()) == list(second.targets.values())
