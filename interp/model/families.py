"""Where each architecture keeps the parts that a probe reads."""

from dataclasses import dataclass

from interp.errors import InterpError


@dataclass(frozen=True)
class Family:
    """Module paths. The residual stream before the FFN is the input of `before_ffn`, within a block."""

    blocks: str = "model.layers"
    before_ffn: str = "post_attention_layernorm"
    final_norm: str = "model.norm"


FAMILIES: dict[str, Family] = {"llama": Family(), "mistral": Family(), "qwen2": Family(), "qwen3": Family()}


def family_of(model_type: str) -> Family:
    if model_type not in FAMILIES:
        raise InterpError(
            f"Models of type {model_type!r} are not supported. Use one of these types: {', '.join(FAMILIES)}."
        )
    return FAMILIES[model_type]
