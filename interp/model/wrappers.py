"""Models that peft or `torch.compile` has wrapped, and the state of their adapters."""

import sys
from typing import Any

from interp.core.errors import InterpError

# Their adapters act in peft's wrapper, or depend on the whole prompt. Inside the blocks they would be missed.
_NOT_IN_THE_BLOCKS = ("XLORA", "POLY", "ADAPTION_PROMPT")


def unwrapped(given: Any) -> Any:
    """The transformers model inside, with its adapters in place. Anything else is returned as it is."""
    if hasattr(given, "_orig_mod"):
        return unwrapped(given._orig_mod)
    peft = sys.modules.get("peft")
    if peft is None or not isinstance(given, peft.PeftModel | peft.PeftMixedModel):
        return given
    for name, config in given.peft_config.items():
        kind = "activated LoRA" if getattr(config, "alora_invocation_tokens", None) else config.peft_type.name
        if config.is_prompt_learning or kind in (*_NOT_IN_THE_BLOCKS, "activated LoRA"):
            raise InterpError(
                f"The adapter {name!r} is of the kind {kind}, which does more than change the model's weights, "
                "so interp would leave it out. Use one that does only that, such as LoRA."
            )
    return unwrapped(given.base_model.model)


def adapter_state(network: Any) -> list[Any]:
    """What peft's layers do with their weights. Switching an adapter off, or to another, changes no weight."""
    return [
        [
            path,
            bool(module.disable_adapters),
            list(module.active_adapters),
            list(getattr(module, "merged_adapters", ())),
            repr(getattr(module, "scaling", None)),
        ]
        for path, module in network.named_modules()
        if type(module).__module__.startswith("peft.") and hasattr(module, "disable_adapters")
    ]
