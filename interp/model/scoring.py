"""From what a batch has recorded on its device to its scores on the host, in one copy."""

from collections.abc import Sequence
from itertools import accumulate, compress

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from interp.model.lens import Lens
from interp.model.recording import Recorded
from interp.model.requests import Scores


@torch.inference_mode()
def scores_of(recorded: Sequence[Recorded], wants_pks: Sequence[bool], lens: Lens, divergence: str) -> list[Scores]:
    """The scores of each target. `wants_pks` says for each whether the lens is to read it."""
    if not recorded:
        return []
    all_pks = iter(_pks(list(compress(recorded, wants_pks)), lens, divergence))
    residuals = torch.cat([one.post_ffn for one in recorded], 1)
    are_finite = residuals.isfinite().all(2).all(0).float().split([len(one.logprobs) for one in recorded])
    parts = []
    for one, is_finite, wants in zip(recorded, are_finite, wants_pks, strict=True):
        parts += [is_finite, one.logprobs, one.attention_sums, next(all_pks) if wants else is_finite[:0]]
    arrays = _on_the_host(parts)
    return [_scores(*arrays[first : first + 4]) for first in range(0, len(arrays), 4)]


def _pks(recorded: Sequence[Recorded], lens: Lens, divergence: str) -> Sequence[Float[Tensor, "pos layer"]]:
    if not recorded or recorded[0].pre_ffn.is_cpu:  # alone, a target has the same bits whichever others are wanted
        return [lens.pks(one.pre_ffn, one.post_ffn, divergence).T for one in recorded]
    pre_ffn = torch.cat([one.pre_ffn for one in recorded], 1)
    post_ffn = torch.cat([one.post_ffn for one in recorded], 1)
    return lens.pks(pre_ffn, post_ffn, divergence).T.contiguous().split([len(one.logprobs) for one in recorded])


def _on_the_host(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """In float64."""
    values = torch.cat([tensor.flatten() for tensor in tensors]).cpu().numpy().astype(np.float64)
    parts = np.split(values, list(accumulate(tensor.numel() for tensor in tensors[:-1])))
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def _scores(
    has_finite_residuals: np.ndarray, logprobs: np.ndarray, attention_sums: np.ndarray, pks: np.ndarray
) -> Scores:
    return Scores(
        logprobs=logprobs,
        span_attention=attention_sums[:, 1:],
        attention_entropy=attention_sums[:, 0],
        pks=pks.T if len(pks) else None,
        is_finite=bool(has_finite_residuals.all() and np.isfinite(logprobs).all()),
    )
