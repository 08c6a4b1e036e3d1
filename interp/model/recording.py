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
from interp.model.families import family_of
from interp.text import Span

States = Float[Tensor, "1 pos d_model"]


@dataclass(frozen=True)
class Capture:
    """What the model held at the positions that predict one target."""

    mid: Float[Tensor, "layer pos d_model"]  # after attention, before the FFN's norm
    out: Float[Tensor, "layer pos d_model"]  # the block's output
    logprobs: Float[Tensor, " pos"]
    attention: Float[Tensor, "layer span"]  # the mean over heads and positions
    attention_entropy: Float[Tensor, " layer"]  # in nats, the mean over heads and positions


class Recorder:
    """Keeps the last `count` positions of whatever it is shown."""

    def __init__(self, count: int, spans: Sequence[Span]) -> None:
        self.count = count
        self._spans = spans
        self._mid: dict[int, Tensor] = {}
        self._out: dict[int, Tensor] = {}
        self._attention: dict[int, list[Float[Tensor, "row span+1"]]] = {}  # the last column is the entropy

    def add_to_mid(self, layer: int, states: States) -> None:
        """Called once, or for a parallel block with its input and with its attention's output."""
        self._mid[layer] = states[0, -self.count :] + self._mid.get(layer, 0)

    def keep_out(self, layer: int, states: States) -> None:
        self._out[layer] = states[0, -self.count :].clone()  # a view would keep the whole prompt alive

    def keep_pattern(self, layer: int, pattern: Float[Tensor, "1 head pos key"]) -> None:
        self.keep_attention(layer, pattern[0, :, -self.count :].float())

    def keep_attention(self, layer: int, rows: Float[Tensor, "head row key"]) -> None:
        """Takes the layer's next few rows."""
        per_key = rows.mean(0)
        columns = [per_key[:, start:end].sum(-1) for start, end in self._spans]
        logs = rows.clamp_min(torch.finfo(rows.dtype).tiny).log_()
        columns.append(-logs.mul_(rows).sum(-1).mean(0))
        self._attention.setdefault(layer, []).append(torch.stack(columns, -1))

    def capture(self, logits: Float[Tensor, "1 pos vocab"], target: Sequence[int], rows: Sequence[int] = ()) -> Capture:
        """`rows` are the kept positions that predict `target`: by default the first ones."""
        if not (self._out and self._attention.keys() == self._mid.keys() == self._out.keys()):
            raise InterpError(
                "Some layers of this model did not report their states: another library has probably replaced "
                "its modules. Pass that library's model object, or the model as transformers loads it."
            )
        rows = list(rows or range(len(target)))

        def stacked(by_layer: dict[int, Tensor]) -> Tensor:
            return torch.stack([by_layer[layer].to(logits.device) for layer in sorted(by_layer)])[:, rows]

        means = stacked({layer: torch.cat(parts) for layer, parts in self._attention.items()}).mean(1)
        logprobs = target_logprobs(logits[0, -self.count :][rows], target)
        return Capture(stacked(self._mid), stacked(self._out), logprobs, means[:, :-1], means[:, -1])


def target_logprobs(logits: Float[Tensor, "pos vocab"], target: Sequence[int]) -> Float[Tensor, " pos"]:
    return logits.log_softmax(-1, dtype=torch.float32)[list(range(len(target))), list(target)]


def first_of(output: Any) -> Tensor:
    """Some modules return their states alone, and some in a tuple."""
    return output[0] if isinstance(output, tuple) else output


@contextmanager
def recording(network: Any, recorder: Recorder) -> Iterator[None]:
    """Torch hooks that show the recorder each block's residuals, and its attention where the model returns that."""
    family = family_of(network.config)
    parallel = family.is_parallel(network.config)

    residuals = {}

    def entering(layer: int, _module: Any, inputs: tuple[Tensor, ...]) -> None:
        residuals[layer] = inputs[0]

    def attended(layer: int, _module: Any, _inputs: Any, output: tuple[Tensor, Tensor | None]) -> None:
        if parallel:
            recorder.add_to_mid(layer, output[0])
        if output[1] is not None:
            recorder.keep_pattern(layer, output[1])

    def leaving(layer: int, _module: Any, _inputs: Any, output: Any) -> None:
        recorder.add_to_mid(layer, residuals.pop(layer))
        recorder.keep_out(layer, first_of(output))

    with ExitStack() as hooks:
        for layer, block in enumerate(network.get_submodule(family.blocks)):
            start = block if parallel else block.get_submodule(family.before_ffn)
            # A user's hook that replaces the input of the FFN's norm leaves the residual stream as it was.
            hooks.enter_context(start.register_forward_pre_hook(partial(entering, layer), prepend=not parallel))
            hooks.enter_context(block.get_submodule(family.attention).register_forward_hook(partial(attended, layer)))
            hooks.enter_context(block.register_forward_hook(partial(leaving, layer)))
        yield
