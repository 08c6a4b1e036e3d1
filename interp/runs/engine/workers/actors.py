"""One model in each Ray actor. An actor that dies is started again, and its work is repeated."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
from ray import cloudpickle

from interp.core import progress
from interp.core.allocator import reuse_freed_memory
from interp.core.errors import InterpError, MachineError, first_line
from interp.core.fingerprints import own_modules
from interp.data.prompts.tokens import Prompt
from interp.model.adapter import Adapter
from interp.model.forward.batching import ON_A_CPU
from interp.model.generation import Completion, Decoding
from interp.model.generation.batches import batches
from interp.model.generation.local import most_tokens_on_a_cpu
from interp.model.loading import load_as_set
from interp.model.metadata import ModelMetadata
from interp.runs.engine.analysis import Analysis, Row
from interp.runs.engine.workers.cluster import share_out
from interp.runs.engine.workers.local import LocalWorker
from interp.runs.settings import RunSettings

Label = TypeVar("Label")

_RESTARTS = 3
_CALLS_PER_ACTOR = 2  # one running and one waiting, so that none idles while the driver writes


@dataclass(frozen=True)
class _Parcel:
    """A value on its way to the actors, with the code of the user's functions in it. It is never stored."""

    id: str
    content: bytes


def _packed(value: Any) -> _Parcel:
    """The user's modules travel whole, since another machine has no such files."""
    with ExitStack() as registered:
        for module in own_modules(value):
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return _Parcel(uuid.uuid4().hex, cloudpickle.dumps(value))
        except Exception as error:  # an object's own methods take part, and may raise anything
            raise InterpError(
                f"Your function cannot be sent to the workers: {first_line(error)}. "
                "Let it refer to no open file or lock, or leave out --workers."
            ) from error


class Actor:
    """Loads on its first call, which after a restart may be any."""

    def __init__(
        self, name: str, settings: _Parcel, revision: str | None, adapter: Adapter | None, threads: int
    ) -> None:
        self._name = name
        self._settings = settings
        self._revision = revision
        self._adapter = adapter
        self._threads = threads
        self._worker: LocalWorker | None = None
        self._opened: dict[str, Any] = {}

    def call(self, fingerprint: str | None, method: str, *arguments: Any) -> Any:
        try:
            with progress.showing(False):
                return getattr(self, f"_{method}")(self._worker or self._load(fingerprint), *arguments)
        except InterpError as error:  # raised, it would reach the user wrapped in Ray's traceback
            return error

    def _describe(self, worker: LocalWorker) -> dict[str, Any]:
        return worker.describe()

    def _rows(self, worker: LocalWorker, analysis: _Parcel, job: Any) -> list[Row]:
        rows_of = self._open(analysis, lambda content: content.start(worker.answering_model))
        return list(rows_of([job]))

    def _complete(self, worker: LocalWorker, decoding: _Parcel, batch: Sequence[Prompt]) -> list[Completion]:
        return worker.complete(batch, self._open(decoding, lambda content: content))

    def _open(self, parcel: _Parcel, start: Callable[[Any], Any]) -> Any:
        """Only the latest is kept, with whatever it has computed for all its jobs."""
        if parcel.id not in self._opened:
            self._opened = {parcel.id: start(cloudpickle.loads(parcel.content))}
        return self._opened[parcel.id]

    def _load(self, fingerprint: str | None) -> LocalWorker:
        import torch

        if self._threads:  # it is on a CPU, in a process of its own
            torch.set_num_threads(self._threads)
            reuse_freed_memory()
        settings = cloudpickle.loads(self._settings.content)
        model = load_as_set(self._name, None, settings, self._revision)
        worker = LocalWorker(model, settings, self._adapter)
        if fingerprint and worker.describe()["fingerprint"] != fingerprint:
            raise _other_weights(model.id)
        self._worker = worker
        return worker


class RayWorkers:
    local_model = None

    def __init__(self, metadata: ModelMetadata, settings: RunSettings, adapter: Adapter | None) -> None:
        self.metadata = metadata
        self._batch_size = settings.batch_size or ON_A_CPU  # the workers' free memory is not known here
        count, cpus, gpus = share_out([node["Resources"] for node in ray.nodes() if node["Alive"]], settings)
        progress.say(f"Loading {metadata.id} in {count} Ray {'worker' if count == 1 else 'workers'}")
        resources = {"num_cpus": cpus, "num_gpus": gpus, "max_restarts": _RESTARTS, "max_task_retries": _RESTARTS}
        remote: Any = ray.remote(**resources)(Actor)
        # The user's functions travel with the work that needs them.
        plain = {name: getattr(RunSettings(), name) for name in ("condition", "method", "measure", "decoder")}
        parcel = _packed(settings.replaced(device="cuda" if gpus else "cpu", **plain))
        self._actors = [remote.remote(metadata.id, parcel, metadata.revision, adapter, cpus) for _ in range(count)]
        self._entry: dict[str, Any] = {}

    def describe(self) -> dict[str, Any]:
        if not self._entry:
            calls = [actor.call.remote(None, "describe") for actor in self._actors]
            entries = [_result(call) for call in calls]
            if len({entry["fingerprint"] for entry in entries}) > 1:
                raise _other_weights(self.metadata.id)
            self._entry = entries[0]
        return self._entry

    def run(self, analysis: Analysis, jobs: Iterable[Any]) -> Iterator[Row]:
        parcel = ray.put(_packed(analysis))
        for _, rows in self._map((None, ("rows", parcel, job)) for job in jobs):
            yield from rows

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        parcel = ray.put(_packed(decoding))
        limits = decoding.max_new_tokens, self._batch_size, most_tokens_on_a_cpu(self.metadata.config)
        calls = (
            (batch, ("complete", parcel, [prompts[index] for index in batch]))
            for batch in batches(prompts, *limits, holds_prefix_once=True)
        )
        for batch, completions in self._map(calls):
            yield dict(zip(batch, completions, strict=True))

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def _map(self, calls: Iterable[tuple[Label, tuple[Any, ...]]]) -> Iterator[tuple[Label, Any]]:
        """Each call's label with its result, as that arrives. Ray's ActorPool would take every input at once."""
        fingerprint = self.describe()["fingerprint"]
        waiting = iter(calls)
        free = self._actors * _CALLS_PER_ACTOR
        running = {}
        while True:
            while free and (following := next(waiting, None)):
                actor = free.pop(0)
                label, arguments = following
                running[actor.call.remote(fingerprint, *arguments)] = actor, label
            if not running:
                return
            (ended,), _ = ray.wait(list(running))
            actor, label = running.pop(ended)
            free.append(actor)
            yield label, _result(ended)


def _result(call: Any) -> Any:
    try:
        result = ray.get(call)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, ImportError):
            raise InterpError(
                f"A worker lacks a package ({first_line(error.cause)}). Install it on every node."
            ) from error
        raise
    except ray.exceptions.RayError as error:
        raise MachineError(
            f"A worker could not be kept running: {first_line(error)}. Each needs interp installed and the memory "
            "for a whole model. Finished work is kept: run the same command, perhaps with fewer --workers."
        ) from error
    if isinstance(result, InterpError):
        raise result
    return result


def _other_weights(id_: str) -> InterpError:
    return InterpError(
        f"The workers hold different weights or dtypes of {id_}. Give every node the same files, and set --dtype."
    )
