"""Turning the settings into a command's flags."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from interp.settings import OPTIONS, Settings, flag


def _parameter(name: str) -> inspect.Parameter:
    option, default = OPTIONS[name], getattr(Settings(), name)
    shown = ",".join(default) if isinstance(default, tuple) else default is not None
    declaration = typer.Option(
        f"{flag(name)}/--no-{flag(name)[2:]}" if option.kind is bool else flag(name),
        help=option.help,
        metavar=option.metavar or "|".join(option.choices) or None,
        rich_help_panel=option.group,
        show_default=shown or False,
    )
    kind: Any = list[str] if option.kind is tuple else option.kind
    if option.kind is tuple:
        default = None
    elif option.kind is str and default is not None:
        default = str(default)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, declaration]
    )


def with_settings(*groups: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the flags of these groups, which it receives as its `settings` argument."""
    names = [name for name, option in OPTIONS.items() if option.group in groups]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_flags(**values: Any) -> None:
            given = {name: values.pop(name) for name in names}
            command(Settings.of({name: value for name, value in given.items() if value != []}), **values)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*own, *map(_parameter, names)]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate
