"""One training from start to end: the examples, then the adapter."""

import math
import shutil
from collections import defaultdict
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from interp.core import progress
from interp.core.errors import InterpError, missing_extra
from interp.core.files import atomic, digest, file_digest
from interp.core.fitted import RUN, question_key, require_own_folder
from interp.core.locking import locked
from interp.core.manifests import Manifest, read_manifest, write_manifest
from interp.core.statistics import FROM_ZERO
from interp.core.statistics.paired import summary
from interp.model.adapter import ADAPTER_FOLDER, CHECKPOINTS, EXAMPLES, WEIGHTS, Adapter
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.experiment import OnStart, RunPlace
from interp.runs.engine.plan import Plan
from interp.runs.engine.workspace import Inputs, Workspace
from interp.runs.folder import RunFolder
from interp.runs.identity import merged_model
from interp.runs.settings import RunSettings
from interp.training.examples import plan_training, training_examples
from interp.training.identity import recipe_of, training_differences
from interp.training.schemas import TRAINING_EXAMPLES
from interp.training.settings import TrainingOptions

if TYPE_CHECKING:
    from interp.model.loaded import Model
    from interp.training.lora import Lora
    from interp.training.processes import ProcessGroup

_STEPS_IN_AN_EPOCH = 100
_LARGEST_USUAL_BATCH = 32


def run_training(
    settings: RunSettings,
    out: Path,
    inputs: Inputs | None = None,
    *,
    on_start: OnStart | None = None,
    is_alone: bool = True,
) -> Adapter | None:
    """Train an adapter in `out`. Returns None with --prepare-only, and in all but the first of several processes.

    Unless it `is_alone`, it shares its settings with a study's other runs, so some may have no effect on it.
    """
    with missing_extra("train", "Training"):
        from interp.training.lora import Lora
        from interp.training.processes import ProcessGroup
        from interp.training.random_state import keeping_random_state

    inputs = inputs or Inputs()
    with closing(ProcessGroup(settings)) as processes, keeping_random_state():
        if not processes.is_main:
            with progress.showing(False):
                _follow(processes, out, inputs)
            return None
        require_own_folder(out, ADAPTER_FOLDER, (EXAMPLES,))
        source = inputs.source_for(settings)
        plan, held_out = plan_training(source, processes.settings)
        if is_alone:
            require_effect(plan, Work(trains=True), RunFolder(out / RUN).manifest())
        with locked(out), RunFolder(out / RUN).writing() as writer:
            workspace = Workspace(plan, writer, inputs)
            manifest, rows, loaded = _prepare(workspace, held_out, processes, on_start)
            processes.wait()
            if "result" not in manifest and not settings.group(TrainingOptions).prepare_only:
                loaded = loaded or _load(processes, manifest, inputs)
                entry = merged_model(out, manifest["model"], loaded.describe())
                lora = Lora(loaded, manifest["training"]["recipe"], out, processes)
                write_manifest(out, ADAPTER_FOLDER, manifest | {"model": entry, "result": _train(lora, rows, out)})
            if settings.group(TrainingOptions).prepare_only:
                return None
            shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
    return Adapter(out)


def _prepare(
    workspace: Workspace, held_out: set[str], processes: "ProcessGroup", on_start: OnStart | None
) -> tuple[Manifest, list[dict[str, Any]], "Model | None"]:
    """Store the manifest and the examples. Returns both, and the model if this process has loaded it."""
    from interp.training import checkpoints

    plan = workspace.plan
    out = workspace.folder.path.parent
    stored = read_manifest(out, ADAPTER_FOLDER)
    begun = stored if stored and ("result" in stored or checkpoints.latest(out / CHECKPOINTS)) else None
    training: dict[str, Any] = {
        "method": plan.settings.method_names[0],
        "conditions": [condition.name for condition in plan.conditions],
        "sample": digest([[example.id for example in plan.sample], sorted(held_out)]),
        "recipe": recipe_of(plan.settings),
    }
    _require_same_training(out, begun, training)
    with workspace.working(needs_weights=False):
        if on_start:
            on_start(RunPlace(workspace.folder.path, plan.selection()))
        rows = training_examples(workspace, held_out)
        loaded = workspace.local_model
    training |= _schedule(plan, rows, training["recipe"], processes.size)
    if begun and "result" in begun and plan.settings.group(TrainingOptions).train_batch_size is None:
        training["recipe"] = begun["training"]["recipe"]  # finished, by however many processes
    _require_same_training(out, begun, training)
    if begun:
        return begun, rows, loaded
    run = workspace.folder.manifest() or {}
    manifest: Manifest = {key: run[key] for key in ("settings", "data", "model", "templates", "seeds") if key in run}
    packages = run["packages"] | {name: version(name) for name in ("peft", "accelerate")}
    manifest |= {"packages": packages, "training": training}
    with atomic(out / EXAMPLES) as draft:
        pq.write_table(pa.Table.from_pylist(rows, TRAINING_EXAMPLES), draft, compression="zstd")
    write_manifest(out, ADAPTER_FOLDER, manifest)
    return manifest, rows, loaded


def _schedule(plan: Plan, rows: list[dict[str, Any]], recipe: dict[str, Any], processes: int) -> dict[str, Any]:
    trained = [row for row in rows if row["split"] == "train"]
    usual = min(max(len(trained) // _STEPS_IN_AN_EPOCH, 1), _LARGEST_USUAL_BATCH)
    batch = plan.settings.group(TrainingOptions).train_batch_size or math.ceil(usual / processes) * processes
    if batch % processes:
        raise InterpError(f"--train-batch-size must be a multiple of the {processes} processes.")
    steps = recipe["epochs"] * math.ceil(len(trained) / batch)
    asked = {example.id: example.asked for example in plan.sample}
    questions = {question_key(asked[row["example_id"]]) for row in trained}
    return {
        "recipe": recipe | {"train_batch_size": batch, "steps": steps, "processes": processes},
        "examples": len(trained),
        "examples_sha256": digest(rows),
        "questions": sorted(questions),
    }


def _require_same_training(out: Path, begun: Manifest | None, now: dict[str, Any]) -> None:
    """Until the first checkpoint anything may change, since the completions do not depend on the recipe."""
    if begun and (differences := training_differences(begun, now)):
        raise InterpError(
            f"{out} holds an adapter trained with {differences[0]}. Repeat its settings, or give another --out. "
            f"Copy {out / RUN} into that folder to keep the completions."
        )


def _load(processes: "ProcessGroup", manifest: Manifest, inputs: Inputs) -> "Model":
    from interp.model.loading import load_as_set

    stored = manifest["model"]
    settings = processes.settings.replaced(dtype=stored["dtype"] or processes.settings.dtype)
    return load_as_set(inputs.model_for(settings), inputs.tokenizer, settings, settings.revision or stored["revision"])


def _follow(processes: "ProcessGroup", out: Path, inputs: Inputs) -> None:
    from interp.training.lora import Lora

    processes.wait()
    manifest = read_manifest(out, ADAPTER_FOLDER)
    if manifest is None:
        raise InterpError(f"{out} cannot be read by every process. Give an --out that all machines share.")
    if "result" not in manifest and not processes.settings.group(TrainingOptions).prepare_only:
        rows = pq.read_table(out / EXAMPLES).to_pylist()
        lora = Lora(_load(processes, manifest, inputs), manifest["training"]["recipe"], out, processes)
        lora.fit([row for row in rows if row["split"] == "train"])


def _train(lora: "Lora", rows: list[dict[str, Any]], out: Path) -> dict[str, Any]:
    """Train and save the adapter. Returns the manifest's `result`."""
    losses = lora.fit([row for row in rows if row["split"] == "train"])
    lora.save()
    result: dict[str, Any] = {"weights_sha256": file_digest(out / WEIGHTS), "held_out_loss": None, "losses": losses}
    if held_out := [row for row in rows if row["split"] == "held-out"]:
        by_question = defaultdict(list)
        with progress.task("Held-out loss", len(held_out)) as advance:
            for row in held_out:
                by_question[row["example_id"]].append(lora.losses(row))
                advance(1)
        before, after = np.array([np.mean(pairs, 0) for pairs in by_question.values()]).T
        result["held_out_loss"] = {
            name: None if pd.isna(value) else value
            for name, value in summary(after, before, "t", limits=FROM_ZERO).items()
        }
    return result
