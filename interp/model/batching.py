"""How many prompts share a pass: as many as the device has room for, and fewer for a while after it runs out."""

from collections.abc import Callable
from typing import Any, TypeVar

from interp.model.hardware import devices_of, free_bytes, is_out_of_memory

Result = TypeVar("Result")

ON_A_CPU = 32
ON_A_GPU = 256
_SHARE_OF_FREE_MEMORY = 0.5  # the estimates are rough, and the allocator leaves gaps
_FIRST_PATIENCE = 2


class BatchLimit:
    """The most prompts in a batch. It halves when memory runs out, and doubles again after some batches have fitted."""

    def __init__(self, most: int) -> None:
        self.size = most
        self._most = most
        self._patience = _FIRST_PATIENCE
        self._fitted = 0
        self._has_grown = False

    def attempt(self, size: int, work: Callable[[], list[Result]]) -> list[Result]:
        """The results of a batch of this size; or none, if it ran out of memory and a smaller one can be tried."""
        try:
            results = work()
        except Exception as error:
            if size == 1 or not is_out_of_memory(error):
                raise
            self.ran_out(size)
            return []
        self.fitted()
        return results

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


def _largest(config: Any, name: str) -> int:
    """Some models give a size for each layer."""
    value = vars(config).get(name) or 0
    return max(value) if isinstance(value, list | tuple) else value
