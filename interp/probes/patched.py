"""What patching gives. It is apart from `patcher`, which imports torch."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

COMPONENTS = ("ffn", "attention", "residual")


@dataclass(frozen=True)
class Patched:
    """Each target's log-probability."""

    source: Float[np.ndarray, " target"]
    edited: Float[np.ndarray, " target"]
    patched: Float[np.ndarray, "component layer target"]
