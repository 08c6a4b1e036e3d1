"""`Runner`: the only caller of the network, beside transformers' own `generate` and the checks that must be plain."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.data.prompts.tokens import Prompt
from interp.model.cpu import faster_matmuls, heap_trimmer
from interp.model.forward.backends import TRANSFORMERS, Backend
from interp.model.forward.fed_tokens import feeding
from interp.model.forward.hooks import Hook, apply_hooks
from interp.model.forward.items import Inputs, Item, Output, target_logprobs
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.packed import Packed
from interp.model.forward.read_rows import ReadRows
from interp.model.forward.single import Single
from interp.model.forward.skipping import BlockSkipper, short_last_block
from interp.model.forward.span_attention import PatternViewer
from interp.model.forward.trees import sharing_a_prompt
from interp.model.in_place_modules import in_place_modules
from interp.model.lens import Lens
from interp.model.network import evaluating

_EAGER_TOKENS_AT_A_TIME = 512  # eager attention holds this many rows of its matrix
_LOGITS_AT_A_TIME = 2**24


class Runner:
    """Runs items through one model, with every saving that leaves their values as they are."""

    def __init__(self, backend: Backend, *, through_library: bool = True) -> None:
        """Prepare for one model.

        Args:
            backend: The model's back end.
            through_library: Whether TransformerLens or nnsight makes the passes, where it is the back end.
                Gradients and generation go past it, but keep the hooks and edits that the user made with it.
        """
        self.network = backend.network
        self._backend = backend
        self._uses_library = through_library and backend.name != TRANSFORMERS
        self._is_prepared = False
        self._skipper = BlockSkipper(backend)

    @property
    def has_own_attention(self) -> bool:
        """Whether interp's attention function takes the place of the model's."""
        return self._backend.family.fast_attention and not (self._uses_library or self._backend.is_the_users)

    def packs(self, length: int) -> bool:
        """Whether items of this length share a pass."""
        return self.has_own_attention and self._backend.allows_shortcuts(length)

    def resumes(self, prompt: Prompt, length: int) -> bool:
        """Whether an item of this prompt and this length takes a prefix, and leaves one."""
        if self._uses_library or not self._backend.allows_shortcuts(length):
            return False
        return self.has_own_attention or not (prompt.blocked or prompt.head_factors)

    def forward(self, items: Sequence[Item], hooks: Sequence[Hook] = (), *, grad: bool = False) -> list[Output]:
        """Run the items: in one pass where the model allows that, and else one after the other.

        Args:
            items: The sequences. One may take as its prefix what an earlier one keeps.
            hooks: They act in each pass, on all of its positions and before the items' own hooks.
            grad: Whether the logits and the activations carry gradients.

        Returns:
            The output of each item.
        """
        longest_packed = self._backend.longest_with_shortcuts() if self.has_own_attention else 0
        outputs: list[Output] = []
        with self.prepared(grad=grad), _forgetting_after_an_error(items):
            for packs, run in groupby(items, key=lambda item: item.length <= longest_packed and not item.whole):
                if packs:
                    outputs += self._packed(list(run), hooks, grad)
                    continue
                for together in sharing_a_prompt(list(run)):
                    outputs += self._one_by_one(together, hooks)
        return outputs

    def prefill(
        self, prompt: Prompt, known: KeyValues = NO_PREFIX, hooks: Sequence[Hook] = (), *, target_length: int = 0
    ) -> KeyValues:
        """The keys and values of all of a prompt but its last token, or none if the model cannot resume from them.

        Args:
            prompt: The prompt.
            known: Those of its first tokens.
            hooks: They act on the tokens that are fed.
            target_length: The length of the longest target that will follow.
        """
        if len(prompt.ids) < 2 or not self.resumes(prompt, len(prompt.ids) + target_length):
            return NO_PREFIX
        item = prefill_item(prompt, known)
        self.forward([item], hooks)
        return item.keep

    def call(self, inputs: Inputs, hooks: Sequence[Hook] = ()) -> Float[Tensor, "row pos vocab"]:
        """One pass, for inputs that are laid out already. It returns no rows unless the inputs need logits."""
        with self.prepared(), feeding(lambda _: inputs.fed):
            if self._uses_library:
                return self._backend.forward(inputs, hooks)
            return Backend.forward(self._backend, inputs, hooks)

    @contextmanager
    def prepared(self, *, grad: bool = False) -> Iterator[None]:
        """The network as each pass needs it. A loop of many small passes enters this once."""
        if self._is_prepared:
            yield
            return
        with ExitStack() as changes:
            changes.enter_context(evaluating(self.network, gradients=grad))
            if not (grad or self._uses_library):
                if self._backend.allows_shortcuts(1) and self.has_own_attention:
                    changes.enter_context(in_place_modules(self.network))
                changes.enter_context(faster_matmuls(self.network))
            if not self._uses_library:
                changes.enter_context(self._backend.with_the_users_edits())
            self._is_prepared = True
            changes.callback(setattr, self, "_is_prepared", False)
            yield

    def _packed(self, items: Sequence[Item], hooks: Sequence[Hook], grad: bool) -> list[Output]:
        layout = Packed(self.network, items, hooks, is_whole=False)
        read = layout.read_rows
        all_hooks = [*layout.hooks(), *hooks, *read.item_hooks(self._backend.layer_count)]
        if grad:
            return _outputs_of_logits(read, self.call(layout.inputs(needs_logits=True), all_hooks))
        final = []
        all_hooks.append(Hook("final_in", lambda _, states: final.append(read.of(states)[0])))
        all_hooks.append(Hook("resid_pre", heap_trimmer()))
        with ExitStack() as savings:
            resuming = savings.enter_context(self._skipper.skipping_known_blocks(layout))
            if len(read) < layout.fed_count and not hooks:
                savings.enter_context(short_last_block(self.network, self._backend.family, layout))
            self.call(layout.inputs(needs_logits=False), [*resuming, *all_hooks])
        return self._outputs_of_states(read, final[0])

    def _one_by_one(self, items: Sequence[Item], hooks: Sequence[Hook]) -> Iterator[Output]:
        """The items have one prompt. Under a user's hooks each gets a whole pass, which is what those expect."""
        first = items[0]
        is_whole = first.whole or first.prompt_hooks
        resumes = not is_whole and self.resumes(first.prompt, max(item.length for item in items))
        cache = self._eager_prefill(first, hooks) if resumes and not self.has_own_attention else None
        for item in items:
            layout: Packed | Single
            if self.has_own_attention:
                layout = Packed(self.network, [item], hooks, is_whole=True)
                inputs = layout.inputs(needs_logits=True)
                own_hooks = layout.hooks()
            else:
                layout = Single(self.network, item, cache)
                inputs = layout.inputs()
                own_hooks = layout.hooks()
            read = layout.read_rows
            logits = self.call(inputs, [*own_hooks, *hooks, *read.item_hooks(self._backend.layer_count)])
            self._show_absent_attention(item, hooks)
            if cache is not None:
                item.keep.keep_from(cache)
                cache.crop(-len(item.target) - 1)
            yield from _outputs_of_logits(read, logits[:, -len(item.target) - 1 :])

    def _show_absent_attention(self, item: Item, hooks: Sequence[Hook]) -> None:
        """A hybrid's layer without attention has a pattern of NaN, so that nothing takes it for attention of 0."""
        if not (layers := self._backend.layers_without_attention):
            return
        heads = self.network.config.get_text_config().num_attention_heads
        absent = torch.full((), torch.nan, device=self.network.device).expand(heads, item.length, item.length)
        viewer = PatternViewer(item)
        for layer in layers:
            viewer.show(layer, absent[:, : item.row_count])
            if item.whole:
                apply_hooks(hooks, "pattern", layer, absent)

    def _eager_prefill(self, item: Item, hooks: Sequence[Hook]) -> Any:
        """transformers' cache for all of the prompt but its last token, a piece at a time."""
        ids = item.prompt.ids[:-1]
        prefix = item.prefix.cut(len(ids)) if item.prefix.by_layer else NO_PREFIX
        cache = prefix.as_cache()
        for first in range(prefix.length, len(ids), _EAGER_TOKENS_AT_A_TIME):
            piece = Item(Prompt(ids[: first + _EAGER_TOKENS_AT_A_TIME], placed=item.prompt.placed))
            self.call(Single(self.network, piece, cache).inputs(), hooks)
        return cache

    def _outputs_of_states(self, read: ReadRows, states: Float[Tensor, "row d_model"]) -> list[Output]:
        """The lens gives the logits in float32, and a few rows at a time."""
        if not any(item.target for item in read.items):
            return [Output(states.new_empty(0, dtype=torch.float32)) for _ in read.items]
        lens = Lens(self.network, self._backend.family)
        step = max(1, _LOGITS_AT_A_TIME // lens.vocabulary)
        parts = [
            target_logprobs(lens.logits(rows), ids)
            for rows, ids in zip(states.split(step), read.target_ids.split(step), strict=True)
        ]
        by_item = torch.cat(parts).split(read.counts)
        return [Output(logprobs[: len(item.target)]) for item, logprobs in zip(read.items, by_item, strict=True)]


def prefill_item(prompt: Prompt, known: KeyValues = NO_PREFIX) -> Item:
    """The item that keeps the keys and values of all of a prompt but its last token."""
    return Item(replace(prompt, ids=prompt.ids[:-1]), prefix=known, keep=KeyValues(len(prompt.ids) - 1))


def _outputs_of_logits(read: ReadRows, logits: Float[Tensor, "1 pos vocab"]) -> list[Output]:
    """The logits begin at the first read row."""
    offset = read.in_the_pass[0].start
    outputs = []
    for item, rows in zip(read.items, read.in_the_pass, strict=True):
        own = logits[0, rows.start - offset : rows.stop - offset]
        outputs.append(Output(target_logprobs(own.detach()[: len(item.target)], item.target), own))
    return outputs


@contextmanager
def _forgetting_after_an_error(items: Sequence[Item]) -> Iterator[None]:
    """Keys and values that have only their first layers must not be built on."""
    try:
        yield
    except BaseException:
        for item in items:
            item.keep.by_layer.clear()
        raise
