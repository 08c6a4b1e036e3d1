"""Fitting a detector. Every choice is made from the responses given, by folds of their own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from interp.citations.evidence.findings import CONTRADICTED
from interp.detection.classifier import Classifier, Linear, opinions
from interp.detection.familiarity import Familiar
from interp.detection.folds import fold_count, folds
from interp.detection.signals import OF_THE_TEXT, SUMMARIES, Response
from interp.detection.verdicts import thresholds_of

# A few summaries stand beside hundreds of heads. Under one penalty, the heads would drown them.
SUMMARY_SCALE = 5
_INVERSE_PENALTIES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_WITHOUT_FOLDS = 0.1
_SHARE_OF_LAYERS, _SHARE_OF_HEADS = 0.25, 0.1


def fit(responses: Sequence[Response], seed: int) -> Classifier:
    labels = np.array([response.label for response in responses], dtype=bool)
    familiar = Familiar.of([response.example for response in responses])
    of_the_text = _with_rules([response.with_first_features(len(OF_THE_TEXT)) for response in responses], labels, seed)
    pks, ecs = _baselines(responses, labels)
    return replace(
        _with_rules(responses, labels, seed),
        pks=pks,
        ecs=ecs,
        familiar=familiar,
        of_the_text=replace(of_the_text, familiar=familiar),
    )


def _with_rules(responses: Sequence[Response], labels: np.ndarray, seed: int) -> Classifier:
    """With the risk of a contradiction, and the thresholds that its held-out risks give."""
    classifier, held_out = _fitted(responses, labels, seed)
    contradicted = labels[[any(check.finding == CONTRADICTED for check in one.checks) for one in responses]]
    # Laplace's rule of succession, since a small fit may have no contradiction at all.
    classifier = replace(classifier, contradicted_risk=float(contradicted.sum() + 1) / (len(contradicted) + 2))
    if held_out is None:
        return replace(classifier, thresholds=[])
    risks = [classifier.ruled(risk, one.checks) for risk, one in zip(expit(held_out), responses, strict=True)]
    return replace(classifier, thresholds=thresholds_of(np.array(risks), labels))


def _fitted(responses: Sequence[Response], labels: np.ndarray, seed: int) -> tuple[Classifier, np.ndarray | None]:
    """With each response's log-odds out of fold, if there are enough questions for folds."""
    features = np.stack([response.features for response in responses])
    questions = [response.question for response in responses]
    if fold_count(questions, labels.tolist()) < 2:
        return Classifier(_logistic(features, labels, _WITHOUT_FOLDS)), None
    fold = folds(questions, labels.tolist(), seed)
    whole, whole_logits = _tuned(features, labels, fold)
    by_sentence = [response.sentence_labels or [] for response in responses]
    if [any(marks) if marks else None for marks in by_sentence] != labels.tolist():
        return Classifier(whole), whole_logits
    counts = list(map(len, by_sentence))
    sentence_features = np.concatenate([response.sentence_features for response in responses])
    sentence, logits = _tuned(sentence_features, np.concatenate(by_sentence), fold.repeat(counts))
    held_out = np.stack(list(map(opinions, whole_logits, np.split(logits, np.cumsum(counts)[:-1]))))
    blend = _logistic(held_out, labels, 1.0, summaries=0)
    return Classifier(whole, sentence, blend), blend(held_out)


def cross_validated(responses: Sequence[Response], seed: int) -> Iterator[tuple[list[int], Classifier]]:
    """Each fold's responses, with a detector that has seen none of their questions."""
    fold = folds([response.question for response in responses], [bool(r.label) for r in responses], seed)
    for number in range(fold.max() + 1):
        others = [responses[index] for index in np.flatnonzero(fold != number).tolist()]
        yield np.flatnonzero(fold == number).tolist(), fit(others, seed)


def _tuned(features: np.ndarray, labels: np.ndarray, fold: np.ndarray) -> tuple[Linear, np.ndarray]:
    """With the penalty whose out-of-fold log-odds have the least loss; and those log-odds."""
    logits = {penalty: np.empty(len(labels)) for penalty in _INVERSE_PENALTIES}
    for penalty, found in logits.items():
        for number in np.unique(fold):
            held = fold == number
            found[held] = _logistic(features[~held], labels[~held], penalty)(features[held])
    best = min(logits, key=lambda penalty: np.logaddexp(0, np.where(labels, -logits[penalty], logits[penalty])).sum())
    return _logistic(features, labels, best), logits[best]


def _logistic(
    features: np.ndarray, labels: np.ndarray, inverse_penalty: float, summaries: int = len(SUMMARIES)
) -> Linear:
    """The first columns are the `summaries`."""
    scaler = StandardScaler().fit(features)
    stretch = np.where(np.arange(features.shape[1]) < summaries, SUMMARY_SCALE, 1)
    fitted = LogisticRegression(C=inverse_penalty, max_iter=2000).fit(scaler.transform(features) * stretch, labels)
    weights = fitted.coef_[0] * stretch / scaler.scale_
    return Linear(weights.tolist(), float(fitted.intercept_[0] - weights @ scaler.mean_), inverse_penalty)


def _baselines(responses: Sequence[Response], labels: np.ndarray) -> tuple[Linear | None, Linear | None]:
    """As in ReDeEP: the layers whose PKS rises most surely with hallucination, and the heads whose ECS falls."""
    pks = [response.pks for response in responses if response.pks is not None]
    ecs = [response.ecs for response in responses if response.ecs is not None]
    if min(len(pks), len(ecs)) < len(responses):
        return None, None
    return _mean_of_best(np.stack(pks), labels, _SHARE_OF_LAYERS), _mean_of_best(
        np.stack(ecs), ~labels, _SHARE_OF_HEADS
    )


def _mean_of_best(columns: np.ndarray, high: np.ndarray, share: float) -> Linear:
    rank_sums = rankdata(columns, axis=0)[high].sum(0)  # in the order of the columns' AUCs
    weights = np.zeros(columns.shape[1])
    weights[np.argsort(-rank_sums, kind="stable")[: math.ceil(share * len(weights))]] = 1
    weights /= (columns @ weights).std() or 1
    return Linear(weights.tolist(), -float((columns @ weights).mean()))
