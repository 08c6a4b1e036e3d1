"""From a model's passes to `Capture`s."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor

from interp.accounts.account import Account
from interp.accounts.accounting import Accountant
from interp.accounts.decision import Decision
from interp.accounts.settings import CONFIRMED_HEADS
from interp.core.errors import InterpError
from interp.data.conditions.context import Context
from interp.model.forward.items import Item
from interp.model.forward.runner import Runner
from interp.model.hardware import memory_guard, require_memory
from interp.model.lens import Lens
from interp.model.loaded import Model, require_faithful_lens, require_finite
from interp.model.prober import TOO_LATE, Prober
from interp.model.products import at_least_float32
from interp.model.recording import EveryPositionRecorder, Recorded, Recorder
from interp.model.requests import Request
from interp.probes.capture import BY_LAYER, Capture
from interp.probes.job import ProbeJob

_FLOAT32_BYTES = 4


@dataclass(frozen=True)
class Subject:
    """What a capture is of."""

    context: Context
    method: str
    request: Request
    target: str


class Capturer:
    """Makes the captures of one model. It lives no longer than a run, since the user may change the model after it."""

    def __init__(self, model: Model, batch_size: int | None = None) -> None:
        self._model = model
        self._lens = Lens(model.network, model.family)
        self._prober = Prober(model, batch_size=batch_size)
        self._all_layers = list(range(model.layer_count))
        self._accountant = Accountant(model, CONFIRMED_HEADS)
        self._current: Subject | None = None
        self._whole_matrices_are_read = False

    def each(self, jobs: Iterable[ProbeJob]) -> Iterator[tuple[ProbeJob, Subject, Capture, dict[str, Recorded]]]:
        """A capture of every wanted target of each job, with what was recorded of each target of its request.

        A capture's attention and its account can be read until the next one is asked for.
        """
        for job, index, probed in self._prober.each((job, job.requests) for job in jobs):
            for target in job.requests[index].wanted:
                subject = Subject(job.contexts[index], job.method, job.requests[index], target)
                capture = self._capture(subject, probed.recorded[target], partial(probed.attention, target))
                self._current = subject
                try:
                    yield job, subject, self._with_account(capture, subject), probed.recorded
                finally:
                    self._current = None

    def at_target(self, subject: Subject, job: Sequence[Request], layers: Sequence[int], attention: bool) -> Capture:
        """The one wanted target of a job, from the very passes that a run makes, so that both round alike."""
        self._require_room(subject, len(subject.request.targets[subject.target]), layers, attention)
        ((_, probed),) = Prober(self._model, layers if attention else ()).run(job)
        recorded = probed.recorded[subject.target]
        capture = self._capture(subject, recorded, _holding(recorded.attention))
        return _cut_to(capture, layers)

    def everywhere(self, subject: Subject, layers: Sequence[int] = (), attention: bool = True) -> Capture:
        """Every position of the prompt and the target, from one whole pass."""
        model = self._model
        prompt = subject.request.prompt
        target = subject.request.targets[subject.target]
        length = len(prompt.ids) + len(target)
        layers = layers or self._all_layers
        self._require_room(subject, length, layers, attention)
        at_target = Recorder(prompt, target)
        at_all = EveryPositionRecorder(layers, length, attention=attention)
        with memory_guard(f"capturing {length:,} positions"):
            (output,) = Runner(model.backend).forward([Item(prompt, target, at_target.hooks, whole=True)], at_all.hooks)
            recorded = at_target.recorded(output, model.network.device)
            require_faithful_lens(model, recorded, target)
        require_finite(model, at_all.residuals)
        matrices = at_all.matrices.values.to(model.network.device) if at_all.matrices else None
        capture = self._capture(subject, recorded, _holding(matrices))
        pre_ffn, post_ffn = at_all.residuals.to(capture.pre_ffn)
        return replace(_cut_to(capture, layers), positions=list(range(length)), pre_ffn=pre_ffn, post_ffn=post_ffn)

    def everywhere_on_demand(self, subject: Subject) -> Capture:
        """`everywhere`, for the subject that `each` has just given. Matrices are built once a measure has read them."""

        def read_attention() -> Tensor:
            if self._current is not subject:
                raise InterpError(TOO_LATE)
            self._whole_matrices_are_read = True
            return self.everywhere(subject).attention

        if self._whole_matrices_are_read:
            return self._with_account(self.everywhere(subject), subject)
        capture = replace(self.everywhere(subject, attention=False), _read_attention=read_attention)
        return self._with_account(capture, subject)

    def account(self, subject: Subject) -> Account:
        """Raises `Ineligible` if no token decides between a gold answer and a substitute."""
        decision = Decision.of(subject.request)
        return self._accountant.account(decision, self._accountant.prefill(decision.prompt))

    def _with_account(self, capture: Capture, subject: Subject) -> Capture:
        """It is made only if a measure reads it."""

        def read_account() -> Account:
            if self._current is not subject:
                raise InterpError("A run's capture has its account only during the measure's call. Read it there.")
            return self.account(subject)

        return replace(capture, _read_account=read_account)

    def _capture(self, subject: Subject, recorded: Recorded, read_attention: Callable[[], Tensor] | None) -> Capture:
        prompt = subject.request.prompt
        target_ids = list(subject.request.targets[subject.target])
        first = len(prompt.ids) - 1
        passages = len(prompt.passage_spans)
        return Capture(
            context=subject.context,
            method=subject.method,
            target=subject.target,
            prompt_ids=list(prompt.ids),
            target_ids=target_ids,
            passage_spans=list(prompt.passage_spans),
            section_spans=dict(prompt.section_spans),
            layers=list(self._all_layers),
            positions=list(range(first, first + len(target_ids))),
            pre_ffn=at_least_float32(recorded.pre_ffn),  # so that users' sums and norms do not round to 16 bits
            post_ffn=at_least_float32(recorded.post_ffn),
            logprobs=recorded.logprobs.clone(),
            mean_passage_attention=recorded.span_attention[:, :passages],
            mean_section_attention=recorded.span_attention[:, passages:],
            attention_entropy=recorded.attention_entropy,
            lens=self._lens,
            tokenizer=self._model.tokenizer,
            _heads=self._model.head_count,
            _read_attention=read_attention,
        )

    def _require_room(self, subject: Subject, positions: int, layers: Sequence[int], attention: bool) -> None:
        model = self._model
        keys = subject.request.length
        matrix = model.head_count * positions * keys if attention else 0
        # Two sides, and for a moment their 16-bit originals too.
        residuals = 3 * positions * model.config.get_text_config().hidden_size
        # Beside what is kept, one layer at a time has its scores, its probabilities and their logarithms.
        values = len(layers) * (matrix + residuals) + 3 * matrix
        require_memory(
            values * _FLOAT32_BYTES,
            model.network.device,
            f"Capturing {positions:,} positions of {len(layers)} layers",
            "Keep only the target's positions or lower top_k; or give capture fewer layers= or attention=False",
        )


def _holding(attention: Tensor | None) -> Callable[[], Tensor] | None:
    return None if attention is None else lambda: attention


def _cut_to(capture: Capture, layers: Sequence[int]) -> Capture:
    """Its attention has these layers alone already. The rest is copied to tensors that users may change."""
    return replace(capture, layers=list(layers), **{name: getattr(capture, name)[list(layers)] for name in BY_LAYER})
