"""Activation patching: one pass's values at some positions, put into another pass.

A patch changes nothing before its first token, and nothing below its layer. So it starts from the keys and values and
from the residuals of the unpatched pass.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from interp.data.prompts.places import ANSWER
from interp.data.prompts.tokens import Prompt
from interp.model.forward.batching import Batcher, Cost, is_on_a_cpu
from interp.model.forward.hook_points import HookPoint, has_part, hook_point
from interp.model.forward.hooks import Hook, Part
from interp.model.forward.items import Item, Output, target_logprobs
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.runner import Runner
from interp.model.gradients import require_gradients
from interp.model.hardware import memory_guard
from interp.model.loaded import Model, require_finite
from interp.model.network import evaluating
from interp.model.sites import Site
from interp.probes.map_design import Cell
from interp.probes.pairing import PatchedRows

Target = Sequence[int]
Rows = Float[Tensor, "row width"]
Spans = Mapping[str, PatchedRows]
Change = Callable[[Rows, Rows], Rows]  # from the destination's rows and the source's, to the patched ones

_AT_THE_ANSWER = {ANSWER: PatchedRows()}
# A pass begins at the lowest layer of its patches. On a CPU this many rows keep the products at full speed.
_ROWS_IN_A_PASS_ON_A_CPU = 192


@dataclass(frozen=True)
class Patched:
    """Each target's log-probability: after each prompt as it is, and after the destination with each patch."""

    source: Float[np.ndarray, " target"]
    destination: Float[np.ndarray, " target"]
    patched: Float[np.ndarray, "patch target"]


class _Pass:
    """One prompt with its targets, unpatched. It keeps some parts at the read rows, and at the prompt's last rows."""

    def __init__(self, prompt: Prompt, targets: Sequence[Target], parts: Collection[Part], first_kept: int) -> None:
        self.prompt = prompt
        self.trunk_length = len(prompt.ids) - 1
        self.key_values = KeyValues(self.trunk_length)
        self.of_the_prompt: dict[tuple[Part, int], Rows] = {}
        self.of_targets: list[dict[tuple[Part, int], Rows]] = [{} for _ in targets]
        self._targets = targets
        self._parts = parts
        self._kept_count = self.trunk_length - first_kept

    def run(self, runner: Runner, prefix: KeyValues) -> Float[Tensor, " target"]:
        def keep_of_the_prompt(part: Part, layer: int, rows: Rows) -> None:
            self.of_the_prompt[part, layer] = rows[-self._kept_count :].clone()

        def keep(number: int, part: Part, layer: int, rows: Rows) -> None:
            self.of_targets[number][part, layer] = rows

        prompt_hooks = [Hook(part, partial(keep_of_the_prompt, part)) for part in self._parts if self._kept_count]
        items = [
            Item(
                self.prompt,
                target,
                [Hook(part, partial(keep, number, part)) for part in self._parts],
                prefix,
                keep=NO_PREFIX if number else self.key_values,
                prompt_hooks=prompt_hooks,
            )
            for number, target in enumerate(self._targets)
        ]
        return _totals(runner.forward(items))


class Patcher:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._runner = Runner(model.backend)
        self._batcher = Batcher(model.network)
        self._point_of = cache(self._hook_point)

    def patch(
        self,
        source: Prompt,
        destination: Prompt,
        targets: Sequence[Target],
        patches: Sequence[Collection[Cell]],
        spans: Spans = _AT_THE_ANSWER,
    ) -> Patched:
        """Make each patch in a pass of its own.

        Args:
            source: The prompt whose values are taken.
            destination: The prompt that gets them.
            targets: What follows both.
            patches: The cells that are patched together, for each patch.
            spans: The positions of each span that a cell names.
        """
        # Two spans may have the same positions, and one may have none at which the prompts differ.
        first_alike = {name: next(other for other in spans if spans[other] == rows) for name, rows in spans.items()}
        effective = [
            tuple(
                cell._replace(span=first_alike[cell.span]) for cell in cells if spans[cell.span] != PatchedRows((), 0)
            )
            for cells in patches
        ]
        distinct = [cells for cells in dict.fromkeys(effective) if cells]
        with memory_guard(f"patching a prompt of {len(destination.ids):,} tokens"):
            given = self._source_pass(source, targets, (cell for cells in distinct for cell in cells), spans)
            before = given.run(self._runner, NO_PREFIX)
            plain = _Pass(destination, targets, ["resid_post"], _first_position(spans.values(), destination))
            unpatched = plain.run(self._runner, given.key_values.cut(source.in_common(destination)))
            given.key_values = NO_PREFIX
            found = dict(zip(distinct, self._each(given, plain, targets, distinct, spans), strict=True))
        after = torch.stack([found.get(cells, unpatched) for cells in effective])
        require_finite(self._model, before, unpatched, after)
        return Patched(before.numpy(), unpatched.numpy(), after.numpy())

    def estimate(
        self, source: Prompt, destination: Prompt, targets: Sequence[Target], cells: Sequence[Cell], spans: Spans
    ) -> tuple[Patched, Float[np.ndarray, " cell"]]:
        """Attribution patching: each cell's change in the first target's lead over the second, from one backward pass.

        Every cell is patched by a share of 0. The gradient of that share is (source - destination) times the
        gradient of the activation.
        """
        require_gradients(self._model)
        runner = Runner(self._model.backend, through_library=False)
        with memory_guard(f"estimating the patches of a prompt of {len(destination.ids):,} tokens"):
            given = self._source_pass(source, targets, cells, spans)
            before = given.run(runner, NO_PREFIX)
            with evaluating(self._model.network, gradients=True):
                shares = torch.zeros(len(cells), requires_grad=True)
                prefix = given.key_values.cut(source.in_common(destination))
                items = self._items(given, destination, targets, self._by_a_share(cells, shares), spans)
                outputs = runner.forward([replace(item, prefix=prefix) for item in items], grad=True)
                first, second = (
                    target_logprobs(output.logits[: len(target)], target).sum()
                    for output, target in zip(outputs, targets, strict=True)
                    if output.logits is not None
                )
                (changes,) = torch.autograd.grad(first - second + 0 * shares.sum().to(first.device), shares)
        unpatched = _totals(outputs)
        require_finite(self._model, before, unpatched, changes)
        return Patched(before.numpy(), unpatched.numpy(), np.empty((0, len(targets)))), changes.double().numpy()

    def has(self, cell: Cell) -> bool:
        """Whether the model has that part in that layer."""
        family = self._model.family
        return has_part(family, self._model.network.get_submodule(family.blocks)[cell.layer], cell.part)

    def _hook_point(self, part: str, layer: int, head: int | None) -> HookPoint:
        return hook_point(self._model.network, self._model.family, Site(part, layer, index=head))  # type: ignore[arg-type]

    def _source_pass(self, source: Prompt, targets: Sequence[Target], cells: Iterable[Cell], spans: Spans) -> _Pass:
        parts = {part for cell in cells for part in self._point_of(cell.part, cell.layer, cell.head).parts}
        first = min((pair.source for rows in spans.values() for pair in rows.pairs), default=len(source.ids) - 1)
        return _Pass(source, targets, sorted(parts), first)

    def _each(
        self, given: _Pass, plain: _Pass, targets: Sequence[Target], patches: Sequence[Sequence[Cell]], spans: Spans
    ) -> list[Tensor]:
        network = self._model.network
        layers = range(self._model.layer_count)

        def stacked(kept: dict[tuple[Part, int], Rows]) -> Tensor | None:
            rows = [kept.pop(("resid_post", layer)).to(network.device) for layer in layers] if kept else []
            return torch.stack(rows) if rows else None

        of_the_prompt = stacked(plain.of_the_prompt)
        of_targets = [stacked(kept) for kept in plain.of_targets]
        prefix_of = cache(plain.key_values.cut)  # patches with the very same prefix share its keys in a pass

        def first_position(cells: Sequence[Cell]) -> int:
            return _first_position((spans[cell.span] for cell in cells), plain.prompt)

        def items_of(cells: Sequence[Cell]) -> list[Item]:
            changes = [(cell, partial(_replaced, self._point_of(cell.part, cell.layer, cell.head))) for cell in cells]
            items = self._items(given, plain.prompt, targets, changes, spans)
            prefix = prefix_of(first_position(cells))
            return [
                replace(item, prefix=prefix, resid_post=known, prompt_resid_post=of_the_prompt)
                for item, known in zip(items, of_targets, strict=True)
            ]

        def work(batch: list[Sequence[Cell]]) -> list[Tensor]:
            outputs = self._runner.forward([item for cells in batch for item in items_of(cells)])
            return list(_totals(outputs).view(len(batch), -1))

        def cost(cells: Sequence[Cell]) -> Cost:
            rows = plain.trunk_length - first_position(cells) + sum(map(len, targets))
            if not self._runner.packs(len(plain.prompt.ids) + max(map(len, targets))):
                return Cost(rows, most_together=1)
            return Cost(rows, most_together=max(1, _ROWS_IN_A_PASS_ON_A_CPU // rows) if is_on_a_cpu(network) else None)

        return self._batcher.map(patches, work, cost)

    def _by_a_share(self, cells: Sequence[Cell], shares: Float[Tensor, " cell"]) -> list[tuple[Cell, Change]]:
        """The heads of a layer have one change between them, with a share for each of their columns."""
        numbers = defaultdict(list)
        for number, cell in enumerate(cells):
            numbers[cell._replace(head=None if cell.head is None else 0)].append(number)

        def shifted(own: list[int], rows: Rows, source_rows: Rows) -> Rows:
            by_column = torch.zeros(rows.shape[1])
            for number in own:
                cell = cells[number]
                columns = self._point_of(cell.part, cell.layer, cell.head).columns
                by_column[slice(None) if columns is None else list(columns)] = shares[number]
            return rows + by_column.to(rows) * (source_rows - rows.detach())

        return [(cell, partial(shifted, own)) for cell, own in numbers.items()]

    def _items(
        self,
        given: _Pass,
        destination: Prompt,
        targets: Sequence[Target],
        changes: Sequence[tuple[Cell, Change]],
        spans: Spans,
    ) -> list[Item]:
        """An item for each target, with the hooks that make these changes."""
        prompt_hooks = []
        hooks: list[list[Hook]] = [[] for _ in targets]
        for cell, change in changes:
            patched = spans[cell.span]
            # A prompt's rows are counted from their end.
            taken = [pair.source - given.trunk_length for pair in patched.pairs]
            put = [pair.destination - (len(destination.ids) - 1) for pair in patched.pairs]
            for part in self._point_of(cell.part, cell.layer, cell.head).parts:
                place = part, cell.layer
                if patched.pairs:
                    function = partial(_changed, change, given.of_the_prompt[place], taken, put)
                    prompt_hooks.append(Hook(part, function, [cell.layer]))
                for own, kept in zip(hooks, given.of_targets, strict=True) if patched.read_rows != 0 else ():
                    rows = slice(patched.read_rows)
                    own.append(Hook(part, partial(_changed, change, kept[place], rows, rows), [cell.layer]))
        on_the_prompt = prompt_hooks or ()  # items with the very same ones share their prompt
        return [
            Item(destination, one, own, prompt_hooks=on_the_prompt) for one, own in zip(targets, hooks, strict=True)
        ]


def _first_position(spans: Iterable[PatchedRows], destination: Prompt) -> int:
    return min((pair.destination for rows in spans for pair in rows.pairs), default=len(destination.ids) - 1)


def _changed(
    change: Change, source: Rows, taken: list[int] | slice, put: list[int] | slice, _layer: int, rows: Rows
) -> Rows:
    changed = rows.clone()
    changed[put] = change(rows[put], source[taken])
    return changed


def _replaced(point: HookPoint, rows: Rows, source_rows: Rows) -> Rows:
    if point.columns is None:
        return source_rows
    columns = list(point.columns)
    changed = rows.clone()
    changed[:, columns] = source_rows[:, columns]
    return changed


def _totals(outputs: Sequence[Output]) -> Float[Tensor, " item"]:
    """Each target's log-probability, summed in float64 after one copy from the device."""
    logprobs = torch.cat([output.logprobs for output in outputs]).cpu().double()
    return torch.stack([part.sum() for part in logprobs.split([len(output.logprobs) for output in outputs])])
