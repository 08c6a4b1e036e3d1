"""One teacher-forced pass, of which only the positions that predict the target are kept."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.errors import InterpError
from interp.model.attention import Reading, readable_attention
from interp.model.families import family_of
from interp.model.prefix import cache_argument, evaluating
from interp.text import Span


@dataclass(frozen=True)
class Capture:
    """What the model held at the positions that predict one target."""

    mid: Float[Tensor, "layer pos d_model"]  # after attention, before the FFN's norm
    out: Float[Tensor, "layer pos d_model"]  # the block's output
    logprobs: Float[Tensor, " pos"]
    attention: Float[Tensor, "layer span"]  # the mean over heads and positions
    attention_entropy: Float[Tensor, " layer"]  # in nats, the mean over heads and positions


class _Recorder:
    """Keeps the last `count` positions of whatever the hooks see."""

    def __init__(self, count: int, spans: Sequence[Span]) -> None:
        self.count, self.spans = count, spans
        self.mid: dict[int, Tensor] = {}
        self.out: dict[int, Tensor] = {}
        self.attention: dict[int, list[Float[Tensor, "row span+1"]]] = {}  # the last column is the entropy

    def keep_mid(self, layer: int, _module: Any, inputs: tuple[Tensor, ...]) -> None:
        self.mid[layer] = inputs[0][0, -self.count :].clone()  # a view would keep the whole prompt alive

    def keep_out(self, layer: int, _module: Any, _inputs: Any, output: Tensor) -> None:
        self.out[layer] = output[0, -self.count :].clone()

    def keep_attention(self, layer: int, rows: Float[Tensor, "head row key"]) -> None:
        per_key = rows.mean(0)
        columns = [per_key[:, start:end].sum(-1) for start, end in self.spans]
        columns.append(torch.special.entr(rows).sum(-1).mean(0))
        self.attention.setdefault(layer, []).append(torch.stack(columns, -1))


@contextmanager
def _recording(network: Any, recorder: _Recorder) -> Iterator[None]:
    family = family_of(network.config.model_type)
    with ExitStack() as hooks:
        for layer, block in enumerate(network.get_submodule(family.blocks)):
            before_ffn = block.get_submodule(family.before_ffn)
            hooks.enter_context(before_ffn.register_forward_pre_hook(partial(recorder.keep_mid, layer)))
            hooks.enter_context(block.register_forward_hook(partial(recorder.keep_out, layer)))
        yield


def capture(
    network: Any,
    prompt_ids: Sequence[int],
    targets: Sequence[Sequence[int]],
    spans: Sequence[Span] = (),
    cache: Any = None,
) -> list[Capture]:
    """Capture each target after the same prompt, in one pass. `cache` holds the prompt's start, and is kept so."""
    ids, positions, branches = list(prompt_ids), list(range(len(prompt_ids))), [0] * len(prompt_ids)
    rows_of_target = []
    for branch, target in enumerate(targets, 1):
        fed = len(target) - 1  # the prompt's last token predicts the first; the last predicts nothing
        first_row = len(ids) - len(prompt_ids) + 1
        rows_of_target.append([0, *range(first_row, first_row + fed)])
        ids += target[:-1]
        positions += range(len(prompt_ids), len(prompt_ids) + fed)
        branches += [branch] * fed

    def tensor(values: Sequence[int]) -> Tensor:
        return torch.tensor(values, device=network.device)

    cached = 0 if cache is None else cache.get_seq_length()
    recorder = _Recorder(len(ids) - len(prompt_ids) + 1, spans)
    later_count = recorder.count - len(targets[0])
    with evaluating(network), readable_attention(network), _recording(network, recorder):
        logits = network(
            input_ids=tensor(ids[cached:])[None],
            position_ids=tensor(positions[cached:])[None],
            # Without a mask, positions that start again would be taken for separate sequences.
            attention_mask=tensor([1] * len(ids))[None],
            use_cache=cache is not None,
            logits_to_keep=recorder.count,
            reading=Reading(tensor(positions), tensor(branches), recorder.count, later_count, recorder.keep_attention),
            return_dict=True,
            **cache_argument(network, cache),
        ).logits[0]
        if cache is not None:
            cache.crop(cached - len(ids))
        return _split(recorder, logits, targets, rows_of_target)


def _split(
    recorder: _Recorder, logits: Tensor, targets: Sequence[Sequence[int]], rows_of_target: list[list[int]]
) -> list[Capture]:
    if not recorder.attention.keys() == recorder.mid.keys() == recorder.out.keys():
        raise InterpError(
            "Some layers of this model did not report their states: another library has probably replaced "
            "its modules. Pass the model as transformers loads it."
        )
    layers = sorted(recorder.out)
    mid = torch.stack([recorder.mid[layer].to(logits.device) for layer in layers])
    out = torch.stack([recorder.out[layer].to(logits.device) for layer in layers])
    attention = torch.stack([torch.cat(recorder.attention[layer]).to(logits.device) for layer in layers])
    logprobs = logits.log_softmax(-1, dtype=torch.float32)
    captures = []
    for target, rows in zip(targets, rows_of_target, strict=True):
        means = attention[:, rows].mean(1)
        captures.append(Capture(mid[:, rows], out[:, rows], logprobs[rows, list(target)], means[:, :-1], means[:, -1]))
    return captures
