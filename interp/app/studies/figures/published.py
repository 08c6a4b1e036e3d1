"""The values that the three original studies report, in percent unless they say otherwise."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from interp.data.conditions.names import CLEAN, COUNTER_ALL, COUNTER_MIX

_LLAMA = "Llama-3-8B-Instruct"
_CONDITIONS = (CLEAN, COUNTER_MIX, COUNTER_ALL)
_DATASETS = {"popqa": "PopQA", "triviaqa": "TriviaQA", "2wiki": "2Wiki"}
_QUESTIONS = {
    "PopQA": (1399, 578, 961),
    "NQ": (3610, 1634, 2482),
    "TriviaQA": (11313, 6548, 8313),
    "2Wiki": (12576, 3645, 5122),
}
# Accuracy in each condition, then ADR under counter-all.
_PROMPTED = {
    "PopQA": {
        "ralm": (61.97, 72.66, 32.36, 63.33),
        "instructrag": (63.97, 78.55, 40.69, 54.95),
        "ideal-rag": (62.76, 81.14, 46.51, 47.35),
    },
    "NQ": {
        "ralm": (56.37, 69.34, 25.38, 67.83),
        "instructrag": (62.52, 77.36, 25.10, 70.61),
        "ideal-rag": (60.83, 77.97, 51.97, 35.22),
    },
    "TriviaQA": {
        "ralm": (71.47, 82.48, 42.80, 53.16),
        "instructrag": (76.95, 89.80, 53.69, 43.60),
        "ideal-rag": (76.82, 91.95, 78.73, 15.74),
    },
    "2Wiki": {
        "ralm": (43.37, 60.81, 54.98, 21.47),
        "instructrag": (49.27, 79.75, 59.59, 22.71),
        "ideal-rag": (47.60, 76.76, 60.82, 15.15),
    },
}
_ABLATIONS = {
    "ideal-rag": _PROMPTED["NQ"]["ideal-rag"],
    "ideal-rag-no-standpoints": (60.86, 76.99, 48.71),
    "ideal-rag-no-knowledge": (61.77, 79.74, 30.74),
}
_TRAINED = {"ralm": (56.60,), "instructrag": (65.68, 80.29, 32.67), "ideal-rag": (63.71, 80.97, 55.48)}
_SELF_RAG = (40.17, 48.04, 10.39)
_CSS = {"instructrag": 3.657, "ideal-rag": 0.830}
_FORMS = {"Llama-2-7B": (30.22, 19.21, 0.45), "Llama-3-8B": (29.08, 22.57, 18.10), "Mistral-7B": (27.66, 31.67, 27.45)}
# With 0 and 14 random passages, the gold one near the question.
_LADDER = {
    "raw prompt": (14.62, 67.93),
    "template": (67.53, 35.15),
    "100 tokens": (77.74, 80.77),
    "extract-open": (87.03, 85.08),
    "concise": (80.24, 79.78),
}


def _rows(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame([{"model": _LLAMA, "dataset": "NQ", "measure": "accuracy", **row} for row in rows])


def _by_condition(values: Mapping[str, Sequence[float]], dataset: str = "NQ") -> list[dict[str, Any]]:
    return [
        {"dataset": dataset, "method": method, "condition": condition, "n": n, "mean": mean}
        for method, means in values.items()
        for condition, n, mean in zip(_CONDITIONS, _QUESTIONS[dataset], means, strict=False)
    ]


def _nearest(table: pd.DataFrame) -> list[str]:
    """NQ stands in for a data set that the study did not have."""
    return list(dict.fromkeys(_DATASETS.get(name, "NQ") for name in table.get("dataset", ())))


def accuracy(beside: pd.DataFrame) -> pd.DataFrame:
    return _rows(row for dataset in _nearest(beside) for row in _by_condition(_PROMPTED[dataset], dataset))


def adr(beside: pd.DataFrame) -> pd.DataFrame:
    return _rows(
        {"dataset": dataset, "method": method, "condition": COUNTER_ALL, "n": _QUESTIONS[dataset][2], "mean": means[3]}
        for dataset in _nearest(beside)
        for method, means in _PROMPTED[dataset].items()
    )


def ablations() -> pd.DataFrame:
    return _rows(_by_condition(_ABLATIONS))


def trained() -> pd.DataFrame:
    return _rows(row | {"trained_on": CLEAN} for row in _by_condition(_TRAINED))


def self_rag() -> pd.DataFrame:
    return _rows(row | {"model": "Self-RAG"} for row in _by_condition({"self-rag": _SELF_RAG}))


def css() -> pd.DataFrame:
    """In nats."""
    return _rows({"method": method, "condition": COUNTER_ALL, "mean": mean} for method, mean in _CSS.items())


def forms() -> pd.DataFrame:
    return _rows(
        {"model": model, "method": "extract", "top_k": 5, "form": form, "mean": mean}
        for model, means in _FORMS.items()
        for form, mean in zip(("base", "instruct", "chat"), means, strict=True)
    )


def ladder() -> pd.DataFrame:
    return _rows(
        {"rung": rung, "added": added, "mean": mean}
        for rung, means in _LADDER.items()
        for added, mean in zip((0, 14), means, strict=True)
    )
