"""The functions that cite sources, fit learned attention, and measure how faithful citations are."""

from typing import Any

from interp.app.api.arguments import Folder, absolute, inputs_and_settings
from interp.app.api.running import run_as_asked
from interp.app.api.signatures import with_options
from interp.app.run import Run
from interp.citations import compute
from interp.citations.fit import fit_weights
from interp.citations.settings import CitationFitSettings, CiteSettings, FaithfulnessSettings
from interp.citations.weights import CitationWeights
from interp.core.progress import showing


@with_options(CiteSettings)
def cite(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Find the source sentences that each statement of a response depends on. No gold answer is needed.

    A row's `response` is cited if it has one, and else the model's own. Each statement also gets its reliance:
    the nats of log-probability that it loses without any passage.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        **settings: The options.

    Returns:
        The run. See its `statements`, `best_sources` and `citations`. In a notebook, choose a statement of it.
    """
    return run_as_asked(dataset, model, tokenizer, out, progress, settings, CiteSettings, compute.cite)


@with_options(FaithfulnessSettings)
def check_citations(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Measure how faithful each way of citing is on your model, by really removing the sources that it names.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        **settings: The options.

    Returns:
        The run. See its `faithfulness` and `removals`.
    """
    return run_as_asked(dataset, model, tokenizer, out, progress, settings, FaithfulnessSettings, compute.check)


@with_options(CitationFitSettings, one_question=False)
def fit_citation_weights(
    dataset: Any = None,
    model: Any = None,
    *,
    out: Folder,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> CitationWeights:
    """Learn which heads' attention predicts the effect of removing a source. It needs no labels, once for a model.

    Args:
        out: The folder in which the weights are stored, and their fit resumed.
        **settings: The options.

    Returns:
        The weights, for `citation_weights=` and `exclude=`.
    """
    inputs, chosen = inputs_and_settings(dataset, model, tokenizer, settings, CitationFitSettings)
    with showing(progress):
        return fit_weights(chosen, absolute(out), inputs)
