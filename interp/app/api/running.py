"""The functions that make runs. Their options are the command line's flags."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from interp.accounts import compute as accounting
from interp.accounts.settings import AccountSettings
from interp.app.api.arguments import Folder, inputs_and_settings, working_folder
from interp.app.api.signatures import with_options
from interp.app.comparison import Comparison, compare
from interp.app.run import Run
from interp.app.settings import DIAL_FACTORS, DialSettings, EvaluateSettings
from interp.app.studies.dial import dial_settings, run_dial, write_dial_page
from interp.core.progress import showing
from interp.probes import compute as probing
from interp.probes.settings import AttributeSettings, PatchSettings, ProbeSettings
from interp.runs.engine.experiment import RunPlace, run_experiment
from interp.runs.engine.workspace import Inputs
from interp.runs.settings import JobSettings, RunSettings


@with_options(ProbeSettings)
def probe(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Compute PKS, CSS, the margin, passage attention and your own measures, in clean and in edited passages.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        **settings: The options.

    Returns:
        The run. See its `pks`, `css`, `margin`, `attention` and `measure`.
    """
    return run_as_asked(dataset, model, tokenizer, out, progress, settings, ProbeSettings, probing.probe)


@with_options(EvaluateSettings)
def evaluate(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    probes: bool = False,
    **settings: Any,
) -> Run:
    """Generate each method's answers in each condition, and score them.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        probes: Whether to probe the same prompts too, so that PKS can be split by right and wrong answers.
            A measure of your own implies this.
        **settings: The options.

    Returns:
        The run. See its `accuracy`, `rates` and `answers`.
    """

    def answer(chosen: RunSettings, path: Path, inputs: Inputs) -> RunPlace:
        return run_experiment(chosen, path, inputs, probing.analyses_for(chosen, probes=probes), responses=True)

    return run_as_asked(dataset, model, tokenizer, out, progress, settings, EvaluateSettings, answer)


@with_options(AccountSettings)
def account(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Say where each answer came from: split the choice between gold and substitute into every head and FFN.

    The logit difference at the deciding token is split exactly, and each head's term again by where it read from.
    The run also holds the logit lens, and the estimated effect of silencing each head.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        **settings: The options.

    Returns:
        The run. See its `account`, `origins`, `account_heads`, `logit_lens` and `plot_account`.
    """
    return run_as_asked(dataset, model, tokenizer, out, progress, settings, AccountSettings, accounting.account)


@with_options(PatchSettings)
def patch(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Patch the clean run's values into the edited one: each layer's, each span's of each layer, or each head's.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        **settings: The options.

    Returns:
        The run, which also has all that `probe` stores. See its `patch_map` and `plot_patch_map`.
    """
    return run_as_asked(dataset, model, tokenizer, out, progress, settings, PatchSettings, probing.patch)


@with_options(AttributeSettings)
def attribute(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Leave each passage out, and set the change in the target's log-probability beside its attention.

    Args:
        out: The folder in which the run is stored and resumed. Without one, the run lasts as long as the result.
        **settings: The options.

    Returns:
        The run. See its `passage_effects` and `attribution`.
    """
    return run_as_asked(dataset, model, tokenizer, out, progress, settings, AttributeSettings, probing.attribute)


@with_options(DialSettings)
def dial(
    dataset: Any = None,
    model: Any = None,
    *,
    ffn: int | str | range | list[int | str | range] | None = None,
    head: str | tuple[Any, Any] | list[str | tuple[Any, Any]] | None = None,
    factors: str | Iterable[float] = DIAL_FACTORS,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Evaluate under each of several factors on some FFNs or heads.

    Args:
        ffn: The layers whose FFNs are scaled, such as "24-29". They count from 0.
        head: The heads that are scaled, such as `[(20, 3), (22, 1)]`.
        factors: Two or more. 0 silences, and 1 changes nothing.
        out: A folder that gets a run folder for each factor. Without one, the runs last as long as the result.
        **settings: The options.

    Returns:
        The runs side by side. See its `dial` and `plot_dial`.
    """
    inputs, chosen = inputs_and_settings(dataset, model, tokenizer, settings, DialSettings)
    turns = dial_settings(chosen, ffn, head, factors)
    with showing(progress), working_folder(out) as (path, keep_with):
        comparison = compare(*run_dial(turns, path, inputs))
        keep_with(comparison)
    if out is not None:
        write_dial_page(path)
    return comparison


def run_as_asked(
    dataset: Any,
    model: Any,
    tokenizer: Any,
    out: Folder | None,
    progress: bool,
    given: Mapping[str, Any],
    job: type[JobSettings],
    work: Callable[[RunSettings, Path, Inputs], RunPlace],
) -> Run:
    inputs, settings = inputs_and_settings(dataset, model, tokenizer, given, job)
    with showing(progress), working_folder(out) as (path, keep_with):
        run = Run(*work(settings, path, inputs))
        keep_with(run)
    if out is not None:
        run.write_report()
    return run
