"""Many responses at once on a CPU. What their prompts share is held once, and a finished response costs nothing."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding_bag

from interp.data.prompts.tokens import Prompt
from interp.model.forward.attention import OWN_ATTENTION, Attended, Queries, Scoring
from interp.model.forward.batching import Batcher, Cost
from interp.model.forward.fed_tokens import Fed
from interp.model.forward.items import Inputs
from interp.model.forward.key_values import Keys, KeyValues
from interp.model.forward.runner import Runner, prefill_item
from interp.model.forward.steered_heads import steering_hooks
from interp.model.products import at_least_float32


class Steps:
    """The layout of passes that feed one token to each of a batch of sequences.

    Their keys and values have their room from the start, and are kept in float32: a CPU's SDPA is several times slower
    for a single query than two plain products are. The rows that still run come first, so a step reads no others.
    """

    def __init__(self, runner: Runner, prompts: Sequence[Prompt], prefix: KeyValues, most_steps: int) -> None:
        """Read all but the last token of each prompt. `prefix` is what all of them begin with."""
        self._runner = runner
        self._prompts = prompts
        self._running = list(range(len(prompts)))  # the prompt that each row of the keys and values belongs to
        self._filled = max(len(prompt.ids) for prompt in prompts) - 1 - prefix.length
        self._shared = KeyValues(prefix.length)
        for layer, (key, value) in prefix.by_layer.items():
            self._shared.by_layer[layer] = (
                at_least_float32(key[:, :, : prefix.length]),
                at_least_float32(value[:, :, : prefix.length]),
            )
        self._own = KeyValues(self._filled + most_steps)
        self._positions, self._unseen = self._layout()
        self._prefill(prefix)

    def step(self, tokens: Int[Tensor, " row"], is_running: Sequence[bool]) -> Float[Tensor, "row vocab"]:
        """Feed each row a token, first its prompt's last. Returns the logits, which are 0 for a finished row."""
        self._drop_finished(is_running)
        rows = torch.tensor(self._running)
        self._filled += 1
        positions = self._positions[rows, self._shared.length + self._filled - 1, None]
        keywords = {"position_ids": positions, "use_cache": False, "layout": self}
        sets = [self._prompts[row].head_factors for row in self._running]
        own_set = torch.arange(1, len(sets) + 1)[:, None]
        steering = steering_hooks(self._runner.network, sets, lambda _: own_set)
        fed = [
            Fed(self._prompts[prompt].placed, row, 0, positions[row].tolist())
            for row, prompt in enumerate(self._running)
            if self._prompts[prompt].placed
        ]
        of_running = self._runner.call(Inputs(tokens[rows, None], keywords, OWN_ATTENTION, fed=fed), steering)
        logits = torch.zeros(len(self._prompts), of_running.shape[-1])
        logits[rows] = of_running[:, -1].float()
        return logits

    def attend(self, query: Queries, key: Keys, value: Keys, scoring: Scoring) -> Attended:
        keys, values = self._with_newest(scoring.layer, key, value)
        rows, kv_heads = key.shape[:2]
        grouped = (at_least_float32(query) * scoring.scaling).view(rows, kv_heads, -1, query.shape[-1])
        scores = (keys[:rows, :, : self._filled] @ grouped.mT).mT
        shared = self._shared.by_layer.get(scoring.layer)
        if shared:
            scores = torch.cat([_for_all_rows(grouped, shared[0][0].mT), scores], -1)
        scores = scoring.capped(scores).masked_fill_(self._hidden(scoring.window)[:, None, None], -torch.inf)
        probabilities = scoring.softmax(scores.flatten(1, 2)[:, :, None]).view(scores.shape)
        mixed = _weighted_sums(probabilities[..., self._shared.length :], values)
        if shared:
            mixed += _for_all_rows(probabilities[..., : self._shared.length], shared[1][0])
        return mixed.view(rows, 1, -1, mixed.shape[-1]).to(query.dtype)

    def _layout(self) -> tuple[Tensor, Tensor]:
        """Each key's position, and whether it is padding or blocked. Padding follows the prefix."""
        shared = self._shared.length
        positions = torch.arange(shared + self._own.length).repeat(len(self._prompts), 1)
        unseen = torch.zeros_like(positions, dtype=torch.bool)
        for row, prompt in enumerate(self._prompts):
            padding = shared + self._filled - (len(prompt.ids) - 1)
            positions[row, shared:] -= padding
            unseen[row, shared : shared + padding] = True
            for first, end in prompt.blocked:
                unseen[row] |= (positions[row] >= first) & (positions[row] < end)
        return positions, unseen

    def _hidden(self, window: int | None) -> Tensor:
        seen = self._shared.length + self._filled
        hidden = self._unseen[self._running, :seen]
        if not window:
            return hidden
        positions = self._positions[self._running, :seen]
        return hidden | (positions <= positions[:, -1:] - window)

    def _prefill(self, prefix: KeyValues) -> None:
        """Prompts that differ only in how they will be steered are read once."""
        rows_of = defaultdict(list)
        for row, prompt in enumerate(self._prompts):
            if len(prompt.ids) - 1 > prefix.length:
                rows_of[prompt.ids, prompt.blocked, prompt.placed].append(row)

        def read(prompts: list[Prompt]) -> list[KeyValues]:
            items = [prefill_item(prompt, prefix) for prompt in prompts]
            self._runner.forward(items)
            return [item.keep for item in items]

        distinct = [Prompt(ids, blocked=blocked, placed=placed) for ids, blocked, placed in rows_of]
        batcher = Batcher(self._runner.network)
        for batch in batcher.batches(distinct, read, lambda prompt: Cost(len(prompt.ids) - prefix.length)):
            for prompt, own in batch:
                columns = slice(self._filled - (own.length - prefix.length), self._filled)
                for layer, parts in own.by_layer.items():
                    for kept, part in zip(self._room_in(layer, *parts), parts, strict=True):
                        kept[rows_of[prompt.ids, prompt.blocked, prompt.placed], :, columns] = at_least_float32(
                            part[:, :, prefix.length :]
                        )

    def _room_in(self, layer: int, key: Keys, value: Keys) -> tuple[Keys, Keys]:
        def empty_like(part: Keys) -> Keys:
            return at_least_float32(part[:0]).new_zeros(
                len(self._prompts), part.shape[1], self._own.length, part.shape[3]
            )

        if layer not in self._own.by_layer:
            self._own.by_layer[layer] = empty_like(key), empty_like(value)
        return self._own.by_layer[layer]

    def _with_newest(self, layer: int, key: Keys, value: Keys) -> tuple[Keys, Keys]:
        """The whole room of the layer's keys and of its values."""
        room = self._room_in(layer, key, value)
        for kept, part in zip(room, (key, value), strict=True):
            kept[: len(part), :, self._filled - 1] = part[:, :, 0]
        return room

    def _drop_finished(self, is_running: Sequence[bool]) -> None:
        """The last row takes a finished one's place, so nothing else is copied."""
        for place in reversed(range(len(self._running))):
            if is_running[self._running[place]]:
                continue
            last = len(self._running) - 1
            for kept in (kept for parts in self._own.by_layer.values() for kept in parts if place != last):
                kept[place, :, : self._filled] = kept[last, :, : self._filled]
            self._running[place] = self._running[last]
            self._running.pop()


def _weighted_sums(weights: Float[Tensor, "row kv_head group key"], room: Tensor) -> Tensor:
    """`weights @` the first rows and keys of `room`. With so few queries, `embedding_bag` is four times as fast."""
    rows, kv_heads, group, count = weights.shape
    firsts = torch.arange(rows * kv_heads).repeat_interleave(group) * room.shape[2]
    places = firsts[:, None] + torch.arange(count)
    sums = embedding_bag(places, room.flatten(0, 2), per_sample_weights=weights.flatten(0, 2), mode="sum")
    return sums.view(rows, kv_heads, group, -1)


def _for_all_rows(grouped: Float[Tensor, "row kv_head group n"], shared: Float[Tensor, "kv_head n m"]) -> Tensor:
    """One product for each of the shared heads, which are then read once and not once for each row."""
    product = grouped.transpose(0, 1).flatten(1, 2) @ shared
    return product.unflatten(1, (len(grouped), -1)).transpose(0, 1)
