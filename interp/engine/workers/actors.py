"""One model in each Ray actor. An actor that dies is started again, and its work is repeated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import ray

from interp import progress
from interp.engine.workers import Label
from interp.engine.workers.cluster import share_out
from interp.engine.workers.local import LocalWorker
from interp.errors import InterpError, MachineError, first_line
from interp.generation import Completion, Decoding
from interp.generation.batches import batches
from interp.model.loading import load_as_set
from interp.model.metadata import ModelMetadata
from interp.model.requests import Request, Scores
from interp.prompts.tokens import Prompt
from interp.runs.adapter import Adapter
from interp.settings import Settings

_RESTARTS = 3
_CALLS_PER_ACTOR = 2  # one running and one waiting, so that none idles while the driver writes


class Actor:
    """Loads on its first call, which after a restart may be any."""

    def __init__(
        self, name: str, settings: Settings, revision: str | None, adapter: Adapter | None, threads: int
    ) -> None:
        self._source = (name, None, settings, revision)
        self._adapter = adapter
        self._threads = threads
        self._worker: LocalWorker | None = None

    def call(self, fingerprint: str | None, method: str, *arguments: Any) -> Any:
        try:
            with progress.showing(False):
                worker = self._worker or self._load(fingerprint)
                result = getattr(worker, method)(*arguments)
                return list(result) if isinstance(result, Iterator) else result
        except InterpError as error:  # raised, it would reach the user wrapped in Ray's traceback
            return error

    def _load(self, fingerprint: str | None) -> LocalWorker:
        import torch

        if self._threads:
            torch.set_num_threads(self._threads)
        worker = LocalWorker(load_as_set(*self._source), self._source[2], self._adapter)
        if fingerprint and worker.describe()["fingerprint"] != fingerprint:
            raise _other_weights(worker.metadata.id)
        self._worker = worker
        return worker


class RayWorkers:
    def __init__(self, metadata: ModelMetadata, settings: Settings, adapter: Adapter | None) -> None:
        self.metadata = metadata
        self._batch_size = settings.batch_size
        count, cpus, gpus = share_out([node["Resources"] for node in ray.nodes() if node["Alive"]], settings)
        progress.say(f"Loading {metadata.id} in {count} Ray worker{'s' * (count > 1)}")
        remote: Any = ray.remote(num_cpus=cpus, num_gpus=gpus, max_restarts=_RESTARTS, max_task_retries=_RESTARTS)(
            Actor
        )
        settings = replace(settings, device="cuda" if gpus else "cpu")
        self._actors = [remote.remote(metadata.id, settings, metadata.revision, adapter, cpus) for _ in range(count)]
        self._entry: dict[str, Any] = {}

    def describe(self) -> dict[str, Any]:
        if not self._entry:
            entries = [_result(call) for call in [actor.call.remote(None, "describe") for actor in self._actors]]
            if len({entry["fingerprint"] for entry in entries}) > 1:
                raise _other_weights(self.metadata.id)
            self._entry = entries[0]
        return self._entry

    def probe(self, jobs: Iterable[tuple[Label, Sequence[Request]]]) -> Iterator[tuple[Label, int, dict[str, Scores]]]:
        for label, results in self._map((label, ("probe", [(None, job)])) for label, job in jobs):
            for _, index, scores in results:
                yield label, index, scores

    def each(self, work: str, jobs: Iterable[tuple[Label, Any]]) -> Iterator[tuple[Label, Any]]:
        return self._map((label, (work, job)) for label, job in jobs)

    def generate(self, prompts: Sequence[Prompt], decoding: Decoding) -> Iterator[dict[int, Completion]]:
        calls = (
            (batch, ("complete", [prompts[index] for index in batch], decoding))
            for batch in batches(prompts, decoding.max_new_tokens, self._batch_size)
        )
        for batch, completions in self._map(calls):
            yield dict(zip(batch, completions, strict=True))

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def _map(self, calls: Iterable[tuple[Label, tuple[Any, ...]]]) -> Iterator[tuple[Label, Any]]:
        """Not Ray's ActorPool, which takes every input at once."""
        fingerprint = self.describe()["fingerprint"]
        waiting = iter(calls)
        free = self._actors * _CALLS_PER_ACTOR
        running = {}
        while True:
            while free and (following := next(waiting, None)):
                actor = free.pop(0)
                running[actor.call.remote(fingerprint, *following[1])] = actor, following[0]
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
