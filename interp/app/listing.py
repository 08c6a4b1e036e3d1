"""The plan that `contexts` shows."""

from typing import Any

from interp.core.options import no_effect
from interp.runs.engine.effects import Work, require_effect
from interp.runs.engine.plan import Plan, make_plan
from interp.runs.settings import RunSettings


def listing_plan(source: Any, settings: RunSettings) -> Plan:
    """A file with responses is read as `cite` and `detect` read it, and any other as `pks` does."""
    plan = make_plan(source, settings, with_baselines=False, as_log=None)
    for name in ("templates", "chat_template"):
        if settings.is_given(name):
            raise no_effect(name, "no prompt is made")
    require_effect(plan, Work())
    return plan
