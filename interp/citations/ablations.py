"""What learned attention is fitted on: each head's attention on each source, and the effects of random ablations."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from interp.citations.attribution import AttributionTask, Attributor, CitingAnalysis
from interp.citations.schemas import ABLATIONS
from interp.runs.engine.analysis import Row, one_by_one

if TYPE_CHECKING:
    from interp.model.loaded import Model


class Ablations(CitingAnalysis):
    title = "Ablating sources"
    tables = (ABLATIONS,)

    def adapt_to(self, model: Mapping[str, Any]) -> None:
        self.own_options = {"source_unit": self.options.source_unit, "ablations": self.options.ablations}

    def start(self, model: "Model") -> Callable[[Iterable[AttributionTask]], Iterator[Row]]:
        attributor = Attributor(model, self.settings, None)

        def rows(task: AttributionTask) -> Iterator[Row]:
            masks = attributor.masks(task, self.options.ablations, "to fit on")
            columns = {
                "masks": masks.tolist(),
                "logprobs": attributor.logprobs(task, masks).tolist(),
                "statement_tokens": task.statements.tokens,
                "attention": attributor.attention(task)[0].tolist(),
            }
            yield Row(task.key, columns)

        return one_by_one(rows)
