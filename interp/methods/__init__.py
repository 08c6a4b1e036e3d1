"""Which prompts a method sends."""

from interp.conditions.context import Context
from interp.errors import unknown_name
from interp.prompts.templates import PromptText, fill, template

METHODS = {"ralm": ("ralm", "closed-book", "answer-cue")}


def templates_of(method: str) -> tuple[str, ...]:
    if method not in METHODS:
        raise unknown_name("--method", method, METHODS)
    return METHODS[method]


def answer_prompt(method: str, context: Context) -> PromptText:
    """The method's final prompt, and the cue after which an answer stands."""
    text = template(method if context.passages else "closed-book")
    return fill(text, context.passages, {"question": context.question}, reply=template("answer-cue"))
