"""The scores computed the plain way, to check a probe against: eager attention, one whole pass, float64 formulas.

It shares nothing with the runner, the recorder or the lens.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from interp.data.prompts.tokens import Prompt
from interp.model.families import Family
from interp.model.network import attending_with, evaluating

Scores = dict[str, Tensor]  # on the CPU and in float64


def plain_scores(network: Any, family: Family, prompt: Prompt, target: Sequence[int]) -> Scores:
    """The target's log-probabilities, its PKS and its attention on each passage, in the weights' own precision."""
    rows = slice(len(prompt.ids) - 1, -1)
    before_ffn: list[Tensor] = []
    after_ffn: list[Tensor] = []
    on_keys: list[Tensor] = []
    added_factor = getattr(network.config.get_text_config(), family.added_factor) if family.added_factor else 1

    def read(output: Any) -> Tensor:
        return (output[0] if isinstance(output, tuple) else output)[0, rows].cpu()

    def entering(_block: Any, given: Any) -> None:
        before_ffn.append(read(given))
        on_keys.append(torch.full((len(prompt.ids) + len(target),), torch.nan, dtype=torch.float64))

    def added(_module: Any, _inputs: Any, output: Any) -> None:
        before_ffn[-1] = before_ffn[-1] + added_factor * read(output)

    def attended(_module: Any, _inputs: Any, output: Any) -> None:
        on_keys[-1] = output[1][0, :, rows].cpu().double().mean((0, 1))

    blocks = network.get_submodule(family.blocks)
    with ExitStack() as hooks, evaluating(network), attending_with(network, "eager"):
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(entering))
            if family.has_attention(block):
                hooks.enter_context(block.get_submodule(family.attention).register_forward_hook(attended))
                hooks.enter_context(block.get_submodule(family.attention_added).register_forward_hook(added))
            elif (mixer := family.recurrent_mixer(block)) is not None:
                hooks.enter_context(mixer.register_forward_hook(added))
            hooks.enter_context(block.register_forward_hook(lambda _, __, output: after_ffn.append(read(output))))
        ids = torch.tensor([[*prompt.ids, *target]], device=network.device)
        logits = network(ids, use_cache=False).logits[0, rows].cpu().double()
        p, q = (_lens(network, family, torch.stack(side)) for side in (before_ffn, after_ffn))
    mixture = (p + q) / 2
    divergence = (torch.xlogy(p, p) + torch.xlogy(q, q)) / 2 - torch.xlogy(mixture, mixture)
    divergence[[not family.has_ffn(block) for block in blocks]] = torch.nan
    per_key = torch.stack(on_keys)
    on_passages = [per_key[:, start:end].sum(-1) for start, end in prompt.passage_spans]
    return {
        "logprobs": logits.log_softmax(-1)[range(len(target)), list(target)],
        "pks": divergence.sum(-1),
        "attention": torch.stack(on_passages, -1) if on_passages else per_key[:, :0],
    }


def _lens(network: Any, family: Family, states: Tensor) -> Tensor:
    """Probabilities, through the model's own norm and head."""
    config = network.config.get_text_config()
    normed = network.get_submodule(family.final_norm)(states.to(network.device))
    logits = network.get_output_embeddings()(normed).cpu().double()
    if family.logit_divisor:
        logits = logits / getattr(config, family.logit_divisor)
    if cap := family.logit_cap and getattr(config, family.logit_cap):
        logits = cap * torch.tanh(logits / cap)
    return logits.softmax(-1)


@contextmanager
def in_float32(network: Any) -> Iterator[None]:
    """Each module's 16-bit weights are widened while it runs, so the whole model is never held twice."""
    originals: dict[Any, list[tuple[Any, Tensor]]] = {}

    def widen(module: Any, _inputs: Any) -> None:
        narrow = [one for one in module.parameters(recurse=False) if one.dtype in (torch.bfloat16, torch.float16)]
        originals[module] = [(weights, weights.data) for weights in narrow]
        with torch.inference_mode(False):
            for weights in narrow:
                weights.data = weights.data.float()

    def restore(module: Any, _inputs: Any, _output: Any) -> None:
        for weights, original in originals.pop(module, []):
            weights.data = original

    with ExitStack() as hooks:
        for module in network.modules():
            hooks.enter_context(module.register_forward_pre_hook(widen))
            hooks.enter_context(module.register_forward_hook(restore, always_call=True))
        yield
