"""What an account needs of a pass: the inputs and outputs of the modules that write to the residual stream."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from jaxtyping import Float
from torch import Tensor

from interp.model.families import Family
from interp.model.products import widened
from interp.model.recording import Recorder, first_of, recording, with_first


class Passed(NamedTuple):
    """What went into a module and what came out."""

    before: Tensor
    after: Tensor


class Trace:
    """By layer. `mixers`, `attention` and `final_norm` are parts of the pass's graph; the others are plain vectors."""

    def __init__(self) -> None:
        self.residuals = Recorder(1, ())
        self.embedding: Float[Tensor, " d_model"]
        self.final_norm: Passed
        self.mixers: dict[int, Passed] = {}
        self.attention: dict[int, Float[Tensor, "... head row key"]] = {}
        self.attention_norms: dict[int, Passed] = {}
        self.ffns: dict[int, list[Float[Tensor, " d_model"]]] = defaultdict(list)
        self.block_outputs: dict[int, Any] = {}  # as each block returns them


def last_row(states: Tensor) -> Float[Tensor, " d_model"]:
    """A copy, since some blocks go on to add to a module's output in place."""
    return widened(states.detach().flatten(0, -2)[-1]).clone()


def times_gradient(outputs: Tensor, gradient: Tensor, head_count: int) -> Float[Tensor, " head"]:
    """Each head's output times its gradient, at the last position."""
    return (last_row(outputs) * last_row(gradient)).view(head_count, -1).sum(1)


def norm_after_attention(block: Any, family: Family) -> Any:
    """Gemma and OLMo-2 have one. None for a block that adds the heads' mixture as it is."""
    is_bare = family.attention_added in (family.attention, family.head_mixer)
    return None if is_bare else block.get_submodule(family.attention_added)


@contextmanager
def tracing(network: Any, family: Family) -> Iterator[Trace]:
    """These hooks come after all others, so they see what interventions have made of each output."""
    trace = Trace()

    def entering(_block: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        trace.embedding = last_row(inputs[0])
        return inputs[0].detach().requires_grad_().clone(), *inputs[1:]  # frozen weights would build no graph

    def attended(layer: int, _module: Any, _inputs: Any, output: tuple[Tensor, Tensor | None]) -> None:
        if output[1] is not None:
            trace.attention[layer] = output[1]

    def mixed(layer: int, _module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        trace.mixers[layer] = Passed(inputs[0], output)
        return output.clone()

    def normed(layer: int, _module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        trace.attention_norms[layer] = Passed(last_row(inputs[0]), last_row(output))

    def added(layer: int, _module: Any, _inputs: Any, output: Any) -> None:
        trace.ffns[layer].append(last_row(first_of(output)))

    def left(layer: int, _block: Any, _inputs: Any, output: Any) -> None:
        trace.block_outputs[layer] = with_first(output, first_of(output).detach()[:, -1:].clone())

    def finished(_module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        trace.final_norm = Passed(inputs[0], output)

    blocks = network.get_submodule(family.blocks)
    with ExitStack() as hooks:
        hooks.enter_context(blocks[0].register_forward_pre_hook(entering))
        hooks.enter_context(network.get_submodule(family.final_norm).register_forward_hook(finished))
        for layer, block in enumerate(blocks):
            watched: list[tuple[Any, Callable[..., Any]]] = [
                (block, left),
                (block.get_submodule(family.attention), attended),
                (block.get_submodule(family.head_mixer), mixed),
                *((module, added) for module in family.ffn_outputs(block)),
            ]
            if (norm := norm_after_attention(block, family)) is not None:
                watched.append((norm, normed))
            for module, hook in watched:
                hooks.enter_context(module.register_forward_hook(partial(hook, layer)))
        hooks.enter_context(recording(network, family, trace.residuals))
        yield trace
