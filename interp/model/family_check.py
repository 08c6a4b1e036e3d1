"""Checking a user's `Family` against a plain pass of the model. A wrong path would give wrong numbers in silence."""

from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

from interp.core.errors import InterpError, first_line
from interp.data.prompts.tokens import Prompt
from interp.model.families import Family
from interp.model.forward.backends import Backend
from interp.model.forward.hooks import first_of
from interp.model.forward.items import target_logprobs
from interp.model.hardware import is_out_of_memory
from interp.model.loaded import Model
from interp.model.network import attending_with, evaluating
from interp.model.prober import Prober
from interp.model.requests import Request

_TEXT = "A river rises in the hills, runs past three towns and a mill, and reaches the sea in the north."
_TARGET_TOKENS = 3
_IN_A_BLOCK = ("attention", "before_ffn", "ffn", "ffn_added", "attention_added", "head_mixer")


def require_sound_family(network: Any, tokenizer: Any, family: Family) -> None:
    """Refuse a family unless its paths exist, its parts add up to each block, and a probe equals a plain pass."""
    _require_paths(network, family)
    ids = tokenizer(_TEXT, add_special_tokens=False)["input_ids"]
    prompt = Prompt(tuple(ids[:-_TARGET_TOKENS]))
    target = tuple(ids[-_TARGET_TOKENS:])
    try:
        model = Model(Backend(network, family), tokenizer)
        plain = _plain_pass(network, family, ids)
        request = Request(prompt, {"other": target[::-1], "target": target}, ("target",))
        ((_, probed),) = Prober(model, range(model.layer_count)).run([request])
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        raise _unsound(network, family, f"a pass through its modules fails ({first_line(error)})") from error
    recorded = probed.recorded["target"]
    added_factor = getattr(network.config.get_text_config(), family.added_factor) if family.added_factor else 1
    blocks = network.get_submodule(family.blocks)
    output_factors = [float(getattr(block, family.output_factor)) if family.output_factor else 1 for block in blocks]
    after_ffn = recorded.pre_ffn + added_factor * plain["ffn_added"]
    comparisons = {
        "the input of before_ffn is not the block's input plus the output of attention_added": (
            recorded.pre_ffn,
            plain["block input"] + added_factor * plain["attention_added"],
        ),
        "the block's output is not the input of before_ffn plus the output of ffn_added": (
            recorded.post_ffn,
            after_ffn * after_ffn.new_tensor(output_factors)[:, None, None],
        ),
        "its attention is not the model's own": (probed.attention("target"), plain["attention"]),
        "its log-probabilities are not the model's own": (recorded.logprobs, plain["logprobs"]),
    }
    tolerance = max(1e-4, 8 * torch.finfo(network.dtype).eps)
    for fault, (found, expected) in comparisons.items():
        if not (found.cpu().float() - expected.cpu().float()).norm() <= tolerance * expected.cpu().float().norm():
            raise _unsound(network, family, fault)


def _require_paths(network: Any, family: Family) -> None:
    def module(parent: Any, part: str) -> Any:
        try:
            return parent.get_submodule(getattr(family, part))
        except AttributeError:
            children = ", ".join(name for name, _ in parent.named_children())
            fault = f"{part}={getattr(family, part)!r} names no module of {type(parent).__name__}, which has {children}"
            raise _unsound(network, family, fault) from None

    module(network, "final_norm")
    blocks = module(network, "blocks")
    if not isinstance(blocks, torch.nn.ModuleList):
        raise _unsound(network, family, f"blocks={family.blocks!r} is not a list of blocks")
    for block in blocks:
        for part in _IN_A_BLOCK:
            if part != "before_ffn" or not family.is_parallel(network.config):  # a parallel block has none
                module(block, part)
        if family.output_factor and not hasattr(block, family.output_factor):
            raise _unsound(network, family, f"a block has no {family.output_factor}")
    config = network.config.get_text_config()
    for attribute in filter(None, (family.logit_cap, family.logit_divisor, family.added_factor, family.context_window)):
        if not hasattr(config, attribute):
            raise _unsound(network, family, f"the config has no {attribute}")


def _plain_pass(network: Any, family: Family, ids: list[int]) -> dict[str, Tensor]:
    """What the model's own eager pass holds at the positions that predict the last few tokens."""
    rows = slice(-_TARGET_TOKENS - 1, -1)
    seen: dict[str, list[Tensor]] = defaultdict(list)

    def keep(name: str, states: Tensor) -> None:
        states = states[None] if states.dim() == 2 else states  # as Llama 4's experts return them
        seen[name].append(states[0, ..., rows, :].to(network.device, copy=True))

    def entering(_block: Any, inputs: tuple[Tensor, ...]) -> None:
        keep("block input", inputs[0])

    def leaving(part: str, _module: Any, _inputs: Any, output: Any) -> None:
        keep(part, output[1] if part == "attention" else first_of(output))

    def adding_more(_module: Any, _inputs: Any, output: Any) -> None:
        seen["ffn_added"][-1] += first_of(output)[0, rows].to(network.device)

    with ExitStack() as hooks, evaluating(network), attending_with(network, "eager"):
        for block in network.get_submodule(family.blocks):
            hooks.enter_context(block.register_forward_pre_hook(entering))
            for part in ("attention", "attention_added"):
                module = block.get_submodule(getattr(family, part))
                hooks.enter_context(module.register_forward_hook(partial(leaving, part)))
            for number, module in enumerate(family.ffn_outputs(block)):
                hooks.enter_context(
                    module.register_forward_hook(adding_more if number else partial(leaving, "ffn_added"))
                )
            hooks.enter_context(_watching_mixer(block, family))
        logits = network(torch.tensor([ids], device=network.device), use_cache=False, return_dict=True).logits
    found = {name: torch.stack(by_layer) for name, by_layer in seen.items()}
    return found | {"logprobs": target_logprobs(logits[0, rows], ids[-_TARGET_TOKENS:])}


def _watching_mixer(block: Any, family: Family) -> ExitStack:
    """The projection that mixes the heads is the one whose output the attention module returns."""
    mixed: list[Tensor] = []

    def compare(_module: Any, _inputs: Any, output: Any) -> None:
        if not (mixed and torch.equal(mixed.pop().flatten(), first_of(output).flatten())):
            raise ValueError("the output of head_mixer is not that of attention")

    hooks = ExitStack()
    mixer = block.get_submodule(family.head_mixer)
    hooks.enter_context(mixer.register_forward_hook(lambda _module, _inputs, output: mixed.append(first_of(output))))
    hooks.enter_context(block.get_submodule(family.attention).register_forward_hook(compare))
    return hooks


def _unsound(network: Any, family: Family, fault: str) -> InterpError:
    return InterpError(
        f"The family {family.name} does not describe this {network.config.model_type} model: {fault}. "
        "Correct it; print(model) shows the paths."
    )
