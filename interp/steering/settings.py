"""The settings of `interp steer fit`."""

from interp.data.settings import (
    EditOptions,
    Excluded,
    FileOptions,
    Limit,
    PromptOptions,
    Relations,
    RetrievalOptions,
    Seed,
    TopK,
)
from interp.model.settings import LocalGenerationOptions, Quantize, WeightOptions
from interp.runs.settings import JobSettings


class SteeringFitSettings(
    JobSettings, FileOptions, RetrievalOptions, EditOptions, WeightOptions, PromptOptions, LocalGenerationOptions
):
    """The data sets are an argument of their own, since there may be several."""

    limit: Limit = 300
    relation: Relations = ()
    exclude: Excluded = ()
    seed: Seed = 0
    top_k: TopK = None
    quantize: Quantize = None
