"""Calling a measure on a capture, and naming the axes of what it returns."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from interp.accounts.account import Account
from interp.accounts.schemas import ACCOUNTS
from interp.core.errors import InterpError
from interp.core.extensions import blaming
from interp.data.conditions.context import Ineligible
from interp.probes.capture import BY_LAYER, Capture
from interp.probes.measure import Measure

_MOST_VALUES = 10_000_000  # of one measure on one probe


class Evaluator:
    """Computes one measure on capture after capture, and holds it to the same axes on all."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        self.axes = measure.axes

    def __call__(self, capture: Capture) -> NDArray[np.float64]:
        """Raises `Ineligible` where the measure does."""
        context = capture.context
        culprit = f"On example {context.example_id} in {context.condition}, the measure {self.measure.name}"
        values = _values(self.measure, _private_copy(capture), culprit)
        if self.axes is None:
            self.axes = _found_axes(self.measure, capture, values.shape)
        sizes = _sizes(capture)
        expected = [sizes.get(axis) for axis in self.axes]
        if len(expected) != values.ndim or any(
            size not in (None, found) for size, found in zip(expected, values.shape, strict=False)
        ):
            axes = (axis if size is None else f"{axis}={size}" for axis, size in zip(self.axes, expected, strict=True))
            raise InterpError(
                f"{culprit} returned the shape {list(values.shape)}, where its axes are [{', '.join(axes)}]. "
                "Return the same axes for every example, and name them with axes=."
            )
        return values


def _private_copy(capture: Capture) -> Capture:
    """A capture that a measure may change in place, without another measure seeing it."""
    tensors = {name: getattr(capture, name).clone() for name in (*BY_LAYER, "logprobs")}
    lists = ("prompt_ids", "target_ids", "passage_spans", "section_spans", "layers", "positions")
    return replace(
        capture,
        **tensors,
        **{name: getattr(capture, name).copy() for name in lists},
        _read_attention=lambda: capture.attention.clone(),
        _read_account=lambda: deepcopy(capture.account),
    )


def _values(measure: Measure, capture: Capture, culprit: str) -> NDArray[np.float64]:
    reason = None
    with blaming(culprit), torch.no_grad():
        try:
            returned = measure.function(capture)
        except Ineligible as raised:
            reason = str(raised) or "the measure does not apply"
    if reason:
        raise Ineligible(reason)
    try:
        values = np.asarray(_without_tensors(returned))
    except ValueError:  # rows of different lengths
        values = np.asarray(None)
    if values.dtype.kind not in "biuf":
        raise InterpError(
            f"{culprit} returned {returned!r:.60}. Return a number, or a tensor or array of numbers. "
            "To leave an example out, raise interp.Ineligible."
        )
    if values.size > _MOST_VALUES:
        raise InterpError(f"{culprit} returned {values.size:,} values, and {_MOST_VALUES:,} is the most. Reduce them.")
    if np.isinf(values).any():
        raise InterpError(f"{culprit} returned an infinite value, which has no mean. Return NaN where it is undefined.")
    return values.astype(np.float64)


def _without_tensors(value: Any) -> Any:
    if isinstance(value, Tensor) and not value.is_complex():
        return value.detach().cpu().double().numpy()
    return [_without_tensors(item) for item in value] if isinstance(value, list | tuple) else value


def _sizes(capture: Capture) -> dict[str, int]:
    """The length of each axis that a capture has."""
    return {
        "layer": len(capture.layers),
        "head": capture._heads,
        "token": len(capture.target_ids),
        "passage": len(capture.passage_spans),
        "position": len(capture.token_ids),
        "key": len(capture.token_ids),
        "d_model": capture.pre_ffn.shape[-1],
        "vocabulary": capture.lens.vocabulary,
    }


def _found_axes(measure: Measure, capture: Capture, shape: Sequence[int]) -> tuple[str, ...]:
    """A length alone does not tell an axis: Llama-3-8B has 32 layers and 32 heads. So each axis is made to grow."""
    sizes = _sizes(capture)
    over_ids = ["position", "key"] if measure.positions == "all" else ["key"]
    growing = {"layer": ["layer"], "head": ["head"], "token": ["token", *over_ids], "passage": ["passage"]}
    grown_shapes = {
        grown: _shape_after_growing(measure, capture, grown, len(shape))
        for grown, axes in growing.items()
        if any(sizes[axis] in shape for axis in axes)
    }
    found: list[str] = []
    for place, size in enumerate(shape):
        alike = [(grown, axis) for grown, axes in growing.items() for axis in axes if sizes[axis] == size]
        grew = [axis for grown, axis in alike if (after := grown_shapes[grown]) and after[place] == size + 1]
        untried: dict[str, str] = {}
        for grown, axis in alike:
            if grown_shapes[grown] is None:
                untried.setdefault(grown, axis)
        if not grew and len(untried) > 1:
            raise InterpError(
                f"An axis of the measure {measure.name} has length {size}, so it may be "
                f"{' or '.join(untried.values())}. Name its axes, as in axes=['layer', 'head']."
            )
        fixed = [axis for axis in ("d_model", "vocabulary") if sizes[axis] == size]
        candidates = grew or list(untried.values()) or fixed or [f"axis_{place}"]
        found.append(next((axis for axis in candidates if axis not in found), f"{candidates[0]}_{place}"))
    return tuple(found)


def _shape_after_growing(measure: Measure, capture: Capture, axis: str, dimensions: int) -> tuple[int, ...] | None:
    """None if the function cannot take such a capture, as when it holds a weight for each layer."""
    try:
        grown = replace(_grown(capture, axis), _read_account=lambda: _grown_account(capture.account, axis))
        shape = _values(measure, _private_copy(grown), measure.name).shape
    except (InterpError, Ineligible):
        return None
    return shape if len(shape) == dimensions else None


def _longer(tensor: Tensor, dimension: int) -> Tensor:
    return torch.cat([tensor, tensor.select(dimension, -1).unsqueeze(dimension)], dimension)


def _grown_account(account: Account, axis: str) -> Account:
    having = {name: axes.index(axis) for name, axes in ACCOUNTS.axes.items() if axis in axes}
    grown: dict[str, Any] = {
        name: _longer(values, having[name])
        for name, values in vars(account).items()
        if name in having and values is not None
    }
    return replace(account, **grown)


def _grown(capture: Capture, axis: str) -> Capture:
    """The capture with the last of its layers, heads, target tokens or passages twice."""
    if axis == "layer":
        by_layer: dict[str, Any] = {name: _longer(getattr(capture, name), 0) for name in BY_LAYER}
        return replace(
            capture,
            layers=[*capture.layers, capture.layers[-1]],
            **by_layer,
            _read_attention=lambda: _longer(capture.attention, 0),
        )
    if axis == "head":
        return replace(capture, _heads=capture._heads + 1, _read_attention=lambda: _longer(capture.attention, 1))
    if axis == "token":
        return replace(
            capture,
            target_ids=[*capture.target_ids, capture.target_ids[-1]],
            positions=[*capture.positions, capture.positions[-1] + 1],
            pre_ffn=_longer(capture.pre_ffn, 1),
            post_ffn=_longer(capture.post_ffn, 1),
            logprobs=_longer(capture.logprobs, 0),
            _read_attention=lambda: pad(_longer(capture.attention, 2), (0, 1)),
        )
    if not capture.passage_spans:
        raise Ineligible
    passages = capture.context.passages
    return replace(
        capture,
        context=replace(capture.context, passages=(*passages, passages[-1])),
        passage_spans=[*capture.passage_spans, capture.passage_spans[-1]],
        mean_passage_attention=_longer(capture.mean_passage_attention, 1),
        _read_attention=lambda: capture.attention,
    )
