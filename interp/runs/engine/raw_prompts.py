"""What a file of raw prompts implies, and what it may not hold."""

from collections.abc import Sequence

from interp.core.errors import InterpError
from interp.core.options import flag
from interp.data.conditions import names
from interp.data.conditions.context import Context
from interp.data.dataset import Dataset
from interp.data.methods.raw import RAW
from interp.data.prompts.tokens import PromptEncoder
from interp.runs.settings import RunSettings

_NEED_QUESTIONS = ("adapter", "block_passage", "corpus", "gate", "known", "retriever", "templates")


def suited_to(dataset: Dataset, settings: RunSettings, *, is_training: bool) -> RunSettings:
    """Raw prompts take the method `raw` and no chat template. They bring their false answer, so none is edited in."""
    if not dataset.is_raw:
        if RAW.method in settings.method:
            raise InterpError(
                f"--method raw is for raw prompts, and {dataset.name} holds questions. "
                "Give the columns prompt, gold and substitute, or name the first with --field prompt=COLUMN."
            )
        return settings
    refused = [flag(name) for name in _NEED_QUESTIONS if getattr(settings, name)]
    if settings.is_given("method") and settings.method != (RAW.method,):
        refused.append(f"--method {','.join(settings.method_names)}")
    if "after-rationale" in settings.target:
        refused.append("--target after-rationale")
    if is_training:
        refused.append("Training")
    if refused:
        raise InterpError(
            f"{refused[0]} needs questions with passages, and {dataset.name} holds raw prompts. "
            "Leave it out, or give another --dataset."
        )
    is_paired = any(example.prepared for example in dataset.examples)
    lacking = set(names.COUNTERFACTUAL) - ({names.COUNTER_ALL} if is_paired else set())
    conditions = tuple(condition for condition in settings.condition if condition not in lacking)
    if not conditions:
        raise InterpError(
            f"The raw prompts of {dataset.name} are read as they are, so there is no edited condition to compare. "
            "Use `interp account`, give --condition clean, or pair each prompt with a `corrupted` one."
        )
    if dataset.is_a_conversation and (conditions != (names.CLEAN,) or not settings.chat_template):
        raise InterpError("messages= is read as it is, in its chat template. Leave out condition= and chat_template=.")
    return settings.replaced(method=(RAW.method,), condition=conditions, chat_template=dataset.is_a_conversation)


def require_plain_text(contexts: Sequence[Context], encoder: PromptEncoder) -> None:
    """Refuse a raw prompt with a control token. Spelt out as text, it would be another prompt than the user means."""
    for context in contexts:
        if found := encoder.control_tokens_in(context.passages[0].text):
            raise InterpError(
                f"The raw prompt of example {context.example_id} holds the model's control token {found[0]}, and a "
                "raw prompt is read as plain text. Leave the control tokens out. For a chat, give a question with "
                "its passages, which get the model's chat template, or give messages= in Python."
            )
