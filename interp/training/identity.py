"""What makes two trainings the same one."""

from collections.abc import Mapping
from typing import Any

from interp.core.manifests import Manifest
from interp.core.options import Effect, flag
from interp.runs.settings import RunSettings
from interp.training.settings import TrainingOptions


def recipe_of(settings: RunSettings) -> dict[str, Any]:
    """What decides an adapter's weights, beside its examples. The batch size is added once those are counted."""
    training = settings.group(TrainingOptions)
    names = [name for name, option in training.options().items() if option.effect is Effect.RECIPE]
    return {name: getattr(training, name) for name in names if name != "train_batch_size"} | {"seed": settings.seed}


def training_differences(begun: Manifest, now: Mapping[str, Any]) -> list[str]:
    """How a training that has a checkpoint differs from the one that is asked for, in so far as that is known yet."""
    before = begun["training"]
    differences = []
    for name, value in now["recipe"].items():
        was = before["recipe"][name]
        if was == value or name == "steps":
            continue
        if name != "processes":
            differences.append(f"{flag(name)} {was}")
        elif "result" not in begun:
            differences.append(f"{was} processes")
    described = {
        "method": f"--method {before['method']}",
        "conditions": f"--condition {','.join(before['conditions'])}",
        "sample": "other questions",
        "examples_sha256": "other examples",
    }
    return differences + [text for key, text in described.items() if now.get(key, before[key]) != before[key]]
