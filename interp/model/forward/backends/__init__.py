"""The libraries that can make a pass. Each is one implementation of `forward`, and none computes a score."""

import importlib
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.errors import InterpError, first_line, missing_extra
from interp.model.families import Family, family_of, require_no_hybrid, why_not_probed
from interp.model.forward.hooks import Hook, hooked
from interp.model.forward.intervening import intervening
from interp.model.forward.items import Inputs
from interp.model.interventions import Interventions
from interp.model.network import attending_with, hooks_on

TRANSFORMERS = "transformers"
# By back end: the library's module, which is also that of ours for it; its extra; the class of its models.
_LIBRARIES = {
    "transformer-lens": ("transformer_lens", "lens", "TransformerBridge"),
    "nnsight": ("nnsight", "nnsight", "Envoy"),
}


class Backend:
    """transformers itself. The back end of another library changes what that library does otherwise."""

    name = TRANSFORMERS
    is_the_users = False  # the user wrapped the network with this library, which has rewritten it

    def __init__(self, network: Any, given_family: Family | None = None) -> None:
        self.network = network
        self.given_family = given_family

    @cached_property
    def family(self) -> Family:
        return family_of(self.network.config, self.given_family)

    @cached_property
    def layer_count(self) -> int:
        return len(self.network.get_submodule(self.family.blocks))

    @cached_property
    def layers_without_attention(self) -> list[int]:
        blocks = self.network.get_submodule(self.family.blocks)
        return [layer for layer, block in enumerate(blocks) if not self.family.has_attention(block)]

    @property
    def captured_network(self) -> Any:
        """The network that a capture runs through. A library that rewrites what it wraps is given a twin."""
        return self.network

    @contextmanager
    def intervening(self, interventions: Interventions) -> Iterator[None]:
        """Within this, they apply to captures and to generation."""
        if interventions.blocked:
            require_no_hybrid(self.family, "--block-passage", "Leave the passage out with `interp attribute`")
        with ExitStack() as hooks:
            for network in {self.network, self.captured_network}:
                hooks.enter_context(intervening(network, self.family, interventions))
            yield

    def changes(self) -> list[str]:
        """A line for each of the user's hooks or edits."""
        return [line for line, _ in self.hooks()]

    def hooks(self) -> list[tuple[str, Any]]:
        """Each of those lines, with what decides the behaviour of its hook."""
        return hooks_on(self.network, forwards=True)

    def with_the_users_edits(self) -> AbstractContextManager[None]:
        """Within this, those also apply to a plain call of the network, such as `generate` makes."""
        return nullcontext()

    def allows_shortcuts(self, length: int) -> bool:
        """Whether a sequence this long may be cut up, padded or resumed from a cache, to the same effect."""
        return length <= self.longest_with_shortcuts()

    def longest_with_shortcuts(self) -> float:
        """LongRoPE changes every position's rotation once the sequence is longer than this.

        Beyond it, Llama 4 counts padding into its chunks of attention, and into the scale of its queries.

        It is 0 with a user's hooks, which may count positions; in 8 bits, where outliers are found across all
        positions; in a hybrid, which has a recurrent state; and in a model of an unknown family, which may have one.
        """
        config = self.network.config
        is_in_8_bits = getattr(self.network, "is_loaded_in_8bit", False)
        if why_not_probed(config, self.given_family) or self.family.is_hybrid or is_in_8_bits or self.changes():
            return 0
        config = config.get_text_config()
        if self.family.name.startswith("llama4"):
            return min(config.attention_chunk_size or math.inf, config.floor_scale - 1)
        rope = getattr(config, "rope_parameters", None) or {}
        return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else math.inf

    def forward(self, inputs: Inputs, hooks: Sequence[Hook]) -> Float[Tensor, "row pos vocab"]:
        """One pass with these hooks. It returns no rows unless the inputs need logits."""
        network = self.network
        with attending_with(network, inputs.attention), hooked(network, self.family, hooks) if hooks else nullcontext():
            if inputs.needs_logits:
                return network(inputs.ids, return_dict=True, **inputs.keywords).logits
            network.base_model(inputs.ids, **inputs.keywords)
        return torch.empty(0)

    def require_no_hooks(self) -> None:
        """For a library that wraps a twin of the network."""
        if hooks := hooks_on(self.network, forwards=True):
            raise InterpError(
                f"The model has hooks ({hooks[0]}), which --backend {self.name} would not run. "
                "Leave out the back end, or add them through that library and pass its model."
            )


def backend_for(name: str, network: Any, tokenizer: Any, given_family: Family | None = None) -> Backend:
    if name in ("auto", TRANSFORMERS):
        return Backend(network, given_family)
    family_of(network.config, given_family)
    try:
        return _module(name).wrap(network, tokenizer, given_family)
    except (AttributeError, KeyError, RuntimeError, ValueError) as error:
        cause = first_line(error).partition(". ")[0]  # TransformerLens goes on to list all that it knows
        raise InterpError(
            f"{name} cannot wrap a model of type {network.config.model_type!r} ({cause}). Leave out --backend."
        ) from error


def backend_of(wrapped: Any) -> Backend | None:
    """The back end for another library's model object, if that is what it is."""
    for name, (library, _, class_name) in _LIBRARIES.items():
        if library in sys.modules and class_name in (parent.__name__ for parent in type(wrapped).__mro__):
            return _module(name).adopt(wrapped)
    return None


def require_library(name: str) -> None:
    if name in _LIBRARIES:
        _module(name)


def _module(name: str) -> Any:
    library, extra, _ = _LIBRARIES[name]
    with missing_extra(extra, f"--backend {name}"):
        return importlib.import_module(f"{__name__}.{library}")
