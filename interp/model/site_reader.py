"""Reading sites in a whole pass. Only their own positions and columns are kept."""

from collections.abc import Iterable
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.errors import unknown_name
from interp.data.conditions.context import Ineligible
from interp.data.prompts.places import ALL, ANSWER, positions_at
from interp.data.prompts.tokens import Prompt
from interp.model.forward.hook_points import HookPoint, hook_point
from interp.model.forward.hooks import Hook
from interp.model.loaded import Model
from interp.model.products import at_least_float32
from interp.model.sites import Site

Values = Float[Tensor, "position width"]


def site_positions(site: Site, model: Model, prompt: Prompt, target_length: int) -> list[int]:
    """Indices into the prompt and its target. Raises `Ineligible` if the prompt lacks the site's span."""
    view = prompt.view(model.tokenizer)
    length = len(prompt.ids)
    if site.at == ALL:
        return list(range(length + target_length))
    if site.at == ANSWER:
        return list(range(length - 1, length - 1 + max(1, target_length)))
    if isinstance(site.at, str) and site.at not in view.spans:
        raise unknown_name("span", site.at, view.spans)
    positions = positions_at(site.at, view)
    if isinstance(site.at, str) and not positions:
        raise Ineligible(f"its prompt has no {site.at}")
    return positions


class SiteReader:
    """Its `hooks`, on a whole pass, fill `values`. Making it checks every site against the model and the prompt."""

    def __init__(self, model: Model, sites: Iterable[Site], prompt: Prompt, target_length: int) -> None:
        self.values: dict[Site, Values] = {}
        self.hooks: list[Hook] = []
        self.value_count = 0
        self._device = model.network.device
        for site in dict.fromkeys(sites):
            point = hook_point(model.network, model.family, site)
            positions = site_positions(site, model, prompt, target_length)
            self.value_count += len(positions) * point.width
            keep = partial(self._keep, site, point, positions)
            self.hooks += [Hook(part, keep, [point.layer]) for part in point.parts]

    def _keep(self, site: Site, point: HookPoint, positions: list[int], _layer: int, states: Tensor) -> None:
        rows = states[0] if point.columns is None else states[0, :, list(point.columns)]
        term = at_least_float32(rows[positions]).to(self._device) * point.factor
        with torch.inference_mode(False):  # so that users may change it, and fit to it
            self.values[site] = self.values[site] + term if site in self.values else term.clone()
