"""The libraries that a pass can be captured through. Each reports to a `Recorder`, and none computes a score."""

import importlib
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from interp.errors import InterpError, missing_extra
from interp.model.families import Family, family_of
from interp.model.network import evaluating, hooks_on
from interp.model.recording import Recorded, Recorder, matrices_of
from interp.prompts.tokens import Prompt

TRANSFORMERS = "transformers"
# By back end: the library's module, which is also that of ours for it; its extra; the class of its models.
_LIBRARIES = {
    "transformer-lens": ("transformer_lens", "lens", "TransformerBridge"),
    "nnsight": ("nnsight", "nnsight", "Envoy"),
}


class Backend:
    """Whole passes over a prompt and one target, which is what a user's hook expects to see."""

    name: str
    is_the_users = False  # the user wrapped the network with this library, which has rewritten it

    def __init__(self, network: Any, given_family: Family | None = None) -> None:
        self.network = network
        self.given_family = given_family
        self.family = family_of(network.config, given_family)

    def changes(self) -> list[str]:
        """A line for each of the user's hooks or edits."""
        return hooks_on(self.network)

    def generating(self) -> AbstractContextManager[None]:
        """Within this, those apply to `network.generate`."""
        return nullcontext()

    def capture(
        self, prompt: Prompt, targets: Sequence[Sequence[int]], attention_layers: Sequence[int] = ()
    ) -> list[Recorded]:
        """Record each target in a pass of its own, with the attention matrices of `attention_layers`."""
        recorded = []
        with evaluating(self.network):
            for target in targets:
                count = len(target) + 1
                matrices = matrices_of(attention_layers, count, len(prompt.ids) + len(target))
                recorder = Recorder(count, prompt.spans, matrices)
                recorded.append(recorder.recorded(self.whole_pass(prompt, target, recorder), target))
        return recorded

    def whole_pass(self, prompt: Prompt, target: Sequence[int], recorder: Recorder) -> Float[Tensor, "1 row vocab"]:
        """One pass, shown to the recorder. Returns the logits of at least the positions that it keeps."""
        return self.run(torch.tensor([[*prompt.ids, *target]], device=self.network.device), recorder)

    def run(self, ids: Int[Tensor, "1 pos"], recorder: Recorder) -> Float[Tensor, "1 row vocab"]:
        raise NotImplementedError

    def require_transformers(self, feature: str) -> None:
        if self.name != TRANSFORMERS:
            raise InterpError(
                f"{feature} cannot run through {self.name}. Leave out --backend and pass the transformers model, "
                "or use that library's own hooks."
            )

    def require_no_hooks(self) -> None:
        """For a library that wraps a twin of the network."""
        if hooks := hooks_on(self.network, forwards=True):
            raise InterpError(
                f"The model has hooks ({hooks[0]}), which --backend {self.name} would not run. "
                "Leave out the back end, or add them through that library and pass its model."
            )


def backend_for(name: str, network: Any, tokenizer: Any, given_family: Family | None = None) -> Backend:
    if name in ("auto", TRANSFORMERS):
        from interp.model.backends.torch_hooks import TorchHooks

        return TorchHooks(network, given_family)
    return _module(name).wrap(network, tokenizer, given_family)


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
