"""A model with its tokenizer, checked for probing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal

import torch
from numpy.typing import ArrayLike

from interp.core.errors import InterpError
from interp.core.fingerprints import fingerprint
from interp.data.prompts.tokens import Prompt
from interp.model.applied_steering import AppliedSteering
from interp.model.families import Family, why_not_probed
from interp.model.fingerprint import fingerprint_of
from interp.model.forward.backends import Backend
from interp.model.forward.hook_points import hook_point
from interp.model.forward.intervening import active_on
from interp.model.forward.items import Inputs, Item, target_logprobs
from interp.model.forward.runner import Runner
from interp.model.hardware import devices_of
from interp.model.intervention import ADD, REPLACE, SCALE, Intervention
from interp.model.interventions import Interventions
from interp.model.lens import Lens
from interp.model.metadata import ModelMetadata
from interp.model.recording import Recorded, Recorder
from interp.model.settings import InterventionOptions, SteeringOptions
from interp.model.sites import Site, as_sites
from interp.model.steered_generate import steering_calls
from interp.model.steering import Steering

_CHECK_TEXT = "Rivers run to the sea."


class Model(ModelMetadata):
    """A causal language model and its tokenizer, as `interp.load_model` returns them.

    `network` is the transformers model itself. Probing leaves it as it was, and hooks on it apply.
    """

    def __init__(self, backend: Backend, tokenizer: Any, revision: str | None = None) -> None:
        self.backend = backend
        self.network = backend.network
        network = self.network
        name = network.config.name_or_path or type(network).__name__
        generation_config = getattr(network, "generation_config", None)
        super().__init__(name, revision, network.config, generation_config, tokenizer, backend.given_family)
        if network.get_output_embeddings() is None:
            raise InterpError(f"{self.id} has no output head. Load it with AutoModelForCausalLM.")
        if any(weights.is_meta for weights in network.parameters()):
            raise InterpError(
                f"Some weights of {self.id} are offloaded or were never loaded. Load it whole, "
                "on more GPUs or with quantize='4bit' if it is too large."
            )
        vocabulary = self._config.vocab_size
        # Gemma 3's text models lack the tokenizer's image token, which no text is encoded with.
        unused = sum(token.special and id_ >= vocabulary for id_, token in tokenizer.added_tokens_decoder.items())
        if len(tokenizer) - unused > vocabulary:
            raise InterpError(
                f"The tokenizer has {len(tokenizer):,} tokens and {self.id} only "
                f"{vocabulary:,}. Use the tokenizer that belongs to the model."
            )
        ids = tokenizer(_CHECK_TEXT, add_special_tokens=False)["input_ids"]
        if not self.can_be_probed:
            _require_causal(self, ids)
            return
        # A hook may be meant for a position or a shape that this text lacks. Each of its probes is checked anyway.
        with suppress(*(IndexError, RuntimeError) if backend.changes() else ()), backend.intervening(Interventions()):
            recorder = Recorder(Prompt(tuple(ids)), ids)
            (output,) = Runner(backend).forward([Item(Prompt(tuple(ids)), ids, recorder.hooks, whole=True)])
            require_faithful_lens(self, recorder.recorded(output, network.device), ids)

    def __repr__(self) -> str:
        return f"Model({self.id!r}, {self.dtype}, {self.network.device})"

    @property
    def family(self) -> Family:
        """The layout of its blocks. A model that cannot be probed has none, and asking for it is an error."""
        return self.backend.family

    @property
    def can_be_probed(self) -> bool:
        """Whether interp can look inside it. Any causal language model can generate."""
        return not why_not_probed(self.config, self.given_family)

    @property
    def dtype(self) -> str:
        return str(self.network.dtype).removeprefix("torch.")

    @property
    def quantization(self) -> str | None:
        return next((bits for bits in ("4bit", "8bit") if getattr(self.network, f"is_loaded_in_{bits}", False)), None)

    def intervene(
        self,
        site: Site,
        *,
        add: torch.Tensor | ArrayLike | None = None,
        replace: torch.Tensor | ArrayLike | Literal["mean"] | None = None,
        scale: float | None = None,
        dataset: Any = None,
    ) -> AbstractContextManager[None]:
        """Change one site within a `with` block. Give one of `add`, `replace` and `scale`.

        It holds in interp's jobs, whose folders then pin it by its content, and in your own calls of `network`.
        Blocks may be nested, and the outer one acts first.

        Args:
            site: The part, the layer and the positions.
            add: What to add: a number, a tensor `[width]`, or a tensor `[position, width]`.
            replace: What to put in its place, in the same forms. "mean" is the site's mean over all its positions in
                the clean prompts of the first 100 questions of a data set.
            scale: What to multiply it by.
            dataset: The data set for "mean". By default it is the job's own.

        Returns:
            The context manager.
        """
        site, *others = as_sites(site)
        if others:
            raise InterpError("An intervention is at one site. Open a `with` block for each.")
        point = hook_point(self.network, self.family, site)
        site = Site(site.part, point.layer, site.at, site.index)  # type: ignore[arg-type]
        intervention = Intervention.of(site, {ADD: add, REPLACE: replace, SCALE: scale}, dataset)
        intervention.require_width(point.width)
        return self._intervening(Interventions.of_one(intervention))

    def scale_ffn(self, layers: int | str | range, factor: float) -> AbstractContextManager[None]:
        """Multiply what some layers' FFNs add to the residual stream, within a `with` block.

        Args:
            layers: One layer or several, counting from 0: `20`, `"24-29"` or a range.
            factor: 0 silences the FFNs, and 1 changes nothing.

        Returns:
            The context manager.
        """
        return self._intervening(InterventionOptions.of({"scale_ffn": {layers: factor}}).interventions)

    def scale_head(
        self, layers: int | str | range, heads: int | str | range, factor: float
    ) -> AbstractContextManager[None]:
        """Multiply some heads' outputs, within a `with` block. Their attention stays as it is.

        Args:
            layers: One layer or several, counting from 0.
            heads: One head of each of those layers or several, counting from 0.
            factor: 0 silences the heads, and 1 changes nothing.

        Returns:
            The context manager.
        """
        return self._intervening(InterventionOptions.of({"scale_head": {(layers, heads): factor}}).interventions)

    def block_passage(self, passage: int | str) -> AbstractContextManager[None]:
        """Let nothing after a passage attend to it in interp's prompts, within a `with` block.

        Args:
            passage: Its `passage_number`, which counts from 1 as the prompt does, or a role such as "edited".

        Returns:
            The context manager.
        """
        return self._intervening(InterventionOptions.of({"block_passage": passage}).interventions)

    @contextmanager
    def steer(self, steering: str | os.PathLike[str], *, random_heads: int | None = None) -> Iterator[None]:
        """Steer `network.generate` and interp's own functions, within a `with` block.

        The heads are scaled at the prompt's last position and at every generated one. In a plain call of the network,
        they are scaled at the input's last position. The gate needs a closed-book prompt, so it does not apply here.

        Args:
            steering: What `fit_steering` returns, or its folder.
            random_heads: For the control, the seed with which as many other heads of the same layers are drawn.

        Returns:
            The context manager.
        """
        settings = SteeringOptions.of({"steer": steering, "random_heads": random_heads})
        applied = AppliedSteering(Steering(steering), random_heads=settings.random_heads)
        applied.steering.require_base(self.id, self.describe())
        recorded = {"steer": str(applied.steering.path), "random_heads": settings.random_heads}
        with steering_calls(self.network, self.family, applied.factors, recorded):
            yield

    @contextmanager
    def _intervening(self, more: Interventions) -> Iterator[None]:
        with self.backend.intervening(active_on(self.network).then(more)):
            yield

    def describe(self) -> dict[str, Any]:
        """The manifest's entry. The fingerprint tells models apart, whatever they are called."""
        hooks = {"hook_fingerprints": [self._hook_fingerprint()]} if self.backend.changes() else {}
        return (
            super().describe()
            | hooks
            | {
                "dtype": self.dtype,
                "quantization": self.quantization,
                "device": "+".join(sorted(map(str, devices_of(self.network)))),
                "hooks": self.backend.changes(),
                "fingerprint": fingerprint_of(self.network, self.tokenizer),
            }
        )

    def _hook_fingerprint(self) -> str:
        """Of what the user's hooks and edits compute. The model, which they may well refer to, counts by its names."""
        wrappers = [self, self.tokenizer, *vars(self.backend).values()]
        named = {id(one): type(one).__name__ for one in wrappers if not isinstance(one, int | float | str | None)}
        named |= {id(part): path for path, part in (*self.network.named_modules(), *self.network.named_parameters())}
        return fingerprint([hook for _, hook in self.backend.hooks()], named)

    def _fingerprint_parts(self) -> list[Any]:
        """What counts of it where a user's function refers to it. See `interp.core.fingerprints`."""
        return [fingerprint_of(self.network, self.tokenizer), self.backend.changes()]


def _require_causal(model: Model, ids: list[int]) -> None:
    """transformers also loads BERT as a causal language model, which then writes nonsense."""
    network = model.network
    runner = Runner(model.backend, through_library=False)
    first, other = (
        runner.call(Inputs(torch.tensor([row], device=network.device), {}))[0, 0].float()
        for row in (ids, ids[:1] * len(ids))
    )
    rounding = 0.05 if model.quantization or network.dtype.itemsize < 4 else 1e-3
    if (first - other).norm() > rounding * (first - first.mean()).norm():
        raise InterpError(
            f"In {model.id}, of type {model.config.model_type!r}, attention is bidirectional: a token sees the later "
            "ones. It is not a causal language model. Use another."
        )


def require_faithful_lens(model: Model, recorded: Recorded, target: Sequence[int]) -> None:
    """The lens of the last block's output must give the model's own probabilities, or no layer's can be trusted."""
    require_finite(model, recorded.logprobs)
    logits = Lens(model.network, model.family).logits(recorded.post_ffn[-1])
    tolerance = max(1e-4, 4 * torch.finfo(model.network.dtype).eps) * float(logits.abs().max())
    difference = target_logprobs(logits, target).cpu() - recorded.logprobs.cpu()
    if not difference.abs().max() <= tolerance + 1e-5:
        raise InterpError(
            f"The logit lens does not reproduce the logits of {model.id}, so its PKS would be wrong. "
            "Remove whatever changes the logits after the last block, or use another model."
        )


def require_finite(model: Model, *values: torch.Tensor) -> None:
    if not all(value.isfinite().all() for value in values):
        raise not_finite(model)


def not_finite(model: Model) -> InterpError:
    return InterpError(
        f"{model.id} gave a value that is not finite in {model.dtype}. float16 overflows on some models: "
        "use --dtype bfloat16 or float32. If it persists, the weights are damaged."
    )
