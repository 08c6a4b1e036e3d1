"""The heads' effects on the replies that a steered model should write, and learning a factor for each head."""

import random
from collections.abc import Callable, Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import cross_entropy

from interp.data.prompts.templates import HeadFactors
from interp.model.loaded import Model
from interp.model.network import evaluating
from interp.steering.factor_gradients import FactorGradients
from interp.steering.target_reply import TargetReply

_EPOCHS = 4
PASSES = 1 + _EPOCHS  # the first is for the effects
_REPLIES_IN_A_STEP = 12
_LEARNING_RATE = 0.08
_SOFTNESS = 2.0  # in logits: a margin this wide makes a token about three quarters safe
_FLUENCY = 0.5  # the weight of the reply's other tokens
_SHRINKAGE = 0.004  # the cost of moving one factor by 1


class FactorLearner:
    """Works on one set of replies. Their prompts are read once, where there is room to keep them."""

    def __init__(self, model: Model, replies: Sequence[TargetReply], advance: Callable[[int], object]) -> None:
        """`advance` is told of each reply in each of the `PASSES`."""
        self._model = model
        self._replies = replies
        self._advance = advance
        self._passes = FactorGradients(model)

    def effects(self) -> Float[np.ndarray, "reply layer head"]:
        """The estimated effect of silencing each head on the answer's margin, in logits.

        It is minus the gradient with respect to a factor of 1 on the head's output, at every steered position.
        """
        model = self._model
        found = []
        with evaluating(model.network, gradients=True):
            for replies in _in_steps(self._replies):
                factors = torch.ones(len(replies), model.layer_count, model.head_count, dtype=torch.float32)
                found.append(-self._passes.gradients(replies, factors, range(model.layer_count), answer_margin))
                self._advance(len(replies))
        return torch.cat(found).double().numpy()

    def learn(self, heads: Sequence[tuple[int, int]], seed: int) -> HeadFactors:
        """A factor for each of the heads, in their order."""
        model = self._model
        layers, numbers = map(list, zip(*heads, strict=True))
        rng = random.Random(seed)
        steps = [step for _ in range(_EPOCHS) for step in _in_steps(rng.sample(self._replies, len(self._replies)))]
        with evaluating(model.network, gradients=True):
            changes = torch.zeros(len(heads), dtype=torch.float32, requires_grad=True)
            optimizer = torch.optim.Adam([changes], lr=_LEARNING_RATE)
            for number, replies in enumerate(steps):
                factors = torch.ones(len(replies), model.layer_count, model.head_count, dtype=torch.float32)
                factors[:, layers, numbers] += changes.detach()
                gradient = self._passes.gradients(replies, factors, set(layers), loss_of).mean(0)[layers, numbers]
                changes.grad = gradient + _SHRINKAGE * changes.detach().sign()
                optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - number / len(steps))
                optimizer.step()
                self._advance(len(replies))
        return tuple((layer, head, 1 + change) for (layer, head), change in zip(heads, changes.tolist(), strict=True))


def answer_margin(reply: TargetReply, logits: Float[Tensor, "pos vocab"]) -> Tensor:
    """By how much the answer's least safe token leads the likeliest other one. It is negative if the answer loses."""
    return _margins(reply, logits)[reply.answer_from :].min()


def loss_of(reply: TargetReply, logits: Float[Tensor, "pos vocab"]) -> Tensor:
    """A smooth count of a wrong answer, from 0 to 1, plus what keeps the reply's other words as they are.

    The count is bounded, so that a fact that no steering could bring out does not drown the others.
    """
    wrong = 1 - (_margins(reply, logits)[reply.answer_from :] / _SOFTNESS).sigmoid().prod()
    lead_in = torch.tensor(reply.ids[: reply.answer_from], dtype=torch.long, device=logits.device)
    surprise = cross_entropy(logits[: reply.answer_from], lead_in, reduction="sum") / max(1, len(lead_in))
    return reply.weight * wrong + _FLUENCY * surprise


def _margins(reply: TargetReply, logits: Float[Tensor, "pos vocab"]) -> Float[Tensor, " pos"]:
    ids = torch.tensor(reply.ids, device=logits.device)[:, None]
    return logits.gather(1, ids)[:, 0] - logits.scatter(1, ids, -torch.inf).amax(-1)


def _in_steps(replies: Sequence[TargetReply]) -> list[Sequence[TargetReply]]:
    return [replies[first : first + _REPLIES_IN_A_STEP] for first in range(0, len(replies), _REPLIES_IN_A_STEP)]
