"""Two captures of one target, lined up by target token and by passage."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from interp.core.errors import InterpError
from interp.data.records import Passage


class Alignment:
    """Two captures side by side, as `Capture.align` returns them. Every change is `after` minus `before`.

    Attributes:
        before: The first capture, cut to the positions that predict the target.
        after: The second, cut alike. Row `i` of either predicts target token `i`.
    """

    def __init__(self, before: Any, after: Any) -> None:
        if before.target_ids != after.target_ids:
            raise InterpError(
                f"These captures have different targets, {''.join(before.target_tokens)[:60]!r} and "
                f"{''.join(after.target_tokens)[:60]!r}, so their tokens do not line up. Capture the same target."
            )
        if before.layers != after.layers or before.pre_ffn.shape != after.pre_ffn.shape:
            raise InterpError("These captures differ in their layers or their width. Use one model, and one layers=.")
        self.before = before
        self.after = after
        self._partners = _partners(_shown(before), _shown(after))

    def __repr__(self) -> str:
        matched = sum(partner is not None for partner in self._partners)
        return (
            f"Alignment({self.before.context.condition} to {self.after.context.condition}: "
            f"{len(self.before.target_ids)} target tokens, {matched} of {len(self._partners)} passages)"
        )

    @property
    def pre_ffn_change(self) -> Float[Tensor, "layer token d_model"]:
        """The change in the residual stream before each FFN, as `[layer, token, d_model]`."""
        return self.after.pre_ffn - self.before.pre_ffn

    @property
    def post_ffn_change(self) -> Float[Tensor, "layer token d_model"]:
        """The change in the residual stream after each FFN, as `[layer, token, d_model]`."""
        return self.after.post_ffn - self.before.post_ffn

    @property
    def passage_attention_change(self) -> Float[Tensor, "layer head token passage"]:
        """The change in attention on each passage of `before`, wherever it stands in `after`. NaN if it is gone."""
        before = self.before.passage_attention
        after = self.after.passage_attention
        change = torch.full_like(before, torch.nan)
        for passage, partner in enumerate(self._partners):
            if partner is not None:
                change[..., passage] = after[..., partner] - before[..., passage]
        return change

    def by_token(self) -> pd.DataFrame:
        """Set the target's tokens side by side. CSS is the sum of the absolute values of `logprob_change`.

        Returns:
            One row per target token, with the position that predicts it and its log-probability on each side.
        """
        table = pd.DataFrame(
            {
                "token": range(len(self.before.target_ids)),
                "text": self.before.target_tokens,
                "position_before": self.before.positions,
                "position_after": self.after.positions,
                "logprob_before": self.before.logprobs.tolist(),
                "logprob_after": self.after.logprobs.tolist(),
            }
        )
        return table.assign(logprob_change=table["logprob_after"] - table["logprob_before"])

    def by_passage(self) -> pd.DataFrame:
        """Set the passages side by side. One is matched by its text or, if it was edited, by its place.

        Returns:
            One row per passage, with its number, its span and its mean attention on each side.
            A passage that only one side has is empty on the other.
        """
        pairs: list[tuple[int | None, int | None]] = list(enumerate(self._partners))
        pairs += [(None, index) for index in range(len(_shown(self.after))) if index not in self._partners]
        rows = []
        for before, after in pairs:
            row = _described(self.before, before, "before") | _described(self.after, after, "after")
            row["edited"] = len({row[f"text_{side}"] for side in ("before", "after")} - {None}) > 1
            rows.append(row)
        numbers = ["passage_number_before", "passage_number_after"]
        attention = ["attention_before", "attention_after"]
        table = pd.DataFrame(rows, columns=[*numbers, "edited", "span_before", "span_after", *attention])
        table = table.astype(dict.fromkeys(numbers, "Int64") | dict.fromkeys(attention, "float64"))
        return table.assign(attention_change=table["attention_after"] - table["attention_before"])


def _shown(capture: Any) -> Sequence[Passage]:
    """A method's last prompt may hold none of the context's passages."""
    return capture.context.passages[: len(capture.passage_spans)]


def _described(capture: Any, index: int | None, side: str) -> dict[str, Any]:
    if index is None:
        return {f"{name}_{side}": None for name in ("passage_number", "text", "span", "attention")}
    passage = _shown(capture)[index]
    return {
        f"passage_number_{side}": index + 1,
        f"text_{side}": (passage.title, passage.text),
        f"span_{side}": capture.passage_spans[index],
        f"attention_{side}": capture.mean_passage_attention[:, index].mean().item(),
    }


def _partners(before: Sequence[Passage], after: Sequence[Passage]) -> list[int | None]:
    """For each passage of `before`, its index in `after`."""

    def same_text(one: int, other: int) -> bool:
        return (before[one].title, before[one].text) == (after[other].title, after[other].text)

    def stayed(one: int, other: int) -> bool:
        return one == other and same_text(one, other)

    def edited_in_place(one: int, other: int) -> bool:
        return one == other and not moved and "edited" in (before[one].role, after[other].role)

    found: dict[int, int] = {}
    for matches in (stayed, same_text, edited_in_place):
        # Once any passage has moved, a place says nothing about which passage an edited one was.
        moved = len(before) != len(after) or any(one != other for one, other in found.items())
        for one in range(len(before)):
            free = [other for other in range(len(after)) if other not in found.values() and matches(one, other)]
            if free and one not in found:
                found[one] = free[0]
    return [found.get(one) for one in range(len(before))]
