"""A fitted detector: plain numbers, which score without scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from interp.citations.evidence.findings import CONTRADICTED, Check
from interp.detection.familiarity import Familiar
from interp.detection.signals import Response
from interp.detection.verdicts import Threshold


@dataclass(frozen=True)
class Linear:
    weights: list[float]
    bias: float
    inverse_penalty: float | None = None  # scikit-learn's C, for the record

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ np.asarray(self.weights) + self.bias


def any_sentence(logits: np.ndarray) -> float:
    """The log-odds that at least one sentence is hallucinated, were they independent."""
    surprise = max(float(np.logaddexp(0, logits).sum()), np.finfo(float).tiny)
    return surprise + float(np.log(-np.expm1(-surprise)))


def opinions(whole: float, by_sentence: np.ndarray) -> np.ndarray:
    """Three log-odds that a response is hallucinated: its own, that of any sentence, and its weakest sentence's."""
    return np.array([whole, any_sentence(by_sentence), by_sentence.max()])


@dataclass(frozen=True)
class Classifier:
    response: Linear
    sentence: Linear | None = None  # where the labels had spans
    blend: Linear | None = None  # then over the `opinions`, of which the first release's had two
    pks: Linear | None = None  # for the baselines: a standardised mean over the chosen layers
    ecs: Linear | None = None
    thresholds: list[Threshold] | None = None  # the first release stored neither of these two
    familiar: Familiar | None = None
    contradicted_risk: float = 0.0  # the least risk of what the passages contradict
    of_the_text: "Classifier | None" = None  # it sees only the first features, which no reading model gives

    @classmethod
    def from_json(cls, parts: Mapping[str, Any]) -> "Classifier":
        linear = {
            name: Linear(**parts[name]) for name in ("response", "sentence", "blend", "pks", "ecs") if parts[name]
        }
        thresholds = [Threshold(*one) for one in parts["thresholds"]] if "thresholds" in parts else None
        familiar = Familiar(**parts["familiar"]) if parts.get("familiar") else None
        return cls(
            **linear,
            thresholds=thresholds,
            familiar=familiar,
            contradicted_risk=parts.get("contradicted_risk", 0.0),
            of_the_text=cls.from_json(parts["of_the_text"]) if parts.get("of_the_text") else None,
        )

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def risks(self, response: Response) -> tuple[float, list[float]]:
        """From 0 to 1: the response's, and each sentence's."""
        whole, by_sentence = self._fitted_risks(response.with_first_features(len(self.response.weights)))
        if self.thresholds is None:  # such a detector is stored without rules, and keeps its risks
            return whole, by_sentence
        by_sentence = [self.ruled(risk, [check]) for risk, check in zip(by_sentence, response.checks, strict=True)]
        return self.ruled(whole, response.checks), by_sentence

    def ruled(self, risk: float, checks: Sequence[Check]) -> float:
        """What claims nothing has no risk. One contradiction is not made up for by any number of true statements."""
        findings = {check.finding for check in checks}
        if findings == {None}:
            return 0.0
        return max(risk, self.contradicted_risk) if CONTRADICTED in findings else risk

    def _fitted_risks(self, response: Response) -> tuple[float, list[float]]:
        whole = float(self.response(response.features))
        if self.sentence and self.blend:
            logits = self.sentence(response.sentence_features)
            whole = float(self.blend(opinions(whole, logits)[: len(self.blend.weights)]))
        else:  # the risk of a response as long as this one that went on like the sentence
            stretched = response.sentence_features.copy()
            stretched[:, 0] = response.features[0]
            logits = self.response(stretched)
        return float(expit(whole)), expit(logits).tolist()

    def baselines(self, response: Response) -> dict[str, float]:
        """Those that take a fit. Each is higher for a riskier response."""
        scores = {"text_alone": self.of_the_text.risks(response)[0]} if self.of_the_text else {}
        if not (self.pks and self.ecs) or response.pks is None or response.ecs is None:
            return scores
        pks = float(self.pks(response.pks))
        return scores | {"pks": pks, "pks_minus_ecs": pks - float(self.ecs(response.ecs))}
