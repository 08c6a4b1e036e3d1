"""Giving a public function the keywords of its options, so that `help()` and notebooks show each with its type."""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from interp.app.api.arguments import ONE_QUESTION
from interp.core.options import Option
from interp.core.settings import Settings

Function = TypeVar("Function", bound=Callable[..., Any])

_PLACE_OF_THE_OPTIONS = "**settings: The options."
_SHARED_ARGUMENTS = {
    "dataset": "A name such as demo or nq, a file, a list of dicts, a DataFrame or a Hugging Face data set.",
    "model": "A Hugging Face id, a short name, a folder, a loaded model, or what `load_model` returns. "
    "By default it is SmolLM2-360M.",
    "tokenizer": "The model's tokenizer, if the model has no name to find it by.",
    "progress": "Whether to show progress on standard error.",
}


@dataclass(frozen=True)
class Keyword:
    name: str
    type: str  # as source code spells it
    default: Any
    help: str


def keywords_of(job: type[Settings], *, has_defaults: bool) -> list[Keyword]:
    """The data set and the model are arguments of their own."""
    return [
        Keyword(name, _type_of(option), option.shown_default if has_defaults else ..., option.help)
        for name, option in job.options().items()
        if name not in ("dataset", "model")
    ]


def question_keywords() -> list[Keyword]:
    return [Keyword(name, spelt, None, help) for name, (spelt, help) in ONE_QUESTION.items()]


def _type_of(option: Option) -> str:
    """None stands for the default."""
    if option.python_type:
        return f"{option.python_type} | None"
    if option.kind is tuple:
        one = f"str | {option.extension}" if option.extension else "str"
        return f"{one} | Iterable[{one}] | None"
    if option.extension:
        return f"str | {option.extension} | None"
    if option.choices:
        return f"Literal[{', '.join(repr(choice) for choice in option.choices)}] | None"
    return f"{option.kind.__name__} | None"


def with_options(
    job: type[Settings], *, one_question: bool = True, has_defaults: bool = True
) -> Callable[[Function], Function]:
    """Add the options of a job to a function's signature and to its docstring. It gets them as `**settings`."""
    keywords = [*(question_keywords() if one_question else ()), *keywords_of(job, has_defaults=has_defaults)]

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, settings = signature.parameters.values()
        added = [
            inspect.Parameter(
                one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=_Spelt(one.type)
            )
            for one in keywords
        ]
        parameters = [*own, *added, settings.replace(annotation=inspect.Parameter.empty)]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        if function.__doc__:  # it is None under `python -OO`
            function.__doc__ = _documented(inspect.cleandoc(function.__doc__), signature, keywords)
        return function

    return decorate


def _documented(docstring: str, signature: inspect.Signature, keywords: Sequence[Keyword]) -> str:
    """The arguments that most functions share are described here, unless a function describes one itself."""
    shared = {name: help for name, help in _SHARED_ARGUMENTS.items() if name in signature.parameters}
    first = [_described(name, help) for name, help in shared.items() if f"\n    {name}: " not in docstring]
    last = [_described(one.name, re.sub(r" Repeatable[^.]*\.", "", one.help)) for one in keywords]
    docstring = docstring.replace("Args:\n", "\n".join(["Args:", *first, ""]))
    return docstring.replace(f"    {_PLACE_OF_THE_OPTIONS}", "\n".join(last))


def _described(name: str, help: str) -> str:
    return textwrap.fill(
        f"{name}: {help}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
    )


class _Spelt(str):
    """A type that is shown as it is written. Naming torch's types would import torch."""

    def __repr__(self) -> str:
        return str(self)
