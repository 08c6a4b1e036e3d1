"""A model with its tokenizer, checked for probing."""

from typing import Any

import torch

from interp.errors import InterpError
from interp.files import digest
from interp.model.capture import capture
from interp.model.card import ModelCard
from interp.model.families import family_of
from interp.model.lens import lens_logits
from interp.model.prefix import evaluating

_CHECK_TEXT = "Rivers run to the sea."


class Model(ModelCard):
    """A transformers causal language model and its tokenizer, as `interp.load_model` returns them.

    `network` is the transformers model itself. Probing leaves it as it was, and hooks on it apply.
    """

    def __init__(self, network: Any, tokenizer: Any, revision: str | None = None) -> None:
        name = network.config.name_or_path or type(network).__name__
        super().__init__(name, revision, network.config, getattr(network, "generation_config", None), tokenizer)
        self.network = network
        family_of(network.config.model_type)
        if network.get_output_embeddings() is None:
            raise InterpError(f"{self.id} has no output head. Load it with AutoModelForCausalLM.")
        if len(tokenizer) > network.config.vocab_size:
            raise InterpError(
                f"The tokenizer has {len(tokenizer):,} tokens and {self.id} only "
                f"{network.config.vocab_size:,}. Use the tokenizer that belongs to the model."
            )
        self._check_lens()

    def __repr__(self) -> str:
        return f"Model({self.id!r}, {self.dtype}, {self.network.device})"

    @property
    def dtype(self) -> str:
        return str(self.network.dtype).removeprefix("torch.")

    def describe(self) -> dict[str, Any]:
        """The manifest's entry. The fingerprint tells models apart, whatever they are called."""
        return super().describe() | {
            "dtype": self.dtype,
            "device": str(self.network.device),
            "fingerprint": self._fingerprint(),
        }

    def _fingerprint(self) -> str:
        # Sums of the weights' bit patterns: exact, quick, and the same on every device.
        sums = [
            sum(int(piece.sum(dtype=torch.int64)) for piece in _bits(weights).split(2**22))
            for weights in self.network.parameters()
        ]
        config = self.network.config
        shape = [getattr(config, name, None) for name in ("rope_parameters", "sliding_window", "rms_norm_eps")]
        return digest([sums, shape, self.tokenizer.get_vocab(), self.tokenizer.chat_template])

    def _check_lens(self) -> None:
        """The lens of the last block's output must be the model's own logits, or no layer's can be trusted."""
        ids = self.tokenizer(_CHECK_TEXT, add_special_tokens=False)["input_ids"]
        (captured,) = capture(self.network, ids, [ids])
        with evaluating(self.network):
            through_lens = lens_logits(self.network, captured.out[-1]).float()
            inputs = torch.tensor([ids + ids[:-1]], device=self.network.device)
            own = self.network(input_ids=inputs, logits_to_keep=len(ids), return_dict=True).logits[0].float()
        require_finite(self, own)
        # The passes may use different attention kernels, which round differently.
        tolerance = max(1e-3, 16 * torch.finfo(self.network.dtype).eps) * own.abs().max()
        if (through_lens - own).abs().max() > tolerance:
            raise InterpError(
                f"The logit lens does not reproduce the logits of {self.id}, so its PKS would be wrong. "
                "Remove whatever changes the logits after the output head, or use another model."
            )


def _bits(weights: torch.Tensor) -> torch.Tensor:
    return weights.detach().reshape(-1).view(torch.uint8 if weights.element_size() == 1 else torch.int16)


def require_finite(model: Model, *values: torch.Tensor) -> None:
    if not all(value.isfinite().all() for value in values):
        raise InterpError(
            f"{model.id} gave a value that is not finite in {model.dtype}. float16 overflows on some models: "
            "use --dtype bfloat16 or float32. If it persists, the weights are damaged."
        )
