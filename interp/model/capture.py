"""The fast pass: all targets at once, from where an earlier prompt differs, and nothing that nobody reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from interp.model.attention import READABLE, KeysAndValues, Reading
from interp.model.borrowing import attending_with, evaluating, replaced_forward
from interp.model.cpu import faster_products, trimming_heap
from interp.model.families import family_of
from interp.model.recording import Capture, Recorder, recording
from interp.text import Span


@dataclass(frozen=True)
class Start:
    """The keys and values of a prompt's first `length` tokens."""

    length: int = 0
    by_layer: KeysAndValues = field(default_factory=dict)

    def cut(self, length: int) -> "Start":
        return Start(length, {layer: (k[:, :, :length], v[:, :, :length]) for layer, (k, v) in self.by_layer.items()})


NO_START = Start()


def capture(
    network: Any,
    prompt_ids: Sequence[int],
    targets: Sequence[Sequence[int]],
    spans: Sequence[Span] = (),
    start: Start = NO_START,
    keep: int = 0,
) -> tuple[list[Capture], Start]:
    """Capture each target after the prompt, whose `start` is known. Also returns its first `keep` tokens' start."""
    ids, positions, branches = list(prompt_ids), list(range(len(prompt_ids))), [0] * len(prompt_ids)
    rows_of_target = []
    for branch, target in enumerate(targets, 1):
        fed = len(target) - 1  # the prompt's last token predicts the first; the last predicts nothing
        first_row = len(ids) - len(prompt_ids) + 1
        rows_of_target.append([0, *range(first_row, first_row + fed)])
        ids += target[:-1]
        positions += range(len(prompt_ids), len(prompt_ids) + fed)
        branches += [branch] * fed

    family = family_of(network.config)
    blocks = network.get_submodule(family.blocks)
    recorder = Recorder(len(ids) - len(prompt_ids) + 1, spans)
    inputs = torch.tensor([ids, positions, branches], device=network.device)
    reading = Reading(
        inputs[1], inputs[2], recorder.count, recorder.keep_attention, start.by_layer, keep, last_layer=len(blocks) - 1
    )
    with (
        evaluating(network),
        attending_with(network, READABLE),
        recording(network, recorder),
        faster_products(network),
        trimming_heap(blocks),
        _on_last_rows(blocks[-1].get_submodule(family.ffn), recorder.count),
    ):
        logits = network(
            input_ids=inputs[:1, start.length :],
            position_ids=inputs[1:2, start.length :],
            # Without a mask, positions that start again would be taken for separate sequences.
            attention_mask=torch.ones_like(inputs[:1, start.length :]),
            use_cache=False,
            logits_to_keep=recorder.count,
            reading=reading,
            return_dict=True,
        ).logits
        captures = [recorder.capture(logits, *pair) for pair in zip(targets, rows_of_target, strict=True)]
    return captures, Start(keep, reading.kept)


@contextmanager
def _on_last_rows(ffn: Any, count: int) -> Iterator[None]:
    forward = ffn.forward

    def shortened(states: Tensor) -> Tensor:
        return pad(forward(states[:, -count:]), (0, 0, states.shape[1] - count, 0))

    with replaced_forward(ffn, shortened):
        yield
