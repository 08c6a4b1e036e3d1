"""From risks and evidence to verdicts, and the threshold for a stated precision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interp.citations.evidence.findings import ABSENT, CONTRADICTED, ENTAILED, NOT_FOUND, Check

SUPPORTED = "supported"
UNSUPPORTED = "unsupported"
REFUSAL = "refusal"
USUAL_PRECISION = 0.7

_FEWEST_FLAGGED = 10  # the precision of fewer verdicts is luck
_NEARLY_AS_RISKY = 0.5  # as a share of the riskiest statement's risk


class Verdict(NamedTuple):
    verdict: str | None
    reason: str | None = None


def statement_verdicts(checks: Sequence[Check], risks: Sequence[float], is_risky: bool | None) -> list[Verdict]:
    """`is_risky` says whether their response's risk reaches the threshold. It is None where there is no threshold.

    The entailment model fails to confirm many faithful statements. So one that it leaves uncertain is unsupported
    only if its response is risky, and it is among the riskiest there.
    """
    in_doubt = [risk for check, risk in zip(checks, risks, strict=True) if check.finding not in (None, ENTAILED)]
    least_risk = _NEARLY_AS_RISKY * max(in_doubt, default=0)

    def verdict(check: Check, risk: float) -> Verdict:
        if not check.claim:
            return Verdict(REFUSAL if check.declines else None)
        if check.finding == CONTRADICTED:
            return Verdict(UNSUPPORTED, CONTRADICTED)
        if is_risky is None:
            return Verdict(None)
        is_to_blame = check.finding == ABSENT or (check.finding != ENTAILED and risk >= least_risk)
        return Verdict(UNSUPPORTED, NOT_FOUND) if is_risky and is_to_blame else Verdict(SUPPORTED)

    return list(map(verdict, checks, risks))


def response_verdict(checks: Sequence[Check], statements: Sequence[Verdict]) -> Verdict:
    """One unsupported statement is enough, however long the response is."""
    of_claims = {verdict for check, verdict in zip(checks, statements, strict=True) if check.claim}
    for verdict in (Verdict(UNSUPPORTED, CONTRADICTED), Verdict(UNSUPPORTED, NOT_FOUND), Verdict(None)):
        if verdict in of_claims:
            return verdict
    return Verdict(REFUSAL if not of_claims and any(check.declines for check in checks) else SUPPORTED)


class Threshold(NamedTuple):
    """The least risk that is called unsupported, and what that gave on held-out responses of the fit."""

    risk: float
    precision: float
    recall: float


def thresholds_of(risks: np.ndarray, labels: np.ndarray) -> list[Threshold]:
    """From the lowest up, each one that is more precise than all below it."""
    found: list[Threshold] = []
    order = np.argsort(risks)
    right = labels[order][::-1].cumsum()[::-1]
    for risk, first in zip(*np.unique(risks[order], return_index=True), strict=True):
        flagged = len(risks) - first
        precision = float(right[first] / flagged)
        if flagged >= min(_FEWEST_FLAGGED, labels.sum()) and (not found or precision > found[-1].precision):
            found.append(Threshold(float(risk), precision, float(right[first] / labels.sum())))
    return found


def threshold_for(thresholds: Sequence[Threshold], precision: float) -> Threshold | None:
    """The one that finds the most at this precision. None if none reaches it."""
    return next((one for one in thresholds if one.precision >= precision), None)
