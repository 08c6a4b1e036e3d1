"""The one batcher: as much work in a pass as the device has room for, and less for a while after it runs out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from interp.model.hardware import devices_of, free_bytes, is_out_of_memory

Unit = TypeVar("Unit")
Result = TypeVar("Result")
Started = TypeVar("Started")

ON_A_CPU = 32
ON_A_GPU = 256
_TOKENS_IN_A_PASS = {"cpu": 1_536, "gpu": 32_768}  # beyond these, a token gets no cheaper
_SHARE_OF_FREE_MEMORY = 0.5  # the estimates are rough, and the allocator leaves gaps
_FIRST_PATIENCE = 2


@dataclass(frozen=True)
class Cost:
    """What one unit of work takes of a batch."""

    tokens: int = 0
    nbytes: int = 0
    most_together: int | None = None  # the size of the largest batch that it may be in


class Batcher:
    """Cuts a stream of work into batches, in its own order."""

    def __init__(self, network: Any, batch_size: int | None = None) -> None:
        self._network = network
        self._limit = BatchLimit(batch_size or ON_A_GPU)
        self._is_on_a_cpu = is_on_a_cpu(network)
        self._most_tokens = _TOKENS_IN_A_PASS["cpu" if self._is_on_a_cpu else "gpu"]

    def batches(
        self, units: Iterable[Unit], work: Callable[[list[Unit]], list[Result]], cost: Callable[[Unit], Cost]
    ) -> Iterator[list[tuple[Unit, Result]]]:
        """Do the work, a batch at a time. Units are taken only as a batch needs them.

        Args:
            units: What there is to do.
            work: Gives a result for each unit of a batch. If memory runs out, it is called again with fewer units.
            cost: Says what a unit takes.

        Returns:
            For each batch, its units with their results.
        """
        units = iter(units)
        waiting: deque[Unit] = deque()
        while True:
            batch = self._next_batch(_waiting_then_new(waiting, units), cost)
            if not batch:
                return
            try:
                results = work(batch)
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self._limit.ran_out(len(batch))
                continue
            self._limit.fitted()
            yield [(waiting.popleft(), result) for result in results]

    def overlapped(
        self,
        units: Iterable[Unit],
        start: Callable[[list[Unit]], list[Started]],
        finish: Callable[[list[tuple[Unit, Started]]], list[Result]],
        cost: Callable[[Unit], Cost],
    ) -> Iterator[tuple[Unit, Result]]:
        """Do the work so that a GPU has a batch to compute while the caller uses results and makes further units.

        Args:
            units: What there is to do.
            start: Gives the device a batch, and does not wait for it. It is to `batches` what `work` is.
            finish: Waits for that batch, and gives a result for each unit.
            cost: Says what a unit takes.

        Returns:
            Each unit with its result, in their order. After an error, those of the batch before it still come.
        """
        running: list[tuple[Unit, Started]] = []
        done: deque[tuple[Unit, Result]] = deque()

        def wait() -> None:
            batch = running.copy()
            running.clear()
            if batch:
                done.extend(zip((unit for unit, _ in batch), finish(batch), strict=True))

        def wait_and_start(batch: list[Unit]) -> list[Started]:
            wait()
            return start(batch)

        try:
            for started in self.batches(units, wait_and_start, cost):
                running += started
                started.clear()
                if self._is_on_a_cpu:  # it has done the batch already
                    wait()
                yield from _emptying(done)
        except Exception:
            wait()
            yield from _emptying(done)
            raise
        wait()
        yield from _emptying(done)

    def map(
        self, units: Iterable[Unit], work: Callable[[list[Unit]], list[Result]], cost: Callable[[Unit], Cost]
    ) -> list[Result]:
        """The results of all `batches`, in the order of their units."""
        return [result for batch in self.batches(units, work, cost) for _, result in batch]

    def _next_batch(self, waiting: Iterator[Unit], cost: Callable[[Unit], Cost]) -> list[Unit]:
        """The first of the waiting units: as many as fit, and one at the least."""
        most = self._limit.size
        if most == 1:
            return list(islice(waiting, 1))
        batch: list[Unit] = []
        tokens = 0
        nbytes = 0
        room = None
        for unit in waiting:
            own = cost(unit)
            tokens += own.tokens
            nbytes += own.nbytes
            most = min(most, own.most_together or most)
            if nbytes and room is None:
                room = room_for_a_batch(self._network)
            if batch and (len(batch) >= most or tokens > self._most_tokens or nbytes > (room or 0)):
                break
            batch.append(unit)
            if len(batch) >= most:
                break
        return batch


def _waiting_then_new(waiting: deque[Unit], units: Iterator[Unit]) -> Iterator[Unit]:
    """Each new unit joins those that wait, and stays there until it has been done."""
    yield from list(waiting)
    for unit in units:
        waiting.append(unit)
        yield unit


def _emptying(waiting: deque[Unit]) -> Iterator[Unit]:
    while waiting:
        yield waiting.popleft()


class BatchLimit:
    """The most prompts in a batch. It halves when memory runs out, and doubles again after some batches have fitted."""

    def __init__(self, most: int) -> None:
        self.size = most
        self._most = most
        self._patience = _FIRST_PATIENCE
        self._fitted = 0
        self._has_grown = False

    def ran_out(self, size: int) -> None:
        """A batch of this size did not fit."""
        self.size = max(1, size // 2)
        self._fitted = 0
        if self._has_grown:  # growing failed, so the next try waits longer
            self._patience *= 2
        self._has_grown = False

    def fitted(self) -> None:
        self._fitted += 1
        if self._fitted >= self._patience and self.size < self._most:
            self.size = min(self._most, 2 * self.size)
            self._fitted = 0
            self._has_grown = True


def is_on_a_cpu(network: Any) -> bool:
    return all(device.type == "cpu" for device in devices_of(network))


def room_for_a_batch(network: Any) -> int:
    """Bytes, on the fullest of the model's devices."""
    return int(_SHARE_OF_FREE_MEMORY * min(map(free_bytes, devices_of(network))))


def bytes_per_token(config: Any, bytes_per_value: int) -> int:
    """An estimate for a token of a prompt: its keys and values in every layer, and one block's activations."""
    config = config.get_text_config()
    width = getattr(config, "hidden_size", 0)
    heads = getattr(config, "num_attention_heads", None) or 1
    key_width = width * (_largest(config, "num_key_value_heads") or heads) // heads
    inner = _largest(config, "intermediate_size") or 4 * width
    cached = 2 * getattr(config, "num_hidden_layers", 0) * key_width
    return max(1, bytes_per_value * (cached + 3 * inner + 12 * width))


def expert_bytes_per_row(network: Any) -> int:
    """On a GPU, `generate` copies the weights of each row's experts at every step, a layer at a time."""
    config = network.config.get_text_config()
    chosen = _largest(config, "num_experts_per_tok") or _largest(config, "top_k_experts")
    experts = [module for path, module in network.named_modules() if path.endswith(".experts")]
    sizes = [sum(weights[0].nbytes for weights in module.parameters() if weights.dim() == 3) for module in experts]
    return chosen * max(sizes, default=0)


def _largest(config: Any, name: str) -> int:
    """Some models give a size for each layer."""
    value = vars(config).get(name) or 0
    return max(value) if isinstance(value, list | tuple) else value
