"""Recording what the model holds at the few positions that predict a target."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.errors import InterpError
from interp.data.prompts.tokens import Prompt
from interp.model.attention_matrices import matrices_of
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Output

Rows = Float[Tensor, "pos d_model"]


@dataclass(frozen=True)
class Recorded:
    """What the model held at the positions that predict one target."""

    pre_ffn: Float[Tensor, "layer pos d_model"]  # after attention, before the FFN's norm
    post_ffn: Float[Tensor, "layer pos d_model"]  # the block's output
    logprobs: Float[Tensor, " pos"]
    attention_sums: Float[Tensor, "layer 1+span"]  # the next two properties, side by side
    attention: Float[Tensor, "layer head pos key"] | None = None  # of the layers that were asked for

    @property
    def attention_entropy(self) -> Float[Tensor, " layer"]:
        """In nats, the mean over heads and positions."""
        return self.attention_sums[:, 0]

    @property
    def span_attention(self) -> Float[Tensor, "layer span"]:
        """The mean over heads and positions."""
        return self.attention_sums[:, 1:]


class ResidualRecorder:
    """Its `hooks`, on an item, keep the residual stream before and after each FFN."""

    def __init__(self) -> None:
        self._resid_mid: dict[int, Rows] = {}
        self._resid_post: dict[int, Rows] = {}
        self.hooks = [Hook("resid_mid", self._resid_mid.__setitem__), Hook("resid_post", self._resid_post.__setitem__)]

    def stacked(self, attending_layers: set[int], device: torch.device) -> Float[Tensor, "2 layer pos d_model"]:
        """The residuals before the FFNs and after them, if every layer that attended has shown its own."""
        sides = self._resid_mid, self._resid_post
        if not (self._resid_post and attending_layers == self._resid_mid.keys() == self._resid_post.keys()):
            raise InterpError(
                "Some layers of this model did not report their states: another library has probably replaced "
                "its modules. Pass that library's model object, or the model as transformers loads it."
            )
        states = [side[layer].to(device) for side in sides for layer in sorted(side)]
        return torch.stack(states).unflatten(0, (2, -1))


class Recorder:
    """Its `hooks`, on an item, keep the residuals and the attention on the prompt's spans."""

    def __init__(self, prompt: Prompt, target: Sequence[int], attention_layers: Sequence[int] = ()) -> None:
        """The attention probabilities themselves are kept only of `attention_layers`."""
        self._matrices = matrices_of(attention_layers, len(target), len(prompt.ids) + len(target))
        self._sums: dict[int, list[Float[Tensor, "row 1+span"]]] = defaultdict(list)
        self._residuals = ResidualRecorder()
        self.hooks = [
            *self._residuals.hooks,
            Hook("span_attention", lambda layer, sums: self._sums[layer].append(sums)),
        ]
        if self._matrices:
            self.hooks.append(Hook("pattern", self._matrices.add))

    def recorded(self, output: Output, device: torch.device) -> Recorded:
        """All of it, gathered on one device. The layers may lie on several."""
        pre_ffn, post_ffn = self._residuals.stacked(set(self._sums), device)
        sums = [part.to(device) for layer in sorted(self._sums) for part in self._sums[layer]]
        means = torch.cat(sums).unflatten(0, (len(self._sums), -1)).mean(1)
        return Recorded(
            pre_ffn=pre_ffn,
            post_ffn=post_ffn,
            logprobs=output.logprobs.to(device),
            attention_sums=means,
            attention=self._matrices.values.to(device) if self._matrices else None,
        )


class EveryPositionRecorder:
    """Its `hooks`, on a whole pass, keep some layers at all positions: the residuals, and perhaps the attention."""

    def __init__(self, layers: Sequence[int], length: int, *, attention: bool) -> None:
        self._places = {layer: place for place, layer in enumerate(layers)}
        self.residuals: Float[Tensor, "2 layer pos d_model"] = torch.empty(0)  # before the FFN, and after it
        self.matrices = matrices_of(layers if attention else (), length, length)
        self.hooks = [
            Hook("resid_mid", lambda layer, states: self._keep(0, layer, states), layers),
            Hook("resid_post", lambda layer, states: self._keep(1, layer, states), layers),
        ]
        if matrices := self.matrices:
            self.hooks.append(Hook("pattern", lambda layer, rows: matrices.add(layer, rows.flatten(0, -3)), layers))

    def _keep(self, side: int, layer: int, states: Float[Tensor, "1 pos d_model"]) -> None:
        if not self.residuals.numel():
            with torch.inference_mode(False):
                size = 2, len(self._places), *states.shape[1:]
                self.residuals = torch.zeros(size, dtype=states.dtype, device=states.device)
        self.residuals[side, self._places[layer]] = states[0].to(self.residuals.device)
