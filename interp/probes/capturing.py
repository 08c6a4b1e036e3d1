"""From a model's passes to `Capture`s."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor

from interp.accounts.account import Account
from interp.accounts.accounting import Accountant
from interp.accounts.decision import Decision
from interp.accounts.settings import CONFIRMED_HEADS
from interp.core.errors import InterpError
from interp.data.conditions.context import Context, Ineligible
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Item
from interp.model.forward.runner import Runner
from interp.model.hardware import memory_guard, require_memory
from interp.model.loaded import Model, require_faithful_lens, require_finite
from interp.model.prober import TOO_LATE, Prober
from interp.model.products import at_least_float32
from interp.model.recording import EveryPositionRecorder, Recorded, Recorder
from interp.model.requests import Request, Scores
from interp.model.site_reader import SiteReader
from interp.model.sites import Site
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

    def __init__(self, model: Model, batch_size: int | None = None, divergence: str = "jsd") -> None:
        self._model = model
        self._prober = Prober(model, batch_size=batch_size, divergence=divergence)
        self._lens = self._prober.lens
        self._all_layers = list(range(model.layer_count))
        self._accountant = Accountant(model, CONFIRMED_HEADS)
        self._current: Subject | None = None
        self._whole_matrices_are_read = False
        self._sites_of_measures: dict[Site, None] = {}
        self._site_values: dict[Site, Tensor] = {}  # of the current subject

    def each(self, jobs: Iterable[ProbeJob]) -> Iterator[tuple[ProbeJob, Subject, Capture, dict[str, Scores]]]:
        """A capture of every wanted target of each job, with the scores of each target of its request.

        A capture's attention, account and sites can be read until the next one is asked for.
        """
        for job, index, probed in self._prober.each((job, job.requests) for job in jobs):
            for target in job.requests[index].wanted:
                subject = Subject(job.contexts[index], job.method, job.requests[index], target)
                capture = self._capture(subject, probed.recorded[target], partial(probed.attention, target))
                self._current = subject
                self._site_values = {}
                try:
                    yield job, subject, self._on_demand(capture, subject), probed.scores
                finally:
                    self._current = None

    def at_target(self, subject: Subject, job: Sequence[Request], layers: Sequence[int], attention: bool) -> Capture:
        """The one wanted target of a job, from the very passes that a run makes, so that both round alike."""
        self._require_room(subject, len(subject.request.targets[subject.target]), layers, attention)
        ((_, probed),) = Prober(self._model, layers if attention else ()).run(job)
        recorded = probed.recorded[subject.target]
        capture = self._capture(subject, recorded, _holding(recorded.attention))
        return _cut_to(capture, layers)

    def with_sites(self, subject: Subject, sites: Sequence[Site], layers: Sequence[int], attention: bool) -> Capture:
        """The target's positions and those of the sites, from one whole pass."""
        prompt = subject.request.prompt
        target = subject.request.targets[subject.target]
        reader = self._reader(subject, sites)
        self._require_room(subject, len(target), layers, attention)
        recorded = self._whole_pass(subject, Recorder(prompt, target, layers if attention else ()), reader.hooks)
        require_finite(self._model, *reader.values.values())
        capture = self._capture(subject, recorded, _holding(recorded.attention))
        return replace(_cut_to(capture, layers), _sites=reader.values)

    def everywhere(
        self, subject: Subject, layers: Sequence[int] = (), attention: bool = True, sites: Sequence[Site] = ()
    ) -> Capture:
        """Every position of the prompt and the target, from one whole pass."""
        model = self._model
        prompt = subject.request.prompt
        target = subject.request.targets[subject.target]
        length = len(prompt.ids) + len(target)
        layers = layers or self._all_layers
        self._require_room(subject, length, layers, attention)
        reader = self._reader(subject, sites)
        at_all = EveryPositionRecorder(layers, length, attention=attention)
        recorded = self._whole_pass(subject, Recorder(prompt, target), [*at_all.hooks, *reader.hooks])
        require_finite(model, at_all.residuals, *reader.values.values())
        matrices = at_all.matrices.values.to(model.network.device) if at_all.matrices else None
        capture = replace(self._capture(subject, recorded, _holding(matrices)), _sites=reader.values)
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
            return self._on_demand(self.everywhere(subject), subject)
        capture = replace(self.everywhere(subject, attention=False), _read_attention=read_attention)
        return self._on_demand(capture, subject)

    def account(self, subject: Subject) -> Account:
        """Raises `Ineligible` if no token decides between a gold answer and a substitute."""
        decision = Decision.of(subject.request)
        return self._accountant.account(decision, self._accountant.prefill(decision.prompt))

    def _reader(self, subject: Subject, sites: Iterable[Site]) -> SiteReader:
        """Raises `Ineligible` if the prompt lacks a site's span."""
        reader = SiteReader(self._model, sites, subject.request.prompt, len(subject.request.targets[subject.target]))
        advice = "Give fewer sites, or fewer positions"
        require_memory(reader.value_count * _FLOAT32_BYTES, self._model.network.device, "Capturing the sites", advice)
        return reader

    def _whole_pass(self, subject: Subject, recorder: Recorder, hooks: Sequence[Hook]) -> Recorded:
        model = self._model
        item = Item(subject.request.prompt, subject.request.targets[subject.target], recorder.hooks, whole=True)
        with memory_guard(f"capturing {item.length:,} positions"):
            (output,) = Runner(model.backend).forward([item], hooks)
            recorded = recorder.recorded(output, model.network.device)
            require_faithful_lens(model, recorded, item.target)
        return recorded

    def _site_for_a_measure(self, subject: Subject, site: Site) -> Tensor:
        """The named spans that measures have read before come in the same pass, since they will be asked for again."""
        if self._current is not subject:
            raise InterpError("A run's capture has its sites only during the measure's call. Read them there.")
        if site not in self._site_values:
            readers = [self._reader(subject, [site])]
            for other in self._sites_of_measures.keys() - {site, *self._site_values}:
                with suppress(Ineligible):
                    readers.append(self._reader(subject, [other]))
            recorder = Recorder(subject.request.prompt, subject.request.targets[subject.target])
            self._whole_pass(subject, recorder, [hook for reader in readers for hook in reader.hooks])
            for reader in readers:
                self._site_values |= reader.values
            if isinstance(site.at, str):
                self._sites_of_measures[site] = None
        return self._site_values[site].clone()

    def _on_demand(self, capture: Capture, subject: Subject) -> Capture:
        """Its account and its sites are computed only if a measure reads them."""

        def read_account() -> Account:
            if self._current is not subject:
                raise InterpError("A run's capture has its account only during the measure's call. Read it there.")
            return self.account(subject)

        return replace(capture, _read_account=read_account, _read_site=partial(self._site_for_a_measure, subject))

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
            spans=prompt.named_spans(),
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
