"""The keys and values of tokens that have been read, on which later tokens build."""

from dataclasses import dataclass, field
from typing import Any

from jaxtyping import Float
from torch import Tensor
from transformers import DynamicCache

Keys = Float[Tensor, "row kv_head key d_head"]


@dataclass(frozen=True, eq=False)
class KeyValues:
    """Those of a sequence's first `length` tokens. The tensors may go on beyond these.

    A pass fills `by_layer` as it goes, so a later item of the same pass can already build on it.
    Where a model cannot resume a sequence it stays empty, and whatever builds on it is read from its beginning.
    """

    length: int = 0
    by_layer: dict[int, tuple[Keys, Keys]] = field(default_factory=dict)

    def cut(self, length: int) -> "KeyValues":
        return KeyValues(min(length, self.length), self.by_layer)

    @property
    def nbytes(self) -> int:
        return sum(key.nbytes + value.nbytes for key, value in self.by_layer.values())

    def keep(self, layer: int, key: Keys, value: Keys) -> None:
        """Take a copy of the first `length` of one layer's."""
        if self.length:
            self.by_layer[layer] = key[:, :, : self.length].clone(), value[:, :, : self.length].clone()

    def keep_from(self, cache: Any) -> None:
        """Take every layer's from a cache of transformers."""
        for layer, cached in enumerate(cache.layers):
            self.keep(layer, cached.keys, cached.values)

    def as_cache(self) -> Any:
        """A copy, for the model's own attention modules to add to."""
        cache = DynamicCache()  # made without the config, it keeps every key
        for layer, (key, value) in sorted(self.by_layer.items()):
            cache.update(key[:, :, : self.length], value[:, :, : self.length], layer)
        return cache


NO_PREFIX = KeyValues()
