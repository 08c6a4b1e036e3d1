"""What a log's risks come to, in words that need no glossary."""

from collections.abc import Iterator

import pandas as pd

from interp.citations.evidence.findings import CONTRADICTED
from interp.detection.tables import RiskTables
from interp.detection.verdicts import REFUSAL, UNSUPPORTED
from interp.display.findings import Claim, Count
from interp.display.formatting import counted


def risk_claims(run: RiskTables) -> Iterator[Claim]:
    risks = run.risks
    if risks.empty:
        return
    total = counted(len(risks), "response")
    verdicts = risks["verdict"] if "verdict" in risks else pd.Series(None, risks.index)
    about = run._how_verdicts_were_given
    evidence: list[str | Count] = []
    if about.get("threshold") is not None:
        flagged = int((verdicts == UNSUPPORTED).sum())
        lead = f"{flagged:,} of {total} {'looks' if flagged == 1 else 'look'} unsupported by the passages."
        if flagged:
            which = "that one" if flagged == 1 else f"those {flagged:,}"
            evidence += ["The list begins with ", Count(which, {"verdict": UNSUPPORTED}), ". "]
        if contradicted := int((risks.get("reason", pd.Series()) == CONTRADICTED).sum()):
            evidence += ["The passages contradict ", Count(f"{contradicted:,}", {"reason": CONTRADICTED}), ". "]
        evidence += [
            f"Where the detector was fitted, at least {about['precision']:.0%} of such verdicts were right, and they "
            f"caught {about['recall']:.0%} of the hallucinated responses. On other data both may differ."
        ]
    elif about and about["detector"] is None:
        lead = f"This model has no fitted detector, so the {total} are only ranked, by a label-free score."
        evidence += ["The most suspect come first. The score is no probability, and gives no verdict."]
    else:
        lead = f"The list has the {total}, with the riskiest first."
    if refusals := int((verdicts == REFUSAL).sum()):
        evidence += [" Honest refusals are no hallucinations: ", Count(f"{refusals:,} here", {"verdict": REFUSAL}), "."]
    if "warning" in risks:
        for warning, count in risks["warning"].value_counts().items():
            evidence += [" Trust the risk less for ", Count(counted(count, "response"), {"warning": str(warning)})]
            evidence += [f": {warning}."]
    yield Claim(lead, evidence)
