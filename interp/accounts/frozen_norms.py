"""A norm whose scale is held at its value in one pass. It is then linear, so a sum of inputs can be split."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.products import at_least_float32

Vector = Float[Tensor, " d_model"]

_LARGE = 2.0**12  # beside the square of this, a norm's epsilon is lost


class FrozenNorm:
    """`gain * x * scale + bias`, where LayerNorm first takes the mean from `x`.

    The gain is read from what the module does, since families store it differently: Gemma adds 1 to its weights.
    """

    def __init__(self, norm: Any, like: Vector) -> None:
        """`like` is any input of the norm. It gives the width and the device."""
        signs = torch.ones_like(at_least_float32(like))
        signs[::2] = -1
        unit = signs - signs.mean()
        unit /= unit.square().mean().sqrt()
        inputs = torch.stack([0 * unit, unit, unit + 1]) * _LARGE
        weights = {name: at_least_float32(value) for name, value in norm.named_parameters()}
        with torch.no_grad():
            self._bias, plain, shifted = torch.func.functional_call(norm, weights, inputs[None])[0].to(unit)
        self._gain = (plain - self._bias) / unit
        self._centres = bool((shifted - plain).norm() < 1e-3 * self._gain.norm())

    def pull_back(self, direction: Vector, before: Vector, after: Vector) -> tuple[Vector, Tensor]:
        """Move a direction from the norm's output to its input.

        Args:
            direction: What the output is multiplied with.
            before: The norm's input in this pass.
            after: Its output in this pass.

        Returns:
            The direction for the input, and the term of the bias. `direction @ after` is the sum of both parts.
        """
        direction = direction.to(self._gain.device)
        before = before.to(self._gain)
        after = after.to(self._gain)
        unscaled = self._gain * (before - before.mean() if self._centres else before)
        scale = (after - self._bias) @ unscaled / (unscaled @ unscaled).clamp_min(torch.finfo(torch.float32).tiny)
        pulled = direction * self._gain * scale
        return pulled - pulled.mean() if self._centres else pulled, direction @ self._bias
