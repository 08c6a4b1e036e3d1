"""Keeping what anything was fitted on apart from what it is evaluated on."""

from collections.abc import Sequence
from typing import Any

from interp.core.errors import AdapterWarning, InterpError, warn
from interp.core.fitted import Fitted, fitted_of_any_kind, question_key
from interp.data.prompts.templates import Templates
from interp.data.records import Example
from interp.model.adapter import Adapter
from interp.model.applied_steering import AppliedSteering
from interp.model.steering import Steering
from interp.runs.settings import RunSettings


def excluded_questions(settings: RunSettings) -> set[str]:
    keys: set[str] = set()
    for path in settings.exclude:
        fitted = fitted_of_any_kind(path) or Adapter(path)
        if not fitted.manifest:
            raise InterpError(f"interp did not train {fitted.path}, so its questions are unknown. Leave out --exclude.")
        keys |= fitted.questions
    return keys


def trained_on(fitted: Fitted, settings: RunSettings, sample: Sequence[Example]) -> list[str]:
    """Refuse a sample with questions that it was trained on, unless that is allowed. Returns their ids."""
    questions = fitted.questions
    seen = [example.id for example in sample if question_key(example.asked) in questions]
    if seen and not settings.allow_trained_questions:
        asked = {question_key(example.asked) for example in sample}
        raise InterpError(
            f"The {fitted.noun} was trained on {len(asked & questions):,} of these {len(asked):,} questions, "
            f"such as {seen[0]}. Pass --exclude {fitted.path} to sample from the others, or --allow-trained-questions."
        )
    return seen


def suitable_adapter(settings: RunSettings) -> Adapter | None:
    if not settings.adapter:
        return None
    adapter = Adapter(settings.adapter)
    if settings.server:
        raise InterpError("--adapter runs on local weights. Leave out --server.")
    if adapter.method and settings.method_names != (adapter.method,):
        raise InterpError(
            f"The adapter {adapter.path} was trained for {adapter.method}. Give --method {adapter.method} alone. "
            "Run other methods in another folder, and set both side by side with `interp report`."
        )
    return adapter


def applied_steering(settings: RunSettings) -> AppliedSteering | None:
    if not settings.steer:
        return None
    return AppliedSteering(Steering(settings.steer), gate=settings.gate, random_heads=settings.random_heads)


def adapter_entry(
    adapter: Adapter, settings: RunSettings, sample: Sequence[Example], templates: Templates
) -> dict[str, Any]:
    """The run manifest's entry for the adapter. A sample with its training questions is refused here."""
    seen = trained_on(adapter, settings, sample)
    if not (trained := adapter.manifest):
        warn(
            "interp did not train this adapter, so it cannot tell whether it has seen these questions.", AdapterWarning
        )
    elif trained["settings"]["chat_template"] != settings.chat_template or (
        templates.hashes(trained["templates"]) != trained["templates"]
    ):
        warn("The adapter was trained on prompts of another form: see its manifest.json.", AdapterWarning)
    return {
        "path": str(adapter.path),
        "sha256": adapter.sha256,
        "method": adapter.method,
        "trained_on": seen if trained else None,
    }
