"""The one hook mechanism. Recording, patching, scaling and steering are each a list of `Hook`s."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from torch import Tensor

from interp.core.errors import InterpError
from interp.model.families import Family

# In the order of a pass. The names are TransformerLens's, where it has one.
Part = Literal[
    "resid_pre",  # a block's input
    "attn_scores",  # before the softmax, in the rows that are read. Only interp's own attention has it
    "pattern",  # the attention probabilities, a few rows at a time. It can only be read
    "span_attention",  # of an item alone: each row's entropy, and then its attention on each of the prompt's spans
    "z",  # the heads' outputs, end to end
    "mixed",  # those after the projection that mixes them
    "attn_out",  # what attention adds to the residual stream
    "recurrent_out",  # what a hybrid's block adds in place of attention
    "mlp_out",  # what the FFN adds. Gemma 4 has two such terms, and a hook is called for each
    "mlp_first",  # the first of those terms
    "mlp_second",  # the second, where there is one
    "mlp_post",  # the neurons: the input of the FFN's last projection
    "resid_mid",  # the residual stream before the FFN. It can only be read, and is shown as the block ends
    "resid_post",  # a block's output
    "final_in",  # the final norm's input. Its layer is the number of blocks
    "final_out",  # the final norm's output
]
HookFunction = Callable[[int, Tensor], Tensor | None]

_AFTER_THE_BLOCKS = ("final_in", "final_out")
_INPUTS = ("resid_pre", "z", "mlp_post", "final_in")
_OF_ATTENTION = ("pattern", "z", "mixed", "attn_out")
_FFN_TERMS = {"mlp_out": slice(None), "mlp_first": slice(1), "mlp_second": slice(1, None)}
_LAST_PROJECTIONS = ("down_proj", "c_proj", "dense_4h_to_h", "fc2", "fc_out", "w2")


@dataclass(frozen=True)
class Hook:
    """Reads or changes one part of the model.

    Attributes:
        part: The part.
        function: Takes the layer and the activation. It returns a new activation, or None to leave it as it is.
        layers: The layers in which it acts, or None for all.
        is_first: Whether it acts before the hooks that are on the model already, so that those see its change.
    """

    part: Part
    function: HookFunction
    layers: Collection[int] | None = None
    is_first: bool = False

    def layers_of(self, layer_count: int) -> Collection[int]:
        if self.part in _AFTER_THE_BLOCKS:
            return [layer_count]
        return range(layer_count) if self.layers is None else self.layers


def apply_hooks(hooks: Iterable[Hook], part: Part, layer: int, activation: Tensor) -> Tensor:
    """The activation after each of the hooks that act there, for code that has it in hand."""
    for hook in hooks:
        if hook.part == part and (hook.layers is None or layer in hook.layers):
            changed = hook.function(layer, activation)
            activation = activation if changed is None else changed
    return activation


@contextmanager
def hooked(network: Any, family: Family, hooks: Iterable[Hook]) -> Iterator[None]:
    """Within the block, the hooks act in every call of the network, on activations `[row, position, width]`."""
    blocks = network.get_submodule(family.blocks)
    with ExitStack() as handles:
        for hook in hooks:
            for layer in hook.layers_of(len(blocks)):
                function = partial(hook.function, layer)
                if hook.part == "resid_mid":
                    _watch_resid_mid(handles, blocks[layer], family, family.is_parallel(network.config), function)
                    continue
                for module in _modules_of(network, family, hook.part, blocks, layer):
                    handles.enter_context(_register(module, hook, function))
        yield


def first_of(output: Any) -> Tensor:
    """Some modules return their states alone, and some in a tuple."""
    return output[0] if isinstance(output, tuple) else output


def with_first(output: Any, states: Tensor) -> Any:
    """A module's output, with these states in place of its own."""
    return (states, *output[1:]) if isinstance(output, tuple) else states


def last_projection(block: Any, family: Family) -> Any:
    """The module of a block's FFN whose inputs are its neurons."""
    ffn = block.get_submodule(family.ffn)
    for name in _LAST_PROJECTIONS:
        with suppress(AttributeError):
            return ffn.get_submodule(name)
    raise InterpError(
        "This model's FFN has no one last projection, as in a mixture of experts, so it has no neurons to name. "
        "Take the site 'ffn'."
    )


def _modules_of(network: Any, family: Family, part: Part, blocks: Any, layer: int) -> list[Any]:
    """The modules whose input or output is that part."""
    if part in _AFTER_THE_BLOCKS:
        return [network.get_submodule(family.final_norm)]
    if part == "attn_scores":
        return []
    if part == "recurrent_out":
        mixer = family.recurrent_mixer(blocks[layer])
        return [] if mixer is None else [mixer]
    if part in _OF_ATTENTION and not family.has_attention(blocks[layer]):
        return []
    if part in _FFN_TERMS:
        return family.ffn_outputs(blocks[layer])[_FFN_TERMS[part]]
    if part == "mlp_post":
        return [last_projection(blocks[layer], family)] if family.has_ffn(blocks[layer]) else []
    paths = {
        "resid_pre": "",
        "pattern": family.attention,
        "z": family.head_mixer,
        "mixed": family.head_mixer,
        "attn_out": family.attention_added,
        "resid_post": "",
    }
    return [blocks[layer].get_submodule(paths[part])]


def _register(module: Any, hook: Hook, function: Callable[[Tensor], Tensor | None]) -> Any:
    """A copy of the network takes its hooks along, but they do nothing there."""

    def on_input(called: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...] | None:
        changed = function(inputs[0]) if called is module else None
        return None if changed is None else (changed, *inputs[1:])

    def on_output(called: Any, inputs: tuple[Tensor, ...], output: Any) -> Any:
        if called is not module:
            return None
        states = first_of(output)
        is_flat = states.dim() == 2 and inputs  # Llama 4's experts return all rows' positions in one axis
        changed = function(states.view(*inputs[0].shape[:-1], -1) if is_flat else states)
        return None if changed is None else with_first(output, changed.flatten(0, -2) if is_flat else changed)

    def on_pattern(called: Any, _inputs: Any, output: tuple[Tensor, Tensor | None]) -> None:
        if called is module and output[1] is not None:  # interp's own attention calls the hook itself
            function(output[1])

    if hook.part in _INPUTS:
        return module.register_forward_pre_hook(on_input, prepend=hook.is_first)
    return module.register_forward_hook(on_pattern if hook.part == "pattern" else on_output, prepend=hook.is_first)


def _watch_resid_mid(
    handles: ExitStack, block: Any, family: Family, is_parallel: bool, function: Callable[[Tensor], Any]
) -> None:
    """It is shown at the block's end, by when a user's hook may have changed it in place."""
    if not family.has_ffn(block):  # the stream before an FFN that it lacks is its output
        handles.enter_context(block.register_forward_hook(lambda _, __, output: function(first_of(output))))
        return
    terms: list[Tensor] = []

    def entering(_module: Any, inputs: tuple[Tensor, ...]) -> None:
        terms[:] = inputs[:1]

    def attended(_module: Any, _inputs: Any, output: Any) -> None:
        terms.append(first_of(output).clone())

    def leaving(_module: Any, _inputs: Any, _output: Any) -> None:
        if terms:
            function(terms[0].to(terms[1].device) + terms[1] if is_parallel else terms[0])
        terms.clear()

    if is_parallel:  # no module has it as its input
        handles.enter_context(block.register_forward_pre_hook(entering))
        handles.enter_context(block.get_submodule(family.attention).register_forward_hook(attended))
    else:
        # A user's hook that replaces the input of the FFN's norm leaves the residual stream as it was.
        handles.enter_context(block.get_submodule(family.before_ffn).register_forward_pre_hook(entering, prepend=True))
    handles.enter_context(block.register_forward_hook(leaving))
