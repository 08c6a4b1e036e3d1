"""From masks, log-probabilities and attention to each source's score."""

import numpy as np
from jaxtyping import Bool, Float

from interp.core.files import digest

LEAVE_ONE_OUT = "leave-one-out"
ABLATION = "ablation"
ATTENTION = "attention"
LEARNED_ATTENTION = "learned-attention"
RETRIEVAL_HEADS = "retrieval-heads"
BY_ATTENTION = (ATTENTION, RETRIEVAL_HEADS, LEARNED_ATTENTION)
WAYS = (LEAVE_ONE_OUT, ABLATION, *BY_ATTENTION)

Masks = Bool[np.ndarray, "mask source"]  # true where a source is kept
Logprobs = Float[np.ndarray, "mask statement"]
Scores = Float[np.ndarray, "statement source"]

_LASSO_PENALTY = 0.01  # on standardised masks and a logit for each token, as in ContextCite
_LEAST_SURPRISE = 1e-7  # float32 rounds a likelier token's log-probability to 0, whose logit is infinite


def generator_for(*key: object) -> np.random.Generator:
    """The same for the same key, whatever else a run holds."""
    return np.random.default_rng(int(digest(key), 16))


def random_masks(count: int, sources: int, generator: np.random.Generator) -> Masks:
    """Each keeps each source with probability one half. More masks begin with the fewer."""
    return generator.random((count, sources)) < 0.5


def logit(logprobs: np.ndarray) -> np.ndarray:
    bounded = np.minimum(logprobs, -_LEAST_SURPRISE)
    return bounded - np.log(-np.expm1(bounded))


def lasso_scores(masks: Masks, logprobs: Logprobs, statement_tokens: list[int]) -> Scores:
    """The weights of a sparse linear fit from the masks to the logit of each statement's probability, in nats."""
    from sklearn.linear_model import Lasso  # it takes a second to import

    spread = masks.std(0)
    spread[spread == 0] = 1
    tokens = np.array(statement_tokens)
    fitted = Lasso(_LASSO_PENALTY, max_iter=100_000, tol=1e-6).fit(masks / spread, logit(logprobs) / tokens)
    return fitted.coef_.reshape(len(tokens), -1) / spread * tokens[:, None] + 0.0  # no -0.0


def attention_scores(
    attention: Float[np.ndarray, "statement source layer head"],
    weights: Float[np.ndarray, "layer head"] | None = None,
) -> Scores:
    """The mean over heads, or their weighted sum."""
    if weights is None:
        return attention.mean((2, 3), dtype=np.float64)
    return np.einsum("ijlh,lh->ij", attention, weights, dtype=np.float64)
