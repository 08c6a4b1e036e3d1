"""The functions that `import interp` offers. Their keywords are the command line's flags."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from interp.data.named import DATASETS, find_local
from interp.detection.results import Detection
from interp.detection.stored import Detector
from interp.engine.defaults import with_defaults
from interp.engine.detecting import Inputs, run_fit, run_score
from interp.engine.plan import make_plan
from interp.engine.runner import run_experiment
from interp.engine.training import run_training
from interp.errors import InterpError
from interp.progress import showing
from interp.results.comparison import Comparison, compare
from interp.results.run import Run
from interp.runs.adapter import Adapter
from interp.settings import (
    ATTRIBUTE_DEFAULTS,
    CONTEXT_GROUPS,
    DIAL_DEFAULTS,
    DIAL_FACTORS,
    DIAL_GROUPS,
    FIT_GROUPS,
    OPTIONS,
    PATCH_DEFAULTS,
    PROBE_GROUPS,
    RESPONSE_GROUPS,
    SCORE_GROUPS,
    TRAINING_DEFAULTS,
    TRAINING_GROUPS,
    Settings,
    settings_in,
)
from interp.studies.dial import dial_settings, run_dial

_ONE_QUESTION = ("question", "answers", "passages", "substitute", "edited_passages", "response")


def probe(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Capture PKS, CSS, the margin and passage attention, in clean and in edited passages.

    `dataset` is a name (by default `demo`), a file, a list of dicts, a DataFrame or a Hugging Face data
    set. For one question, give `question=`, `answers=`, `passages=` and, if you like, `substitute=`.
    `model` is a name, a folder, a transformers model or the result of `load_model`; by default SmolLM2-360M.
    With `out`, the run is stored in that folder and can be resumed; without, it lasts as long as the result.
    Other keywords are the flags of `interp pks`, such as `limit=100` or `condition="counter-all"`.
    """
    return _run(
        dataset, model, PROBE_GROUPS, {"probes": True}, tokenizer=tokenizer, out=out, progress=progress, **settings
    )


def evaluate(
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    probes: bool = False,
    **settings: Any,
) -> Run:
    """Generate each method's answers in each condition, and score them. Takes the arguments of `probe`.

    With `probes=True` the same prompts are probed too, so that PKS can be split by right and wrong answers.
    """
    groups = (*RESPONSE_GROUPS, *PROBE_GROUPS)
    work = {"responses": True, "probes": probes}
    return _run(dataset, model, groups, work, tokenizer=tokenizer, out=out, progress=progress, **settings)


def train(
    dataset: Any = None,
    model: Any = None,
    *,
    out: str | os.PathLike[str],
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Adapter | None:
    """Train a LoRA adapter for a method's last stage, and store it in `out`. The model itself stays as it is.

    Other keywords are the flags of `interp train`. The result is for `adapter=` and `exclude=`; it is None with
    `prepare_only=True`, and in all but the first of several processes.
    """
    source, chosen = _source_and_settings(dataset, model, TRAINING_DEFAULTS | settings, TRAINING_GROUPS)
    with showing(progress):
        return run_training(chosen, Path(out).expanduser().absolute(), source=source, model=model, tokenizer=tokenizer)


def patch(dataset: Any = None, model: Any = None, **keywords: Any) -> Run:
    """Patch each layer's FFN, attention and residual output from the clean run into the edited one.

    Takes the arguments of `probe`, whose scores it also stores. See `Run.patching` and `Run.plot_patching`.
    """
    return _run(dataset, model, PROBE_GROUPS, {"probes": True, "analysis": "patches"}, **PATCH_DEFAULTS | keywords)


def attribute(dataset: Any = None, model: Any = None, **keywords: Any) -> Run:
    """Leave each passage out. Takes the arguments of `probe`. See `Run.passage_effects` and `Run.attribution`."""
    return _run(dataset, model, PROBE_GROUPS, {"analysis": "attributions"}, **ATTRIBUTE_DEFAULTS | keywords)


def dial(
    dataset: Any = None,
    model: Any = None,
    *,
    ffn: Any = None,
    head: Any = None,
    factors: str | Iterable[float] = DIAL_FACTORS,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Evaluate under each factor on some FFNs, such as `ffn="24-29"`, or heads, such as `head=[(20, 3), (22, 1)]`.

    Takes the arguments of `evaluate`; `out` gets a run folder for each factor. See `Comparison.plot_dial`.
    """
    source, chosen = _source_and_settings(dataset, model, DIAL_DEFAULTS | settings, DIAL_GROUPS)
    turns = dial_settings(chosen, ffn, head, factors)
    with showing(progress), _folder(out) as (path, keep_with):
        comparison = compare(*run_dial(turns, path, source=source, model=model, tokenizer=tokenizer))
        keep_with(comparison)
    if out is not None:
        comparison.write_report(path / "comparison.html")
    return comparison


def fit_detector(
    dataset: Any,
    model: Any = None,
    *,
    out: str | os.PathLike[str],
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Detection:
    """Fit a hallucination detector to labelled responses, and store it in `out`. The risks are out of fold."""
    source, chosen = _source_and_settings(dataset, model, {"limit": None} | settings, FIT_GROUPS)
    with showing(progress):
        return run_fit(chosen, Path(out).expanduser().absolute(), Inputs(source, model, tokenizer))


def detect(
    detector: str | os.PathLike[str],
    dataset: Any,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Detection:
    """Give each response and each of its sentences a risk. `model` is by default the detector's."""
    source, chosen = _source_and_settings(dataset, model, {"limit": None} | settings, SCORE_GROUPS, detector)
    with showing(progress), _folder(out) as (path, _):
        return run_score(Detector(detector), chosen, path, Inputs(source, model, tokenizer))[0]


def _run(
    dataset: Any,
    model: Any,
    groups: Sequence[str],
    work: Mapping[str, Any],
    /,
    *,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    source, chosen = _source_and_settings(dataset, model, settings, groups)
    with showing(progress), _folder(out) as (path, keep_with):
        run = run_experiment(chosen, path, source=source, model=model, tokenizer=tokenizer, **work)
        keep_with(run)
    if out is not None:
        run.write_report()
    return run


@contextmanager
def _folder(out: str | os.PathLike[str] | None) -> Iterator[tuple[Path, Callable[[Any], object]]]:
    """`out`; or a folder that lasts to the end of the block, or as long as what is passed to the function."""
    if out is not None:
        yield Path(out).expanduser().absolute(), lambda _: None
        return
    with ExitStack() as removal:
        path = Path(tempfile.mkdtemp(prefix="interp-"))
        removal.callback(shutil.rmtree, path, ignore_errors=True)
        yield path, lambda result: weakref.finalize(result, removal.pop_all().close)


def contexts(dataset: Any = None, *, progress: bool = True, **settings: Any) -> pd.DataFrame:
    """The passages of each condition, with their edits. Takes the data keywords of `probe`, and no model.

    `attrs["skipped"]` lists the examples that are not eligible, and why.
    """
    source, chosen = _source_and_settings(dataset, None, settings, (*CONTEXT_GROUPS, "Prompts"))
    with showing(progress):
        plan = make_plan(source, chosen, with_baselines=False)
    table, _ = plan.frames()
    table.attrs["skipped"] = [
        {"example_id": s.example_id, "condition": s.condition, "reason": s.reason} for s in plan.ineligible
    ]
    return table


def datasets() -> pd.DataFrame:
    """The named data sets, each with its source, its licence, and its file if it is on this machine."""
    return pd.DataFrame(
        {
            "name": name,
            "description": named.description,
            "licence": named.licence,
            "source": named.url or "the package",
            "path": str(path) if (path := find_local(name)) else None,
        }
        for name, named in DATASETS.items()
    )


def _source_and_settings(
    dataset: Any, model: Any, keywords: dict[str, Any], groups: Sequence[str], detector: Any = None
) -> tuple[Any, Settings]:
    one = {name: keywords.pop(name) for name in _ONE_QUESTION if name in keywords}
    if one and (dataset is not None or not {"question", "answers"} <= one.keys()):
        raise InterpError("Give either a dataset, or one question= with its answers= and passages=.")
    if isinstance(one.get("passages"), list | tuple) and one["passages"]:  # all that are given are meant
        keywords.setdefault("top_k", len(one["passages"]))
    source = [one] if one else "demo" if dataset is None else dataset
    names = {"dataset": source if isinstance(source, str | os.PathLike) else "in-memory"}
    if model is not None:
        names["model"] = model if isinstance(model, str | os.PathLike) else "in-memory"
    for name in keywords.keys() & OPTIONS.keys() - set(settings_in(groups)):
        raise InterpError(f"{name} is a setting of {OPTIONS[name].group}, and has no effect here. Leave it out.")
    settings = Settings.of(with_defaults(keywords | names, detector))
    if model is not None and not isinstance(model, str | os.PathLike):
        from interp.model.scaling import active_on

        if active := active_on(getattr(model, "network", model)):
            if "Interventions" not in groups:
                raise InterpError(f"This takes no interventions ({active}). Call it outside the `with` block.")
            settings = replace(settings, **active.then(settings.interventions).as_settings())
    return source, settings
