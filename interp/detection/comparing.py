"""The verdicts of several logs side by side. The logs need not have the same passages, or even the same questions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from interp.core import statistics
from interp.core.statistics.paired import ESTIMATE
from interp.detection.quality import verdict_outcomes, verdict_rates

RATE_COLUMNS = ["run", "verdict", "count", *ESTIMATE, "change", "change_low", "change_high"]
CHANGE_COLUMNS = ["run", "example_id", "versus_example_id", "question", "versus_verdict", "verdict"]
CHANGE_COLUMNS += ["versus_response", "response"]


def rates(logs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each log's share of each verdict, and its change from the first log's. `logs` has each one's risks."""
    first_name = next(iter(logs))
    rows = []
    for name, responses in logs.items():
        for row in verdict_rates(responses).to_dict("records"):
            change = {} if name == first_name else _change(logs[first_name], responses, row["verdict"])
            rows.append({"run": name} | row | change)
    return pd.DataFrame(rows, columns=RATE_COLUMNS)


def _change(before: pd.DataFrame, after: pd.DataFrame, verdict: str) -> dict[str, Any]:
    """Questions are resampled, each with its responses in both logs. So it is paired as far as they share questions."""
    sides = []
    for responses in (before, after):
        judged, outcomes = verdict_outcomes(responses)
        has_it = outcomes.get(verdict, pd.Series(False, judged.index))
        sides.append(has_it.astype(float).groupby(judged["question_key"]).agg(["sum", "size"]))
    by_question = pd.concat(sides, axis=1).fillna(0).to_numpy(float)

    def difference(drawn: np.ndarray) -> list[float]:
        count_before, n_before, count, n = by_question[drawn].sum(0)
        return [count / n - count_before / n_before if n and n_before else np.nan]

    (found,) = statistics.bootstrap(len(by_question), difference)
    return {"change": found.mean, "change_low": found.low, "change_high": found.high}


def paired_responses(logs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each later log's responses beside the first log's to the same question. Ids decide where a question recurs."""
    (_, first), *later = logs.items()
    shown = ["question_key", "example_id", "question", "verdict", "response"]
    frames = []
    for name, responses in later:
        sides = [side.reindex(columns=shown).dropna(subset="verdict") for side in (first, responses)]
        recurring = {key for side in sides for key in side.loc[side["question_key"].duplicated(), "question_key"]}
        before, after = (
            side.assign(among=side["example_id"].where(side["question_key"].isin(recurring), "")) for side in sides
        )
        before = before.rename(columns={key: f"versus_{key}" for key in shown[1:]})
        frames.append(after.merge(before).assign(run=name)[CHANGE_COLUMNS])
    return pd.concat(frames, ignore_index=True)
