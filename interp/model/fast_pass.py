"""The fast pass: all targets at once, from where an earlier prompt differs, and nothing that nobody reads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from interp.model.attention import READABLE, KeysAndValues, Reading
from interp.model.cpu import faster_products, trimming_heap
from interp.model.families import Family, family_of
from interp.model.network import attending_with, evaluating, replaced_forward
from interp.model.recording import Recorded, Recorder, matrices_of, recording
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
    family: Family | None = None,
    attention_layers: Sequence[int] = (),
) -> tuple[list[Recorded], Start]:
    """Record each target after the prompt.

    Args:
        network: The transformers model.
        prompt: The prompt.
        targets: The token ids of each target.
        start: The keys and values of the prompt's first tokens, where they are known.
        keep: How many of the prompt's first tokens a later pass will start from.
        family: The network's layout, unless that is the built-in one of its type.
        attention_layers: The layers whose attention matrices are kept.

    Returns:
        What was recorded of each target, and the start of the first `keep` tokens.
    """
    family = family_of(network.config, family)
    blocks = network.get_submodule(family.blocks)
    # Row 0 is the prompt's last token, which predicts each target's first. A target's last token predicts nothing.
    branches = [target[:-1] for target in targets]
    edges = list(accumulate(map(len, branches), initial=1))
    count = edges[-1]
    row_0 = len(prompt.ids) - 1
    recorder = Recorder(count, prompt.spans, matrices_of(attention_layers, count, row_0 + count))
    options = {"report": recorder.keep_attention, "keep": keep, "last_layer": len(blocks) - 1}
    with recording(network, family, recorder), _on_last_rows(blocks[-1].get_submodule(family.ffn), count):
        logits, kept = _branching_pass(
            network, family, prompt.ids, branches, start, count, blocked=prompt.blocked, **options
        )
    recorded = []
    with torch.inference_mode():
        for target, (first, stop) in zip(targets, pairwise(edges), strict=True):
            keys = [*range(row_0 + 1), *range(row_0 + first, row_0 + stop)]
            recorded.append(recorder.recorded(logits, target, [0, *range(first, stop)], keys))
    return recorded, kept


def _unread(_layer: int, _rows: Tensor) -> None:
    """For a pass whose attention nobody looks at."""


def start_of(network: Any, family: Family, prompt: Prompt, known: Start) -> Start:
    """Of all of the prompt but its last token, which is read."""
    trunk = prompt.ids[:-1]
    known = known.cut(len(trunk) - 1) if known.length >= len(trunk) else known
    options = {"report": _unread, "keep": len(trunk), "blocked": prompt.blocked}
    return _branching_pass(network, family, trunk, [], known, 1, **options)[1]


def continue_with(
    network: Any,
    family: Family,
    prompt: Prompt,
    start: Start,
    targets: Sequence[Sequence[int]],
    report: Callable[[int, Tensor], None] = _unread,
) -> Float[Tensor, "1 row vocab"]:
    """The logits that predict each target in turn, after `start_of` the prompt. No row serves two targets."""
    branches = [[prompt.ids[-1], *target[:-1]] for target in targets]
    count = sum(map(len, targets))
    options = {"report": report, "blocked": prompt.blocked}
    return _branching_pass(network, family, prompt.ids[:-1], branches, start, count, **options)[0]


def _branching_pass(
    network: Any,
    family: Family,
    trunk: Sequence[int],
    branches: Sequence[Sequence[int]],
    start: Start,
    count: int,
    **options: Any,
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
        trimming_heap(network.get_submodule(family.blocks)),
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
