"""What the commands share: flags made from the settings, and how Ctrl-C ends them."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from interp.core.options import Option, flag
from interp.core.settings import Settings

# Groups of commands in --help.
MEASURE = "Measure"
CAUSE = "Test for cause"
RESPONSES = "Check responses"
BUILD = "Train, and run studies"
LOOK = "Look at data and results"
SWITCH = " "  # typer would show <bool>, as if it took a value
Command = Callable[..., None]
Json = Annotated[
    bool, typer.Option("--json", metavar=SWITCH, help="Only JSON on standard output.", rich_help_panel="Output")
]
Details = Annotated[
    bool,
    typer.Option("--details", metavar=SWITCH, help="Print every table, and not one screen.", rich_help_panel="Output"),
]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="The run folder; by default under runs/, named from the settings.", rich_help_panel="Output"
    ),
]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept, and the same command goes on from there.", file=sys.stderr)
        raise typer.Exit(1) from None


def _parameter(name: str, option: Option, default: Any) -> inspect.Parameter:
    shown = ",".join(default) if isinstance(default, tuple) else default is not None and default is not False
    if name == "model":  # left open, for an adapter to fill in
        shown = default
        default = None
    declaration = typer.Option(
        f"{flag(name)}/--no-{flag(name)[2:]}" if default is True else flag(name),
        help=option.help,
        metavar=option.metavar
        or "|".join(option.choices)
        or {bool: SWITCH, int: "N", float: "NUMBER"}.get(option.kind, "NAME"),
        rich_help_panel=option.group,
        show_default=shown or False,
    )
    kind: Any = list[str] if option.kind is tuple else str if option.none_is else option.kind
    if option.kind is tuple:
        default = None
    elif kind is str and default is not None:
        default = str(default)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, declaration]
    )


def with_settings(job: type[Settings]) -> Callable[[Command], Command]:
    """Give a command the flags of a job's settings, which it receives as its first argument."""
    defaults = {name: option.shown_default for name, option in job.options().items()}
    return _with_flags(job, defaults, job.of_a_call)


def with_overrides(job: type[Settings]) -> Callable[[Command], Command]:
    """The same flags without defaults. The command receives a dict of those that were given."""
    return _with_flags(job, dict.fromkeys(job.options()), lambda given, _: given)


def _with_flags(
    job: type[Settings], defaults: dict[str, Any], first_argument: Callable[..., Any]
) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**values: Any) -> None:
            given = {name: value for name in defaults if (value := values.pop(name)) not in ([], None)}
            command(first_argument(given, values), **values)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*own, *(_parameter(name, option, defaults[name]) for name, option in job.options().items())]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate
