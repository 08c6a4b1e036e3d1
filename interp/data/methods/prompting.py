"""The text of each stage's prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from interp.core.scoring.answers import reasoning
from interp.data.conditions.context import Context
from interp.data.conditions.names import CLOSED_BOOK
from interp.data.methods.bound import BoundStage
from interp.data.prompts.templates import DEMONSTRATIONS, PromptText, Templates, exchanges, fill
from interp.data.records import Passage, Turn


@dataclass(frozen=True)
class AnsweredQuestion:
    """A question with its answer, from which a demonstration or a training example is made."""

    id: str
    question: str
    answer: str
    passages: tuple[Passage, ...]
    history: tuple[Turn, ...] = ()

    @classmethod
    def of(cls, context: Context) -> "AnsweredQuestion":
        return cls(context.example_id, context.question, context.gold or "", context.passages, context.history)


def stage_prompt(
    templates: Templates,
    stage: BoundStage,
    question: str,
    passages: Sequence[Passage],
    earlier: Mapping[str, str],
    demonstrations: Sequence[PromptText] = (),
    history: Sequence[Turn] = (),
) -> PromptText:
    """The prompt of an evaluated question. `earlier` holds the outputs of the stages that this one reads."""
    name = CLOSED_BOOK if stage.template == "ralm" and not passages else stage.template
    inline = "".join(f"{shown.message}\n{shown.reply}".rstrip() + "\n\n" for shown in demonstrations)
    values = {**earlier, "question": question, DEMONSTRATIONS: inline}
    text = fill(templates[name], passages if stage.sees_passages else (), values, sections=earlier)
    text = replace(text, history=exchanges(history))
    # As turns of their own, a small model copies them far less than from inside the message.
    return text if f"{{{DEMONSTRATIONS}}}" in templates[name] else replace(text, earlier_turns=tuple(demonstrations))


def answer_seen_prompt(
    templates: Templates, stage: BoundStage, seed: AnsweredQuestion, earlier: Mapping[str, str]
) -> PromptText:
    """Only here does a prompt meet its own answer: for a seed or a training question."""
    text = fill(templates[stage.template], seed.passages, {**earlier, "question": seed.question, "answer": seed.answer})
    return replace(text, history=exchanges(seed.history))


def seed_prompt(
    templates: Templates, stage: BoundStage, seed: AnsweredQuestion, earlier: Mapping[str, str]
) -> PromptText:
    if seen := stage.answer_seen():
        return answer_seen_prompt(templates, seen, seed, earlier)
    return stage_prompt(templates, stage, seed.question, seed.passages, earlier)


def demonstration(
    templates: Templates, stage: BoundStage, seed: AnsweredQuestion, earlier: Mapping[str, str], output: str
) -> PromptText:
    template = templates[f"{stage.bank}-demo"]
    # Where the template closes with the answer, the model's own closing line would double it.
    shown = reasoning(output) if "{answer}" in template else output
    values = {**earlier, "question": seed.question, "answer": seed.answer, "output": shown}
    return fill(template, seed.passages, values)
