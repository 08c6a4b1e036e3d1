"""Where each architecture keeps the parts that a probe reads."""

from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, ClassVar

from interp.core.errors import InterpError, unknown_name
from interp.core.extensions import Extension, require_name


@dataclass(frozen=True)
class Family(Extension):
    """The layout of an architecture: the paths of the modules that interp reads. The defaults are Llama's.

    A family of your own is checked against a plain pass of the model when that is loaded.

    Args:
        name: What to call it.
        blocks: The path of the list of transformer blocks, from the model.
        final_norm: The path of the norm before the output head, from the model.
        attention: The attention module. This path and the next five start at a block.
        before_ffn: The module whose input is the residual stream before the FFN.
        ffn: The feed-forward network.
        ffn_added: The module whose output is what the FFN adds to the residual stream.
        attention_added: The module whose output is what attention adds to the residual stream.
        head_mixer: The projection whose input is the heads' outputs, end to end.
        parallel_if: Attributes of the config. If one is true, attention and the FFN both read the block's input.
            "always" stands for one that is true.
        unsupported_if: Attributes of the config. If one is true, the model is refused. `name=value` refuses one value.
        logit_cap: The attribute of the config that holds the soft cap on the logits, if there is one.
        context_window: The attribute of the config that holds the longest sequence.
        fast_attention: Whether interp may put its own attention function in place of the model's. That is faster,
            and is right only if the model passes every window and cap to transformers' attention interface.
        counts_padding: Whether the model's position bias takes padding for distance, as MPT's does.
        logit_divisor: The attribute of the config that the logits are divided by, as in Granite.
        added_factor: The attribute of the config that multiplies what attention and the FFN add, as in Granite.
        ffn_also_added: A second module whose output is added after the FFN's, in the blocks that have it. It counts
            as a part of the FFN. Gemma 4's per-layer embeddings are one.
        output_factor: The attribute of a block that multiplies its whole output, as in Gemma 4.
    """

    kind: ClassVar[str] = "family"
    is_hybrid: ClassVar[bool] = False

    name: str
    _: KW_ONLY
    blocks: str = "model.layers"
    final_norm: str = "model.norm"
    attention: str = "self_attn"
    before_ffn: str = "post_attention_layernorm"
    ffn: str = "mlp"
    ffn_added: str = "mlp"
    attention_added: str = "self_attn"
    head_mixer: str = "self_attn.o_proj"
    parallel_if: tuple[str, ...] = ()
    unsupported_if: tuple[str, ...] = ()
    logit_cap: str | None = None
    context_window: str = "max_position_embeddings"
    fast_attention: bool = False
    counts_padding: bool = False
    logit_divisor: str | None = None
    added_factor: str | None = None
    ffn_also_added: str | None = None
    output_factor: str | None = None

    def __post_init__(self) -> None:
        require_name(self.kind, self.name)
        for field in ("parallel_if", "unsupported_if"):
            given = getattr(self, field)
            object.__setattr__(self, field, (given,) if isinstance(given, str) else tuple(given))

    def is_parallel(self, config: Any) -> bool:
        return any(name == "always" or getattr(config, name, False) for name in self.parallel_if)

    def has_attention(self, block: Any) -> bool:
        return True

    def has_ffn(self, block: Any) -> bool:
        return True

    def recurrent_mixer(self, block: Any) -> Any:
        """The module that a hybrid's block has in place of attention, or None."""
        return None

    def ffn_outputs(self, block: Any) -> list[Any]:
        """The modules of a block whose outputs together are what its FFN adds."""
        modules = [block.get_submodule(self.ffn_added)] if self.has_ffn(block) else []
        if self.ffn_also_added:
            with suppress(AttributeError):
                modules.append(block.get_submodule(self.ffn_also_added))
        return modules

    def describe(self) -> dict[str, Any]:
        """The manifest's entry."""
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Hybrid(Family):
    """In some blocks, linear attention, a state-space model or a convolution mixes the tokens, and attention does not.

    Args:
        recurrent: The path of that module, from a block that has it.
    """

    is_hybrid: ClassVar[bool] = True

    _: KW_ONLY
    recurrent: str = "linear_attn"

    def has_attention(self, block: Any) -> bool:
        return hasattr(block, self.attention)

    def recurrent_mixer(self, block: Any) -> Any:
        return getattr(block, self.recurrent, None)


@dataclass(frozen=True)
class OneModuleHybrid(Hybrid):
    """Each block has one module, as in Nemotron-H. That is attention, a state-space model or an FFN."""

    def has_attention(self, block: Any) -> bool:
        return hasattr(block.get_submodule(self.attention), "o_proj")

    def has_ffn(self, block: Any) -> bool:
        return not self.has_attention(block) and self.recurrent_mixer(block) is None

    def recurrent_mixer(self, block: Any) -> Any:
        module = block.get_submodule(self.recurrent)
        return module if hasattr(module, "conv1d") else None


def _attending(attention: str, mixer: str) -> dict[str, Any]:
    return {"attention": attention, "attention_added": attention, "head_mixer": f"{attention}.{mixer}"}


_LLAMA = Family("llama", fast_attention=True)
_OLMO2 = Family(
    "olmo2",
    before_ffn="mlp",
    ffn_added="post_feedforward_layernorm",
    attention_added="post_attention_layernorm",
    fast_attention=True,
)
_GEMMA2 = replace(
    _OLMO2,
    name="gemma2",
    before_ffn="pre_feedforward_layernorm",
    logit_cap="final_logit_softcapping",
    unsupported_if=("use_bidirectional_attention",),
)
_GEMMA4 = replace(
    _GEMMA2,
    name="gemma4_text",
    unsupported_if=("use_bidirectional_attention=all",),  # "vision" leaves text causal
    ffn_also_added="post_per_layer_input_norm",
    output_factor="layer_scalar",
)
_LIKE_LLAMA = "llama mistral ministral ministral3 mixtral qwen2 qwen2_moe qwen3 qwen3_moe phi3 smollm3 gpt_oss".split()
# The text tower of a model that also takes images.
_TOWER: dict[str, Any] = {"blocks": "model.language_model.layers", "final_norm": "model.language_model.norm"}
# Its attention is cut into chunks, and its queries are scaled by their place in the pass.
_LLAMA4 = Family("llama4_text", ffn="feed_forward", ffn_added="feed_forward")
_QWEN3_NEXT = Hybrid("qwen3_next", fast_attention=True)
_BUILT_IN = (
    *(replace(_LLAMA, name=name) for name in _LIKE_LLAMA),
    replace(_LLAMA, name="mistral3", **_TOWER),
    replace(_LLAMA, name="granite", logit_divisor="logits_scaling", added_factor="residual_multiplier"),
    replace(_LLAMA, name="gemma", unsupported_if=("use_bidirectional_attention",)),
    _GEMMA2,
    replace(_GEMMA2, name="gemma3_text"),
    replace(_GEMMA2, name="gemma3", logit_cap=None, **_TOWER),
    _GEMMA4,
    replace(_GEMMA4, name="gemma4", **_TOWER),
    replace(_LLAMA, name="olmo"),
    _OLMO2,
    replace(_OLMO2, name="olmo3"),
    replace(_LLAMA, name="glm4", ffn_added="post_mlp_layernorm", attention_added="post_self_attn_layernorm"),
    replace(
        _LLAMA, name="phi", final_norm="model.final_layernorm", head_mixer="self_attn.dense", parallel_if=("always",)
    ),
    Family("deepseek_v3"),  # its values are narrower than its keys
    _LLAMA4,
    replace(_LLAMA4, name="llama4", blocks="language_model.model.layers", final_norm="language_model.model.norm"),
    _QWEN3_NEXT,
    replace(_QWEN3_NEXT, name="qwen3_5_text"),
    replace(_QWEN3_NEXT, name="qwen3_5", **_TOWER),
    Hybrid(
        "lfm2",
        final_norm="model.embedding_norm",
        before_ffn="ffn_norm",
        ffn="feed_forward",
        ffn_added="feed_forward",
        head_mixer="self_attn.out_proj",
        recurrent="conv",
        fast_attention=True,
    ),
    OneModuleHybrid(
        "nemotron_h",
        final_norm="model.norm_f",
        before_ffn="norm",
        ffn="mixer",
        ffn_added="mixer",
        recurrent="mixer",
        fast_attention=True,
        **_attending("mixer", "o_proj"),
    ),
    Family(
        "gptj",
        blocks="transformer.h",
        final_norm="transformer.ln_f",
        parallel_if=("always",),
        **_attending("attn", "out_proj"),
    ),
    Family(
        "gpt2",
        blocks="transformer.h",
        final_norm="transformer.ln_f",
        before_ffn="ln_2",
        fast_attention=True,
        **_attending("attn", "c_proj"),
    ),
    Family(
        "gpt_neox",
        blocks="gpt_neox.layers",
        final_norm="gpt_neox.final_layer_norm",
        parallel_if=("use_parallel_residual",),
        fast_attention=True,
        **_attending("attention", "dense"),
    ),
    Family(
        "falcon",
        blocks="transformer.h",
        final_norm="transformer.ln_f",
        parallel_if=("new_decoder_architecture", "parallel_attn"),
        unsupported_if=("alibi",),  # transformers' eager attention, the only one with probabilities, adds it twice
        **_attending("self_attention", "dense"),
    ),
    Family(
        "mpt",
        blocks="transformer.blocks",
        final_norm="transformer.norm_f",
        before_ffn="norm_2",
        ffn="ffn",
        ffn_added="ffn.down_proj",
        context_window="max_seq_len",
        counts_padding=True,
        **_attending("attn", "out_proj"),
    ),
)

# By the `model_type` of the config.
FAMILIES: dict[str, Family] = {family.name: family for family in _BUILT_IN}


def given_family(given: str | Extension | None) -> Family | None:
    """What `--family` means. A known layout on another type of model keeps that model's own attention."""
    if given is None or isinstance(given, Family):
        return given
    if given not in FAMILIES:
        raise unknown_name("--family", str(given), FAMILIES)
    return replace(FAMILIES[str(given)], fast_attention=False)


def family_of(config: Any, given: Family | None = None) -> Family:
    """The family that was given, or else the one of the config's type. A model that cannot be probed is refused."""
    if reason := why_not_probed(config, given):
        raise InterpError(reason)
    return given or FAMILIES[config.model_type]


def require_no_hybrid(family: Family, what: str, instead: str = "Use a model with attention in every layer") -> None:
    """Refuse what takes attention for the only way from one token to another. `what` begins the message."""
    if family.is_hybrid:
        raise InterpError(
            f"{what} cannot be right for a model of type {family.name!r}, in which some layers read the prompt "
            f"without attention. {instead}."
        )


def why_not_probed(config: Any, given: Family | None = None) -> str | None:
    """None if the model's blocks can be read exactly. Any causal language model can still generate."""
    family = given or FAMILIES.get(config.model_type)
    text_config = config.get_text_config()
    instead = "`interp eval` can still generate and score its answers."
    has_other_tower = config.model_type == "mistral3" and text_config.model_type not in _LIKE_LLAMA
    if family is None or (has_other_tower and not given):
        return (
            f"Models of type {text_config.model_type!r} are not supported for looking inside. {instead} To probe, use "
            f"one of these types: {', '.join(FAMILIES)}. Or give its layout with --family: one of those, or an "
            "interp.Family."
        )
    for setting in family.unsupported_if:
        name, _, refused = setting.partition("=")
        value = getattr(text_config, name, False)
        if str(value) == refused if refused else value:
            return (
                f"Models of type {config.model_type!r} with {setting} are not supported for looking inside. {instead}"
            )
    return None
