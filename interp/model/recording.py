"""What is kept of a pass: the few positions that predict a target. Every back end reports to a `Recorder`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from interp.errors import InterpError
from interp.model.families import Family
from interp.text import Span

States = Float[Tensor, "1 pos d_model"]
AttentionRows = Float[Tensor, "head row key"]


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


class AttentionMatrices:
    """The attention probabilities of some layers, filled in as their rows arrive."""

    def __init__(self, layers: Sequence[int], rows: int, keys: int) -> None:
        self._places = {layer: place for place, layer in enumerate(layers)}
        self._filled = dict.fromkeys(layers, 0)
        self._size = rows, keys
        self.values = torch.empty(0)

    def add(self, layer: int, rows: AttentionRows) -> None:
        """Takes the layer's next few rows. The keys that they lack lie after them, and get no attention."""
        if layer not in self._places:
            return
        heads, count, keys = rows.shape
        if not self.values.numel():
            with torch.inference_mode(False):  # users get this tensor, and may change it
                self.values = torch.zeros(len(self._places), heads, *self._size, device=rows.device)
        first = self._filled[layer]
        self.values[self._places[layer], :, first : first + count, :keys] = rows
        self._filled[layer] += count


class Recorder:
    """Keeps the last `count` positions of whatever it is shown.

    Of attention it keeps the sums on `spans`, and the probabilities themselves only if it is given `matrices`.
    """

    def __init__(self, count: int, spans: Sequence[Span], matrices: AttentionMatrices | None = None) -> None:
        self.count = count
        self.attention_rows = count  # how many of the last rows of attention it must be shown
        self._spans = spans
        self._matrices = matrices
        self._pre_ffn: dict[int, Tensor] = {}
        self._post_ffn: dict[int, Tensor] = {}
        self._attention: dict[int, list[Float[Tensor, "row span+1"]]] = {}  # the last column is the entropy

    def add_to_pre_ffn(self, layer: int, states: States) -> None:
        """Called once, or for a parallel block with its input and with its attention's output."""
        self._pre_ffn[layer] = states[0, -self.count :] + self._pre_ffn.get(layer, 0)

    def keep_post_ffn(self, layer: int, states: States) -> None:
        self._post_ffn[layer] = states[0, -self.count :].clone()  # a view would keep the whole prompt alive

    def keep_pattern(self, layer: int, pattern: Float[Tensor, "1 head pos key"]) -> None:
        self.keep_attention(layer, pattern[0, :, -self.attention_rows :].float())

    def keep_attention(self, layer: int, rows: AttentionRows) -> None:
        """Takes the layer's next few rows."""
        if self._matrices:
            self._matrices.add(layer, rows)
        per_key = rows.mean(0)
        columns = [per_key[:, start:end].sum(-1) for start, end in self._spans]
        logs = rows.clamp_min(torch.finfo(rows.dtype).tiny).log_()
        columns.append(-logs.mul_(rows).sum(-1).mean(0))
        self._attention.setdefault(layer, []).append(torch.stack(columns, -1))

    def recorded(
        self,
        logits: Float[Tensor, "1 pos vocab"],
        target: Sequence[int],
        rows: Sequence[int] = (),
        keys: Sequence[int] = (),
    ) -> Recorded:
        """What belongs to one target.

        Args:
            logits: Those of at least the kept positions.
            target: The target's token ids.
            rows: The kept positions that predict them. By default these are the first ones.
            keys: The prompt and the target but for its last token, where the pass held other targets too.
        """
        if not (self._post_ffn and self._attention.keys() == self._pre_ffn.keys() == self._post_ffn.keys()):
            raise InterpError(
                "Some layers of this model did not report their states: another library has probably replaced "
                "its modules. Pass that library's model object, or the model as transformers loads it."
            )
        rows = list(rows or range(len(target)))

        def stacked(by_layer: dict[int, Tensor]) -> Tensor:
            return torch.stack([by_layer[layer].to(logits.device) for layer in sorted(by_layer)])[:, rows]

        sums = {layer: torch.cat(parts)[-self.count :] for layer, parts in self._attention.items()}
        means = stacked(sums).mean(1)
        return Recorded(
            pre_ffn=stacked(self._pre_ffn),
            post_ffn=stacked(self._post_ffn),
            logprobs=target_logprobs(logits[0, -self.count :][rows], target),
            span_attention=means[:, :-1],
            attention_entropy=means[:, -1],
            attention=self._matrices_at(rows, keys),
        )

    def _matrices_at(self, rows: list[int], keys: Sequence[int]) -> Tensor | None:
        if not self._matrices:
            return None
        with torch.inference_mode(False):
            matrices = self._matrices.values[:, :, -self.count :][:, :, rows]
            return pad(matrices[..., list(keys)], (0, 1)) if keys else matrices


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


def matrices_of(layers: Sequence[int], rows: int, keys: int) -> AttentionMatrices | None:
    return AttentionMatrices(layers, rows, keys) if layers else None


def target_logprobs(logits: Float[Tensor, "pos vocab"], target: Sequence[int]) -> Float[Tensor, " pos"]:
    return logits.log_softmax(-1, dtype=torch.float32)[list(range(len(target))), list(target)]


def first_of(output: Any) -> Tensor:
    """Some modules return their states alone, and some in a tuple."""
    return output[0] if isinstance(output, tuple) else output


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
