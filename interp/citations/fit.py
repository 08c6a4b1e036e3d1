"""`interp cite fit`: ablating the sources of some responses, and learning each head's weight from that."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interp.citations import learning
from interp.citations.ablations import Ablations
from interp.citations.learning import Ablated
from interp.citations.schemas import ABLATIONS
from interp.citations.settings import CitationFitSettings
from interp.citations.weights import WEIGHTS, WEIGHTS_FOLDER, CitationWeights, write_weights
from interp.core import progress, statistics
from interp.core.errors import InterpError, InterpWarning, warn
from interp.core.fitted import RUN, Fitted, question_key, require_own_folder
from interp.core.locking import locked
from interp.runs.engine.compatibility import require_compatible
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.finished_fits import require_same_fit
from interp.runs.engine.loop import fill
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings


def fit_weights(settings: RunSettings, out: Path, inputs: Inputs) -> CitationWeights:
    """Fit the weights of learned attention, and store them in `out`. No label and no gold answer is read."""
    require_compatible(settings, responses=False)
    require_own_folder(out, WEIGHTS_FOLDER, (WEIGHTS,))
    settings = settings.replaced(target=("response",))
    plan = make_plan(inputs.source_for(settings), settings, with_baselines=False, as_log=True)
    analysis = Ablations(settings)
    analysis.require_suitable(plan)
    _require_enough({question_key(example.asked) for example in plan.sample}, "are in the sample")
    require_effect(plan, Work(targets=settings.target), RunFolder(out / RUN).manifest())
    with locked(out):
        fitted = Fitted(out, WEIGHTS_FOLDER)
        if fitted.manifest:
            require_same_fit(fitted, plan, inputs, CitationFitSettings)
            with suppress(InterpError):  # what is damaged is fitted again
                return CitationWeights(out)
        return _fit(plan, analysis, out, inputs)


def _fit(plan: Plan, analysis: Ablations, out: Path, inputs: Inputs) -> CitationWeights:
    with RunFolder(out / RUN).writing() as writer:
        workspace = Workspace(plan, writer, inputs)
        with workspace.working(needs_weights=True):
            fill(workspace, analysis)
    statements = _statements(plan, writer.folder)
    questions = {one.question for one in statements}
    _require_enough(questions, "have a response that depends on which of several sources it is shown")
    with progress.task("Learning", 1) as advance:
        penalty, held_out = learning.best_penalty(statements)
        weights = learning.learn(statements, penalty)
        advance(1)
    plain = learning.correlations(statements, np.ones_like(weights))
    correlation = {"learned": held_out, "attention": plain, "gain": held_out - plain}
    training: dict[str, Any] = {
        "statements": len(statements),
        "penalty": penalty,
        "correlation": {name: _over_questions(statements, values) for name, values in correlation.items()},
        "questions": sorted(questions),
    }
    if training["correlation"]["gain"]["mean"] <= 0:
        warn(
            "These weights do no better than plain attention. Fit others with a higher --limit or --ablations.",
            InterpWarning,
        )
    run = workspace.manifest.stored
    write_weights(
        out, weights.reshape(run["model"]["layers"], -1), run | {"settings": plan.settings.as_json()}, training
    )
    return CitationWeights(out)


def _require_enough(questions: set[str], which: str) -> None:
    if len(questions) < learning.FOLDS:
        raise InterpError(
            f"The fit needs {learning.FOLDS} questions, and only {len(questions)} {which}. "
            "Raise --limit or --top-k, or give another --dataset."
        )


def _statements(plan: Plan, folder: RunFolder) -> list[Ablated]:
    """In a fixed order, however often the run was interrupted."""
    asked = {example.id: question_key(example.asked) for example in plan.sample}
    found = {}
    for batch in folder.read(ABLATIONS).to_batches(8):  # all rows at once would be large as Python lists
        for row in batch.to_pylist():
            key = row["example_id"], row["condition"]
            if key in plan.by_key and row["method"] in plan.settings.method_names:
                found[*key, row["method"]] = learning.ablated_statements(asked[row["example_id"]], row)
    return [one for key in sorted(found) for one in found[key]]


def _over_questions(statements: Sequence[Ablated], values: np.ndarray) -> dict[str, Any]:
    by_question = pd.Series(values).groupby([one.question for one in statements]).mean()
    estimate = statistics.mean(by_question)
    return {name: None if pd.isna(value) else value for name, value in vars(estimate).items()}
