"""What is kept of a pass: the few positions that predict a target. Every back end reports to a `Recorder`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.errors import InterpError
from interp.model.attention_sums import AttentionMatrices, AttentionRows, AttentionSums
from interp.model.families import Family
from interp.text import Span

States = Float[Tensor, "1 pos d_model"]


@dataclass(frozen=True)
class Recorded:
    """What the model held at the positions that predict one target."""

    pre_ffn: Float[Tensor, "layer pos d_model"]  # after attention, before the FFN's norm
    post_ffn: Float[Tensor, "layer pos d_model"]  # the block's output
    logprobs: Float[Tensor, " pos"]
    span_attention: Float[Tensor, "layer span"]  # the mean over heads and positions
    attention_entropy: Float[Tensor, " layer"]  # in nats, the mean over heads and positions
    attention: Float[Tensor, "layer head pos key"] | None = None  # of the layers that were asked for

    @property
    def total_logprob(self) -> float:
        """The whole target's log-probability, summed in float64."""
        return float(self.logprobs.cpu().numpy().sum(dtype="float64"))


class Recorder:
    """Keeps the last `count` positions of whatever it is shown.

    Of attention it keeps the sums on `spans`, and the probabilities themselves only if it is given `matrices`.
    """

    def __init__(self, count: int, spans: Sequence[Span], matrices: AttentionMatrices | None = None) -> None:
        self.count = count
        self.attention_rows = count  # how many of the last rows of attention it must be shown
        self._attention = AttentionSums(count, spans, matrices)
        self._pre_ffn: dict[int, Tensor] = {}
        self._post_ffn: dict[int, Tensor] = {}

    def add_to_pre_ffn(self, layer: int, states: States) -> None:
        """Called once, or for a parallel block with its input and with its attention's output."""
        kept = self._kept_of(states)
        if layer in self._pre_ffn:
            kept += self._pre_ffn[layer].to(kept.device)
        self._pre_ffn[layer] = kept

    def keep_post_ffn(self, layer: int, states: States) -> None:
        self._post_ffn[layer] = self._kept_of(states)

    def keep_pattern(self, layer: int, pattern: Float[Tensor, "1 head pos key"]) -> None:
        self.keep_attention(layer, pattern[0, :, -self.attention_rows :].to(torch.float32, copy=True))

    def keep_attention(self, layer: int, rows: AttentionRows) -> None:
        """Takes the layer's next few rows."""
        self._attention.add(layer, rows)

    def recorded(self, logits: Float[Tensor, "1 pos vocab"], target: Sequence[int], device: torch.device) -> Recorded:
        """What belongs to the target that the first kept positions predict.

        Args:
            logits: Those of at least the kept positions.
            target: The target's token ids.
            device: Where it is all gathered. The layers may lie on several.
        """
        pre_ffn, post_ffn = self.stacked(self._attention.layers, device)
        rows = list(range(len(target)))
        span_attention, attention_entropy = self._attention.means(rows, device)
        return Recorded(
            pre_ffn=pre_ffn[:, rows],
            post_ffn=post_ffn[:, rows],
            logprobs=target_logprobs(logits[0, -self.count :][rows], target).to(device),
            span_attention=span_attention,
            attention_entropy=attention_entropy,
            attention=self._attention.matrices(rows, (), device),
        )

    def stacked(self, attending_layers: set[int], device: torch.device) -> Float[Tensor, "2 layer pos d_model"]:
        """The residuals before the FFNs and after them, if every layer that attended has reported its own."""
        if not (self._post_ffn and attending_layers == self._pre_ffn.keys() == self._post_ffn.keys()):
            raise InterpError(
                "Some layers of this model did not report their states: another library has probably replaced "
                "its modules. Pass that library's model object, or the model as transformers loads it."
            )
        states = [side[layer].to(device) for side in (self._pre_ffn, self._post_ffn) for layer in sorted(side)]
        return torch.stack(states).unflatten(0, (2, -1))

    def _kept_of(self, states: States) -> Float[Tensor, "pos d_model"]:
        return states[0, -self.count :].clone()  # a view would keep the whole prompt alive


class ReadRows:
    """The positions of a pass that are read. Their indices are copied once to each device that needs them."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self._indices: dict[torch.device, Tensor] = {}

    def __len__(self) -> int:
        return len(self._positions)

    def of(self, states: States) -> Float[Tensor, "1 row d_model"]:
        return states.index_select(1, self._on(states.device))

    def spread(self, rows: Float[Tensor, "1 row d_model"], length: int) -> States:
        """The rows at their positions, with zeros between them."""
        return rows.new_zeros(1, length, rows.shape[2]).index_copy_(1, self._on(rows.device), rows)

    def _on(self, device: torch.device) -> Tensor:
        if device not in self._indices:
            self._indices[device] = torch.tensor(self._positions, device=device)
        return self._indices[device]


class RowRecorder(Recorder):
    """Keeps the residuals of some positions, wherever they lie in the pass."""

    def __init__(self, rows: ReadRows) -> None:
        super().__init__(len(rows), ())
        self._rows = rows

    def _kept_of(self, states: States) -> Float[Tensor, "pos d_model"]:
        return self._rows.of(states)[0]


class EveryPositionRecorder(Recorder):
    """Also keeps some layers whole: the residuals at all positions and, with `matrices`, all rows of attention."""

    def __init__(
        self, count: int, spans: Sequence[Span], layers: Sequence[int], length: int, matrices: AttentionMatrices | None
    ) -> None:
        super().__init__(count, spans, matrices)
        self.attention_rows = length if matrices else count
        self._places = {layer: place for place, layer in enumerate(layers)}
        self.residuals: Float[Tensor, "2 layer pos d_model"] = torch.empty(0)  # before the FFN, and after it

    def add_to_pre_ffn(self, layer: int, states: States) -> None:
        super().add_to_pre_ffn(layer, states)
        self._add(0, layer, states)

    def keep_post_ffn(self, layer: int, states: States) -> None:
        super().keep_post_ffn(layer, states)
        self._add(1, layer, states)

    def _add(self, side: int, layer: int, states: States) -> None:
        if layer not in self._places:
            return
        if not self.residuals.numel():
            with torch.inference_mode(False):
                size = 2, len(self._places), *states.shape[1:]
                self.residuals = torch.zeros(size, dtype=states.dtype, device=states.device)
        self.residuals[side, self._places[layer]] += states[0].to(self.residuals.device)


def target_logprobs(logits: Float[Tensor, "pos vocab"], target: Sequence[int]) -> Float[Tensor, " pos"]:
    return logits.log_softmax(-1, dtype=torch.float32)[list(range(len(target))), list(target)]


def first_of(output: Any) -> Tensor:
    """Some modules return their states alone, and some in a tuple."""
    return output[0] if isinstance(output, tuple) else output


def with_first(output: Any, states: Tensor) -> Any:
    """A module's output, with these states in place of its own."""
    return (states, *output[1:]) if isinstance(output, tuple) else states


@contextmanager
def recording(network: Any, family: Family, recorder: Recorder) -> Iterator[None]:
    """Torch hooks that show the recorder each block's residuals, and its attention where the model returns that."""
    parallel = family.is_parallel(network.config)
    residuals = {}

    def entering(layer: int, _module: Any, inputs: tuple[Tensor, ...]) -> None:
        residuals[layer] = inputs[0]

    def attended(layer: int, _module: Any, _inputs: Any, output: tuple[Tensor, Tensor | None]) -> None:
        if parallel:
            recorder.add_to_pre_ffn(layer, output[0])
        if output[1] is not None:
            recorder.keep_pattern(layer, output[1])

    def leaving(layer: int, _module: Any, _inputs: Any, output: Any) -> None:
        recorder.add_to_pre_ffn(layer, residuals.pop(layer))
        recorder.keep_post_ffn(layer, first_of(output))

    with ExitStack() as hooks:
        for layer, block in enumerate(network.get_submodule(family.blocks)):
            start = block if parallel else block.get_submodule(family.before_ffn)
            # A user's hook that replaces the input of the FFN's norm leaves the residual stream as it was.
            hooks.enter_context(start.register_forward_pre_hook(partial(entering, layer), prepend=not parallel))
            hooks.enter_context(block.get_submodule(family.attention).register_forward_hook(partial(attended, layer)))
            hooks.enter_context(block.register_forward_hook(partial(leaving, layer)))
        yield
