"""Where a `Site` lies in one network."""

from dataclasses import dataclass
from typing import Any

from interp.core.errors import InterpError
from interp.model.families import Family
from interp.model.forward.hooks import Part, last_projection
from interp.model.sites import Site

_PARTS: dict[str, Part] = {
    "residual": "resid_post",
    "attention": "attn_out",
    "ffn": "mlp_first",
    "head": "z",
    "neuron": "mlp_post",
}


@dataclass(frozen=True)
class HookPoint:
    """The site's value is `factor` times the sum of these parts' `columns`.

    Attributes:
        parts: One part, but for an FFN that adds two terms.
        layer: The layer, counting from 0.
        columns: Those of some heads or neurons, or None for all.
        width: How many columns that is.
        factor: What the block multiplies a module's output by before it adds it, as Granite's does.
    """

    parts: tuple[Part, ...]
    layer: int
    columns: tuple[int, ...] | None
    width: int
    factor: float = 1


def hook_point(network: Any, family: Family, site: Site) -> HookPoint:
    """Raises `InterpError` if the model lacks the site."""
    blocks = network.get_submodule(family.blocks)
    config = network.config.get_text_config()
    if not -len(blocks) <= site.layer < len(blocks):
        raise _lacking("layer", site.layer, len(blocks))
    layer = site.layer % len(blocks)
    if not has_part(family, blocks[layer], site.part):
        having = [str(number) for number, block in enumerate(blocks) if has_part(family, block, site.part)]
        what = "attention" if site.part in ("attention", "head") else "FFN"
        raise InterpError(f"Layer {layer} of this model has no {what}. These layers have: {', '.join(having)}.")
    parts: tuple[Part, ...] = (_PARTS[site.part],)
    if site.index is None:
        if site.part == "ffn" and len(family.ffn_outputs(blocks[layer])) > 1:
            parts += ("mlp_second",)
        is_scaled = family.added_factor and site.part != "residual"
        factor = getattr(config, str(family.added_factor)) if is_scaled else 1
        return HookPoint(parts, layer, None, config.hidden_size, factor)
    if site.part == "head":
        count = config.num_attention_heads
        each = _input_width(blocks[layer].get_submodule(family.head_mixer)) // count
    else:
        count = _input_width(last_projection(blocks[layer], family))
        each = 1
    for index in site._indices:
        if not 0 <= index < count:
            raise _lacking(site.part, index, count)
    columns = tuple(index * each + within for index in site._indices for within in range(each))
    return HookPoint(parts, layer, columns, len(columns))


def has_part(family: Family, block: Any, part: str) -> bool:
    """Whether a block has that part of a site. Only a hybrid's may lack one."""
    if part in ("attention", "head"):
        return family.has_attention(block)
    return part == "residual" or family.has_ffn(block)


def _input_width(projection: Any) -> int:
    """GPT-2's projections hold their weights the other way round, and have no `in_features`."""
    return getattr(projection, "in_features", None) or projection.weight.shape[0]


def _lacking(what: str, index: int, count: int) -> InterpError:
    return InterpError(f"The model has no {what} {index}: its {what}s are 0 to {count - 1}.")
