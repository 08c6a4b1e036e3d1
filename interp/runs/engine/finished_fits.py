"""A finished fit is never replaced. The same command again gives it back, and any other is refused."""

import os

from interp.core.errors import InterpError
from interp.core.fitted import RUN, Fitted
from interp.core.options import Effect, flag
from interp.model.names import folder_stamp, model_id
from interp.runs.engine.plan import Plan
from interp.runs.engine.workspace import Inputs
from interp.runs.identity import require_same_hooks
from interp.runs.settings import JobSettings, RunSettings


def require_same_fit(fitted: Fitted, plan: Plan, inputs: Inputs, job: type[JobSettings]) -> None:
    """`job` is the class of the fit's settings."""
    if difference := _difference(fitted, plan, job):
        raise InterpError(
            f"{fitted.path} holds a finished {fitted.noun}, fitted with {difference}. It is never replaced. "
            f"Give another --out. If only --limit or the rows grow, copy {fitted.path / RUN} there to keep that work."
        )
    require_same_model(fitted, plan.settings, inputs)


def require_same_model(fitted: Fitted, settings: RunSettings, inputs: Inputs) -> None:
    """The weights are loaded only where a name does not say which they are."""
    model = inputs.model_for(settings)
    name = model_id(os.fspath(model)) if isinstance(model, str | os.PathLike) else None
    if name:
        fitted.require_base(name)
    stamp = fitted.manifest["model"].get("files", name and folder_stamp(name))
    is_known = name == fitted.base_model and folder_stamp(fitted.base_model) in (None, stamp)
    if fitted.manifest["model"]["hooks"] or not is_known:
        from interp.model.loading import load_as_set

        loaded = load_as_set(model, inputs.tokenizer, settings, None)
        entry = loaded.describe()
        fitted.require_base(loaded.id, entry)
        require_same_hooks(fitted.path, fitted.manifest["model"], entry)


def _difference(fitted: Fitted, plan: Plan, job: type[JobSettings]) -> str | None:
    stored = fitted.manifest
    if stored["data"]["sha256"] != plan.dataset.sha256:
        return f"other data ({stored['data']['source']})"
    if plan.templates.hashes(set(stored["templates"]) & set(plan.templates.names)) != stored["templates"]:
        return "other templates"
    now = plan.settings.as_json()
    for name, option in job.options().items():
        is_compared = option.effect is not Effect.SPEED and name not in ("dataset", "model", "templates")
        if is_compared and stored["settings"].get(name, now[name]) != now[name]:
            before = stored["settings"][name]
            return f"{flag(name)} {'all' if name == 'limit' and before is None else before}"
    return None
