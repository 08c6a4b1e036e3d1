"""The built-in decoders. Each is a `Decoder`, as a user's is.

A contrast decodes from tau x the log-probabilities with passages + (1 - tau) x those without. Both prompts are followed
by the same generated tokens.
"""

import math
from functools import partial
from typing import TYPE_CHECKING

from interp.core.errors import InterpError, unknown_name
from interp.model.generation.decoder import GREEDY, Decoder
from interp.model.settings import DecodingOptions

if TYPE_CHECKING:
    from torch import Tensor

    from interp.model.generation.step import DecodingStep

CONTRAST = "contrast"


def fixed_contrast(tau: float, step: "DecodingStep") -> "Tensor":
    """The two ends take one side as it is, so that not even rounding can change a token."""
    if tau == 1:
        return step.logits
    if tau == 0:
        return step.closed_book_logprobs
    return _mixed(step, tau)


def adaptive_contrast(step: "DecodingStep") -> "Tensor":
    """AdaCAD (Wang et al., 2024): tau is 1 + the divergence."""
    return _mixed(step, 1 + _divergence(step))


def signed_contrast(step: "DecodingStep") -> "Tensor":
    """Leans towards whichever side is surer of its next token, by as much as the two disagree."""
    passages_are_surer = step.logprobs.amax(-1, keepdim=True) > step.closed_book_logprobs.amax(-1, keepdim=True)
    share = _divergence(step) / math.log(2)
    return _mixed(step, 1 + share.where(passages_are_surer, -share))


def _mixed(step: "DecodingStep", tau: "float | Tensor") -> "Tensor":
    return tau * step.logprobs + (1 - tau) * step.closed_book_logprobs


def _divergence(step: "DecodingStep") -> "Tensor":
    """The Jensen-Shannon divergence of the two sides in nats, as `[row, 1]`."""
    sides = step.logprobs, step.closed_book_logprobs
    middle = sides[0].logaddexp(sides[1]) - math.log(2)
    from_each = [(side.exp() * (side - middle)).sum(-1, keepdim=True) for side in sides]
    return ((from_each[0] + from_each[1]) / 2).clamp(0, math.log(2))


DECODERS = {
    decoder.name: decoder
    for decoder in (
        GREEDY,
        Decoder("cad", partial(fixed_contrast, 2)),  # Shi et al. (2023)
        Decoder("adacad", adaptive_contrast),
        Decoder("signed-contrast", signed_contrast),
    )
}


def decoder_of(settings: DecodingOptions) -> Decoder:
    """The built-in decoder that the settings name, or the user's own. That may be called as a contrast decoder is."""
    given = settings.decoder
    if settings.contrast is not None:
        if given != GREEDY.name:
            raise InterpError("--contrast is a decoder itself. Give either it or --decoder.")
        return Decoder(CONTRAST, partial(fixed_contrast, settings.contrast))
    if isinstance(given, str):
        if given not in DECODERS:
            raise unknown_name("--decoder", given, DECODERS)
        return DECODERS[given]
    assert isinstance(given, Decoder)
    if given.name == GREEDY.name and given is not GREEDY:
        raise InterpError(f"{given.name} is the name of a built-in decoder. Give yours another.")
    return given
