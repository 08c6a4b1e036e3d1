"""Accounts: the logit difference at the deciding token, split exactly, with the lens and the heads' effects."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from interp.accounts.decision import Decision
from interp.accounts.schemas import ACCOUNTS
from interp.accounts.settings import AccountOptions
from interp.core.errors import InterpError
from interp.data.conditions.context import Context, Ineligible, Skip
from interp.model.interventions import attention_scales
from interp.model.requests import Request
from interp.runs.engine.analysis import TOO_LONG, Analysis, Prompts, Row, RowKey, one_by_one
from interp.runs.engine.experiment import OnStart, RunPlace, run_experiment
from interp.runs.engine.plan import Plan
from interp.runs.engine.workspace import Inputs
from interp.runs.settings import RunSettings

if TYPE_CHECKING:
    from interp.accounts.account import Account
    from interp.data.prompts.tokens import Prompt
    from interp.model.forward.key_values import KeyValues
    from interp.model.loaded import Model


def account(settings: RunSettings, out: Path | None, inputs: Inputs, on_start: OnStart | None = None) -> RunPlace:
    return run_experiment(settings, out, inputs, [Accounts(settings)], on_start=on_start)


@dataclass(frozen=True)
class Step:
    """One decision of an example. A job is a list of these, with baselines before the conditions that they serve."""

    key: RowKey
    request: Request
    decision: Decision
    baseline: RowKey | None  # the step whose prompt starts as this one does
    is_wanted: bool


class Accounts(Analysis):
    title = "Accounting"
    tables = (ACCOUNTS,)
    option_group = AccountOptions

    def __init__(self, settings: RunSettings) -> None:
        super().__init__(settings)
        options = settings.group(AccountOptions)
        self.own_options = options.as_json()
        self._confirmed_heads = options.confirm_heads
        self._attention_scales = attention_scales(options.scale_attention_to_substitute)

    def require_suitable(self, plan: Plan) -> None:
        if {"substitute", "response"} & set(self.targets):
            raise InterpError(
                "An account sets the gold answer against the substitute. "
                "Give --target decision, gold or after-rationale."
            )

    def jobs(self, prompts: Prompts, contexts: Sequence[Context], missing: Set[RowKey]) -> Iterator[list[Step] | Skip]:
        for _, of_example in groupby(contexts, key=lambda context: context.example_id):
            steps = []
            for context in sorted(of_example, key=lambda context: len(prompts.baselines(context))):
                for request in prompts.requests(context, with_mentions=True):
                    found = request if isinstance(request, Skip) else _step(prompts.method, context, request, missing)
                    if isinstance(found, Skip):
                        yield found
                    else:
                        steps.append(found)
            yield _needed(steps)

    def start(self, model: "Model") -> Callable[[Iterable[list[Step]]], Iterator[Row]]:
        from interp.accounts.accounting import Accountant

        accountant = Accountant(model, self._confirmed_heads, self._attention_scales)

        def rows(steps: list[Step]) -> Iterator[Row]:
            baselines: dict[RowKey | None, tuple[Prompt, KeyValues]] = {}
            for step in steps:
                prefix = accountant.prefill(step.decision.prompt, baselines.get(step.baseline))
                if any(other.baseline == step.key for other in steps):
                    baselines[step.key] = step.decision.prompt, prefix
                if not step.is_wanted:
                    continue
                try:
                    account = accountant.account(step.decision, prefix)
                except Ineligible as reason:
                    yield Row(step.key, reason=str(reason))
                else:
                    yield Row(step.key, _columns(account, step.request, model.tokenizer))

        return one_by_one(rows)


def _step(method: str, context: Context, request: Request, missing: Set[RowKey]) -> Step | Skip:
    (target,) = request.wanted
    key = RowKey.of(ACCOUNTS, context, method, target)
    try:
        if len(request.targets) < 2:
            raise Ineligible(TOO_LONG if context.substitute else "it has no substitute")
        decision = Decision.of(request)
    except Ineligible as reason:
        return Skip(context.example_id, context.condition, str(reason), method, target)
    baseline = key._replace(condition=context.baseline) if context.baseline else None
    return Step(key, request, decision, baseline, is_wanted=key in missing)


def _needed(steps: list[Step]) -> list[Step]:
    """A finished baseline stays, so that a resumed row builds on the same pass and rounds alike."""
    needed: list[Step] = []
    for step in reversed(steps):
        if step.is_wanted or any(later.baseline == step.key for later in needed):
            needed.insert(0, step)
    return needed


def _columns(account: "Account", request: Request, tokenizer: Any) -> dict[str, Any]:
    values = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in vars(account).items()}
    return values | {
        "gold_token": tokenizer.decode([account.gold_id], clean_up_tokenization_spaces=False),
        "substitute_token": tokenizer.decode([account.substitute_id], clean_up_tokenization_spaces=False),
        "lead_in": request.lead_in,
        "lead_in_source": request.lead_in_source,
    }
