"""The fast pass: all targets at once, from where an earlier prompt differs, and nothing that nobody reads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from interp.model.attention import READABLE, KeysAndValues, Reading
from interp.model.cpu import faster_products, trimming_heap
from interp.model.families import family_of
from interp.model.network import attending_with, evaluating, replaced_forward
from interp.model.recording import Capture, Recorder, recording
from interp.prompts.tokens import Prompt


@dataclass(frozen=True)
class Start:
    """The keys and values of a prompt's first `length` tokens."""

    length: int = 0
    by_layer: KeysAndValues = field(default_factory=dict)

    def cut(self, length: int) -> "Start":
        length = min(length, self.length)
        return Start(length, {layer: (k[:, :, :length], v[:, :, :length]) for layer, (k, v) in self.by_layer.items()})


NO_START = Start()


def capture(
    network: Any,
    prompt: Prompt,
    targets: Sequence[Sequence[int]],
    start: Start = NO_START,
    keep: int = 0,
) -> tuple[list[Capture], Start]:
    """Capture each target after the prompt, whose `start` is known. Also returns its first `keep` tokens' start."""
    rows_of_target = []
    count = 1
    for target in targets:  # the prompt's last token predicts the first; the last predicts nothing
        rows_of_target.append([0, *range(count, count + len(target) - 1)])
        count += len(target) - 1
    family = family_of(network.config)
    blocks = network.get_submodule(family.blocks)
    recorder = Recorder(count, prompt.spans)
    options = {"report": recorder.keep_attention, "keep": keep, "last_layer": len(blocks) - 1}
    with recording(network, recorder), _on_last_rows(blocks[-1].get_submodule(family.ffn), count):
        branches = [target[:-1] for target in targets]
        logits, kept = _branching_pass(network, prompt.ids, branches, start, count, blocked=prompt.blocked, **options)
        with torch.inference_mode():
            return [recorder.capture(logits, *pair) for pair in zip(targets, rows_of_target, strict=True)], kept


def _unread(_layer: int, _rows: Tensor) -> None:
    """For a pass whose attention nobody looks at."""


def start_of(network: Any, prompt: Prompt, known: Start) -> Start:
    """Of all of the prompt but its last token, which is read."""
    trunk = prompt.ids[:-1]
    known = known.cut(len(trunk) - 1) if known.length >= len(trunk) else known
    return _branching_pass(network, trunk, [], known, 1, report=_unread, keep=len(trunk), blocked=prompt.blocked)[1]


def continue_with(
    network: Any,
    prompt: Prompt,
    start: Start,
    targets: Sequence[Sequence[int]],
    report: Callable[[int, Tensor], None] = _unread,
) -> Float[Tensor, "1 row vocab"]:
    """The logits that predict each target in turn, after `start_of` the prompt. No row serves two targets."""
    branches = [[prompt.ids[-1], *target[:-1]] for target in targets]
    count = sum(map(len, targets))
    return _branching_pass(network, prompt.ids[:-1], branches, start, count, report=report, blocked=prompt.blocked)[0]


def _branching_pass(
    network: Any, trunk: Sequence[int], branches: Sequence[Sequence[int]], start: Start, count: int, **options: Any
) -> tuple[Float[Tensor, "1 row vocab"], Start]:
    """The last `count` logits, where each branch continues the trunk as if alone. `options` are the `Reading`'s."""
    ids = list(trunk)
    positions = list(range(len(trunk)))
    numbers = [0] * len(trunk)
    for number, branch in enumerate(branches, 1):
        ids += branch
        positions += range(len(trunk), len(trunk) + len(branch))
        numbers += [number] * len(branch)
    inputs = torch.tensor([ids, positions, numbers], device=network.device)
    reading = Reading(inputs[1], inputs[2], count, earlier=start.by_layer, **options)
    with (
        evaluating(network),
        attending_with(network, READABLE),
        faster_products(network),
        trimming_heap(network.get_submodule(family_of(network.config).blocks)),
    ):
        logits = network(
            input_ids=inputs[:1, start.length :],
            position_ids=inputs[1:2, start.length :],
            # Without a mask, positions that start again would be taken for separate sequences.
            attention_mask=torch.ones_like(inputs[:1, start.length :]),
            use_cache=False,
            logits_to_keep=count,
            reading=reading,
            return_dict=True,
        ).logits
    return logits, Start(reading.keep, reading.kept)


@contextmanager
def _on_last_rows(ffn: Any, count: int) -> Iterator[None]:
    forward = ffn.forward

    def shortened(states: Tensor) -> Tensor:
        return pad(forward(states[:, -count:]), (0, 0, states.shape[1] - count, 0))

    with replaced_forward(ffn, shortened):
        yield
