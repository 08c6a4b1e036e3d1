"""A fit from start to end: sort the questions, rank the heads on one half, choose on the other, and store that."""

import re
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.core.errors import DataWarning, InterpError, InterpWarning, unknown_name, warn
from interp.core.files import digest
from interp.core.fitted import RUN, question_key, require_own_folder
from interp.core.locking import locked
from interp.core.manifests import read_manifest
from interp.data.methods.built_in import SELF_RAG
from interp.model.families import require_no_hybrid
from interp.model.names import folder_stamp, model_id
from interp.model.steering import (
    DIRECTIONS,
    MEMORY,
    STEERING,
    STEERING_FOLDER,
    Chosen,
    ScaledHead,
    Steering,
    write_steering,
)
from interp.runs.answers.cells import FOLLOWS, LEARNS, RESISTS
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.finished_fits import require_same_model
from interp.runs.engine.manifest import draft_manifest
from interp.runs.engine.plan import Plan
from interp.runs.engine.workspace import Inputs, name_in_settings
from interp.runs.identity import folder_key
from interp.runs.settings import RunSettings
from interp.steering.choice import ALLOWED_LOSS, Candidate, Trial, best, gated_trials, largest_loss, scores_of
from interp.steering.questions import PlainRun, plain_run, plans_for
from interp.steering.settings import SteeringFitSettings

if TYPE_CHECKING:
    from interp.model.loaded import Model

BUNDLED = ("demo-facts", "demo", "demo-invented")
_WORK_FOLDER = re.compile("[0-9a-f]{8}")
_FEWEST_KNOWN = 2  # in each half
_ENOUGH_IN_A_CELL = 30


def fit_steering(
    settings: RunSettings, datasets: Sequence[Any], toward: str, out: Path, inputs: Inputs | None = None
) -> Steering:
    """Fit a steering and store it in `out`, unless that holds this very fit already.

    Args:
        settings: The model, and how each data set is read and sampled.
        datasets: Names, files, or rows in memory. Without any, the bundled ones are taken.
        toward: "memory" or "passages".
        out: The folder.
        inputs: Objects that stand in for the settings' name of the model.
    """
    if toward not in DIRECTIONS:
        raise unknown_name("--toward", str(toward), DIRECTIONS)
    if SELF_RAG.method in settings.method:
        raise InterpError("self-rag cannot be steered. Give another --method.")
    inputs = inputs or Inputs()
    require_own_folder(out, STEERING_FOLDER, (STEERING,))
    work = out / RUN
    if any(not _WORK_FOLDER.fullmatch(path.name) for path in work.glob("[!.]*")):  # a finished fit removes its work
        raise InterpError(f"{work} holds something else than a steering's work. Give --out a new or empty folder.")
    plans = plans_for([(name_in_settings(source), source) for source in datasets or BUNDLED], settings)
    _require_effect_on_any(plans)
    recipe = _recipe(plans, toward)
    if not read_manifest(out, STEERING_FOLDER):
        with locked(out):
            if not read_manifest(out, STEERING_FOLDER):  # another process may have ended in the meantime
                _fit(plans, toward, recipe, out, settings, inputs)
                return Steering(out)
    return _finished(Steering(out), recipe, settings, inputs)


def _require_effect_on_any(plans: Sequence[Plan]) -> None:
    """--sheet and --encoding serve whichever of the data sets is a workbook or a text file."""
    formats = {plan.dataset.format for plan in plans}
    for plan in plans:
        sheet = None if "workbook" in formats else plan.settings.sheet
        encoding = None if "text" in formats else plan.settings.encoding
        own = replace(plan, settings=plan.settings.replaced(sheet=sheet, encoding=encoding))
        require_effect(own, Work(answers=True, targets=("gold",)))


def _fit(plans: Sequence[Plan], toward: str, recipe: str, out: Path, settings: RunSettings, inputs: Inputs) -> None:
    model = _loaded(settings, inputs)
    require_no_hybrid(model.family, "Steering by heads", "Use a decoder, such as --contrast")
    work = out / RUN
    try:
        runs = [run for plan in plans if (run := plain_run(plan, model, work / _folder_name(plan, model)))]
    finally:
        with suppress(OSError):  # a fit that never began leaves nothing behind
            work.rmdir()
    counts = _required_counts(runs, model)
    chosen, trials = _chosen(model, runs, toward, settings)
    draft = draft_manifest(plans[0])
    manifest = {
        "model": model.describe(),
        "data": [plan.dataset.describe() for plan in plans],
        "settings": {name: settings.as_json()[name] for name in SteeringFitSettings.options()},
        **{key: draft[key] for key in ("templates", "packages", "rules")},
    }
    training = {
        "recipe": recipe,
        "heads_in_a_layer": model.head_count,
        "counts": counts,
        "relations": {half: [name for run in runs for name in run.relations[half]] for half in counts},
        "trials": trials,
        "questions": sorted({question_key(example.asked) for plan in plans for example in plan.sample}),
    }
    write_steering(out, chosen, manifest, training)
    with suppress(OSError):
        shutil.rmtree(work)


def _recipe(plans: Sequence[Plan], toward: str) -> str:
    """It changes with whatever changes the fit, but for the weights."""
    parts = [
        [_folder_name(plan), plan.settings.method_names, [example.id for example in plan.sample]] for plan in plans
    ]
    return digest([toward, parts, plans[0].settings.dtype, folder_stamp(model_id(plans[0].settings.model))])[:16]


def _folder_name(plan: Plan, model: "Model | None" = None) -> str:
    """An interrupted fit with other settings, or of another model, is then never in the way."""
    draft = draft_manifest(plan)
    weights = digest(model.describe()) if model else ""
    return folder_key(draft, plan.settings.all_options, weights, draft["templates"])


def _finished(steering: Steering, recipe: str, settings: RunSettings, inputs: Inputs) -> Steering:
    if steering.manifest["training"]["recipe"] != recipe:
        raise InterpError(
            f"{steering.path} holds a steering that was fitted otherwise. Give another --out, or repeat that fit's "
            "settings, which are in its manifest.json."
        )
    require_same_model(steering, settings, inputs)
    return steering


def _loaded(settings: RunSettings, inputs: Inputs) -> "Model":
    from interp.model.families import family_of
    from interp.model.loading import load_as_set

    model = load_as_set(inputs.model_for(settings), inputs.tokenizer, settings, None)
    family_of(model.config, model.given_family)  # a model without a known layout has no heads to scale
    return model


def _required_counts(runs: Sequence[PlainRun], model: "Model") -> dict[str, dict[str, int]]:
    """The responses in each cell of each half."""
    counts = {
        "ranking": Counter(asked.cell for run in runs for asked in run.for_ranking),
        "choosing": Counter(asked.cell for run in runs for asked in run.for_choosing),
    }
    known = [half[RESISTS] for half in counts.values()]
    if min(known) < _FEWEST_KNOWN:
        raise InterpError(
            f"Without passages, {model.id} answers too few of these questions: {known[0]} to rank heads on and "
            f"{known[1]} to choose on, where each half needs {_FEWEST_KNOWN}. Only a known fact can conflict with a "
            "passage. Raise --limit, or give a --dataset of facts that it knows, with passages that spell them."
        )
    choosing = counts["choosing"]
    if min(choosing[RESISTS], choosing[LEARNS]) < _ENOUGH_IN_A_CELL:
        warn(
            f"The setting is chosen on only {choosing[RESISTS]} known and {choosing[LEARNS]} unknown questions, so it "
            f"may not hold on others. Raise --limit or add a --dataset, to have {_ENOUGH_IN_A_CELL} of each.",
            DataWarning,
        )
    return {half: dict(by_cell) for half, by_cell in counts.items()}


def _chosen(
    model: "Model", runs: Sequence[PlainRun], toward: str, settings: RunSettings
) -> tuple[Chosen, list[dict[str, Any]]]:
    """What is stored, and a row for each trial: the plain model's, each candidate's, and its best behind a gate."""
    from interp.steering.ranking import ranked_candidates
    from interp.steering.trials import tried

    candidates = ranked_candidates(model, runs, toward, settings.seed)
    outcomes = tried(model, runs, candidates, settings.batch_size)
    by_candidate: list[tuple[Candidate, pd.DataFrame]] = [
        (candidate, outcomes[outcomes["candidate"] == index]) for index, candidate in enumerate(candidates)
    ]
    plain = scores_of(by_candidate[0][1], "plain")
    goal = RESISTS if toward == MEMORY else FOLLOWS
    ungated = [Trial(candidate, None, scores_of(own)) for candidate, own in by_candidate]
    gated = [best(gated_trials(*pair), plain, goal) for pair in by_candidate] if toward == MEMORY else []
    winners = [best(trials, plain, goal) for trials in (ungated, gated) if trials]
    _warn_of_weakness(winners[0], plain, goal)
    chosen: Any = {"toward": toward, "heads": _scaled_heads(winners[0]), "gated": None}
    if gated:
        chosen["gated"] = {"threshold": winners[1].threshold, "heads": _scaled_heads(winners[1])}
    unsteered = Trial(Candidate((), None), None, plain)
    return chosen, [trial.row() | {"chosen": trial in winners} for trial in (unsteered, *ungated, *gated)]


def _scaled_heads(trial: Trial) -> list[ScaledHead]:
    return [{"layer": layer, "head": head, "factor": factor} for layer, head, factor in trial.candidate.factors]


def _warn_of_weakness(winner: Trial, plain: dict[str, float], goal: str) -> None:
    if (loss := largest_loss(winner, plain)) > ALLOWED_LOSS:
        warn(
            f"Every setting lost more than {ALLOWED_LOSS * 100:g} points in `learns` or `keeps`. The stored one lost "
            f"the least: {loss * 100:.1f}.",
            InterpWarning,
        )
    elif winner.scores[goal] <= plain[goal]:
        warn(
            f"No setting raised `{goal}` without harming the other cells. The stored one does not either.",
            InterpWarning,
        )
