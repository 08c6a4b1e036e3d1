"""How faithful each way of citing is: what really happens when the sources that it names are removed."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any

import numpy as np

from interp.citations.attribution import AttributionTask, Attributor, CitingAnalysis
from interp.citations.schemas import REMOVALS
from interp.citations.scores import LEARNED_ATTENTION, WAYS, Masks, Scores, generator_for
from interp.citations.settings import FaithfulnessOptions, FaithfulnessSettings
from interp.core.errors import DataWarning, warn
from interp.core.fitted import question_key
from interp.core.statistics.ranking import spearman
from interp.data.conditions.context import Context
from interp.data.records import said_by_the_user
from interp.runs.engine.analysis import Prompts, Row, RowKey, one_by_one
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model

RANDOM = "random"  # the control, which scores sources by chance
_REMOVED = (1, 3)


class Removals(CitingAnalysis):
    title = "Removing sources"
    tables = (REMOVALS,)
    option_group = FaithfulnessSettings

    def __init__(self, settings: RunSettings) -> None:
        super().__init__(settings)
        self._fresh_ablations = settings.group(FaithfulnessOptions).fresh_ablations

    def adapt_to(self, model: Mapping[str, Any]) -> None:
        super().adapt_to(model)
        self.own_options = {
            "source_unit": self.options.source_unit,
            "ablations": self.options.ablations,
            "fresh_ablations": self._fresh_ablations,
            "citation_weights": self.weights_stamp,
        }

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[Any]:
        asked = {question_key(f"{context.question} {said_by_the_user(context.history)}") for context in contexts}
        if self.weights and (seen := asked & self.weights.questions):
            warn(
                f"Learned attention was fitted on {len(seen):,} of these {len(asked):,} questions, which flatters it. "
                f"Pass --exclude {self.weights.path} to sample from the others.",
                DataWarning,
            )
        return super().jobs(prompts, contexts, missing)

    def start(self, model: "Model") -> Callable[[Iterable[AttributionTask]], Iterator[Row]]:
        import sklearn.linear_model  # noqa: F401  (or the first response's time would include this)

        attributor = Attributor(model, self.settings, self.weights)
        _ = attributor.retrieval_heads  # likewise
        return one_by_one(lambda task: iter([Row(task.key, self._rows(attributor, task))]))

    def _scored(self, attributor: Attributor, task: AttributionTask) -> Iterator[tuple[str, Scores, float]]:
        """Each way's scores, and the seconds that they took. No way profits from another's passes."""
        for way in WAYS:
            if way != LEARNED_ATTENTION or self.weights:
                started = time.perf_counter()
                scores = attributor.cite(task, way).scores
                yield way, scores, time.perf_counter() - started
        generator = generator_for(self.settings.seed, task.key.example_id, RANDOM)
        yield RANDOM, generator.standard_normal(scores.shape), 0.0

    def _rows(self, attributor: Attributor, task: AttributionTask) -> list[dict[str, Any]]:
        ways = list(self._scored(attributor, task))
        fresh = attributor.masks(task, self._fresh_ablations, "to test on")
        without_best = np.array([[_without_best(scores, count) for count in _REMOVED] for _, scores, _ in ways])
        everything = np.ones((1, len(task.sources)), dtype=bool)
        logprobs = attributor.logprobs(
            task, np.vstack([everything, fresh, without_best.reshape(-1, len(task.sources))])
        )
        (whole,), under_fresh, under_removal = np.split(logprobs, [1, 1 + len(fresh)])
        # A statement is read under the masks that were made from its own scores.
        drops = whole - under_removal.reshape(*without_best.shape[:3], -1).diagonal(axis1=2, axis2=3)
        rows = []
        for (way, scores, seconds), (top_1, top_3) in zip(ways, drops, strict=True):
            for index, own in enumerate(scores):
                rows.append(
                    {
                        "cited_by": way,
                        "statement_number": index + 1,
                        "sources": len(own),
                        "top_1_drop": top_1[index],
                        "top_3_drop": top_3[index],
                        "lds": _lds(fresh @ own, under_fresh[:, index]),
                        "seconds": seconds,
                    }
                )
        return rows


def _without_best(scores: Scores, count: int) -> Masks:
    """For each statement, the mask that drops its `count` best sources. Of equal scores the earlier goes first."""
    masks = np.ones(scores.shape, dtype=bool)
    np.put_along_axis(masks, np.argsort(-scores, axis=1, kind="stable")[:, :count], False, axis=1)
    return masks


def _lds(predicted: np.ndarray, real: np.ndarray) -> float | None:
    """Scores that predict no change at all get 0. Where nothing changes, there is nothing to predict."""
    if not np.ptp(real):
        return None
    return spearman(predicted, real) if np.ptp(predicted) else 0.0
