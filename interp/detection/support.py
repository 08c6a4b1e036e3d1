"""The features that come from checking statements against their evidence. They need no reading model."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from interp.citations.evidence.findings import CONTRADICTED, Check

SUPPORT = (
    *("log terms", "log new terms", "new term share", "log new numbers"),
    *("mean doubt", "most doubt", "log doubted terms", "most contradiction", "contradicted"),
    *("least similarity", "mean similarity", "least coverage", "mean coverage"),
    *("log denied fields", "log unknown fields", "record", "record's new terms", "record's doubt"),
)
_SUREST = 1e-3  # nearer to 0 or 1, a probability's digits mean nothing


def support_features(checks: Sequence[Check]) -> dict[str, float]:
    """Of these statements together. Those that make no claim do not count."""
    claims = [check for check in checks if check.claim] or [Check(entailment=1, similarity=1, coverage=1)]

    def column(name: str) -> np.ndarray:
        return np.array([getattr(check, name) for check in claims], dtype=np.float64)

    def log_total(name: str) -> float:
        return float(np.log1p(column(name).sum()))

    doubt = -logit(column("entailment").clip(_SUREST, 1 - _SUREST))
    is_of_a_record = float(column("is_of_a_record").max())
    values = [
        *(log_total("terms"), log_total("new_terms")),
        column("new_terms").sum() / max(1, column("terms").sum()),
        log_total("new_numbers"),
        *(doubt.mean(), doubt.max(), np.log1p((1 - column("entailment")) @ column("terms"))),
        *(column("contradiction").max(), any(check.finding == CONTRADICTED for check in claims)),
        *(column("similarity").min(), column("similarity").mean(), column("coverage").min(), column("coverage").mean()),
        *(log_total("denied_fields"), log_total("unknown_fields")),
        # Prose about a record needs words of its own, and is seldom entailed by bare fields.
        *(is_of_a_record, is_of_a_record * log_total("new_terms"), is_of_a_record * doubt.mean()),
    ]
    return dict(zip(SUPPORT, map(float, values), strict=True))
