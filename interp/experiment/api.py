"""The functions that `import interp` offers. Their keywords are the command line's flags."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import pandas as pd

from interp.data.named import DATASETS, find_local
from interp.errors import InterpError
from interp.experiment.plan import make_plan
from interp.experiment.runner import run_experiment
from interp.progress import showing
from interp.report.run import Run
from interp.settings import DEFAULT_MODEL, Settings

_ONE_QUESTION = ("question", "answers", "passages", "substitute", "edited_passages", "response")


def probe(
    dataset: Any = None,
    model: Any = DEFAULT_MODEL,
    *,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Capture PKS, CSS, the margin and passage attention, in clean and in edited passages.

    `dataset` is a name (by default `demo`), a file, a list of dicts, a DataFrame or a Hugging Face data
    set. For one question, give `question=`, `answers=`, `passages=` and, if you like, `substitute=`.
    `model` is a name, a folder, a transformers model or the result of `load_model`.
    With `out`, the run is stored in that folder and can be resumed; without, it lasts as long as the result.
    Other keywords are the flags of `interp pks`, such as `limit=100` or `condition="counter-all"`.
    """
    return _run(dataset, model, tokenizer, out, progress, settings, probes=True)


def evaluate(
    dataset: Any = None,
    model: Any = DEFAULT_MODEL,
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
    return _run(dataset, model, tokenizer, out, progress, settings, responses=True, probes=probes)


def _run(
    dataset: Any,
    model: Any,
    tokenizer: Any,
    out: str | os.PathLike[str] | None,
    progress: bool,
    settings: dict[str, Any],
    **work: Any,
) -> Run:
    source, chosen = _source_and_settings(dataset, model, settings)
    path = Path(tempfile.mkdtemp(prefix="interp-")) if out is None else Path(out).expanduser().absolute()
    try:
        with showing(progress):
            run = run_experiment(chosen, path, source=source, model=model, tokenizer=tokenizer, **work)
    except BaseException:
        if out is None:
            shutil.rmtree(path, ignore_errors=True)
        raise
    if out is None:
        weakref.finalize(run, shutil.rmtree, path, ignore_errors=True)
    else:
        run.write_report()
    return run


def contexts(dataset: Any = None, *, progress: bool = True, **settings: Any) -> pd.DataFrame:
    """The passages of each condition, with their edits. Takes the data keywords of `probe`, and no model.

    `attrs["skipped"]` lists the examples that are not eligible, and why.
    """
    source, chosen = _source_and_settings(dataset, None, settings)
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


def _source_and_settings(dataset: Any, model: Any, keywords: dict[str, Any]) -> tuple[Any, Settings]:
    one = {name: keywords.pop(name) for name in _ONE_QUESTION if name in keywords}
    if one and (dataset is not None or not {"question", "answers"} <= one.keys()):
        raise InterpError("Give either a dataset, or one question= with its answers= and passages=.")
    if isinstance(one.get("passages"), list | tuple) and one["passages"]:  # all that are given are meant
        keywords.setdefault("top_k", len(one["passages"]))
    source = [one] if one else "demo" if dataset is None else dataset
    names = {"dataset": source if isinstance(source, str | os.PathLike) else "in-memory"}
    if model is not None:
        names["model"] = model if isinstance(model, str | os.PathLike) else "in-memory"
    return source, Settings.of(keywords | names)
