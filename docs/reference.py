"""Write the manual's generated pages: the reference from the docstrings and the commands' help, and the glossary."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import typer

import interp
from interp.app.api.arguments import ONE_QUESTION
from interp.app.cli.commands import app
from interp.app.glossary import TERMS
from interp.app.settings import OPTIONS
from interp.core.options import flag
from interp.core.settings import as_json

DOCS = Path(__file__).parent
NOTICE = "<!-- `make docs` writes this page. Change its source, which docs/reference.py names. -->"


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", "&lt;")


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def linked_options(names: list[str], spelt: Any) -> str:
    by_group: dict[str, list[str]] = {}
    for name in names:
        by_group.setdefault(OPTIONS[name].group, []).append(f"`{spelt(name)}`")
    return "\n".join(f"- [{group}](options.md#{group.lower()}): {', '.join(own)}" for group, own in by_group.items())


def glossary() -> Iterator[str]:
    yield "# Glossary"
    yield "These are the words of interp's pages and of this manual. [Scores](scores.md) has the exact definitions."
    for term in TERMS:
        yield f"**{term.name}.** {term.meaning}"


def options() -> Iterator[str]:
    yield "# Options"
    yield (
        "Each option is a flag of the commands and a keyword of the functions: `--top-k 3` is `top_k=3`. "
        "Where a [command](commands.md) has another default, its entry says so."
    )
    for group in dict.fromkeys(option.group for option in OPTIONS.values()):
        rows = [
            [f"`{flag(name)}`", shown(as_json(option.usual)), option.help + choices(option.choices)]
            for name, option in OPTIONS.items()
            if option.group == group
        ]
        yield f"## {group}"
        yield table(["Option", "Default", "Meaning"], rows)


def shown(default: Any) -> str:
    if default is None or default is False or default == []:
        return ""
    return f"`{','.join(default) if isinstance(default, list) else default}`"


def choices(names: tuple[str, ...]) -> str:
    return f" Its values are {', '.join(f'`{name}`' for name in names)}." if names else ""


def commands() -> Iterator[str]:
    yield "# Reference of the commands"
    yield "Each entry is what `--help` says. The flags that many commands share are under [Options](options.md)."
    for name, command in typer.main.get_command(app).commands.items():
        yield from one_command(f"interp {name}", command)


def one_command(name: str, command: Any) -> Iterator[str]:
    if command.params:
        yield f"## {name}"
        yield " ".join(command.help.split())
        yield command.epilog
        shared = [one for one in command.params if one.name in OPTIONS and one.help == OPTIONS[one.name].help]
        own = [one for one in command.params if one not in shared]
        yield table(
            ["Argument", "Meaning"],
            [[f"`{one.opts[0] if one.opts[0][:2] == '--' else one.metavar}`", one.help or ""] for one in own],
        )
        if shared:
            yield linked_options([one.name for one in shared], flag)
        if changed := [f"`{flag(one.name)} {value}`" for one in shared if (value := own_default(one))]:
            yield f"Its own defaults are {', '.join(changed)}."
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from one_command(f"{name} {inner}", subcommand)


def own_default(parameter: Any) -> str | None:
    value = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    return None if value is None or shown(value) == shown(as_json(OPTIONS[parameter.name].usual)) else str(value)


def python() -> Iterator[str]:
    yield "# Reference of the Python names"
    yield "Import each of these from `interp`. The keywords that many functions share are under [Options](options.md)."
    values = {name: getattr(interp, name) for name in interp.__all__}
    for name, value in sorted(values.items(), key=lambda pair: (inspect.isclass(pair[1]), pair[0])):
        yield from described(f"## {name}", value)
        for member in members(name) if inspect.isclass(value) else ():
            yield from described(f"### {name}.{member}", getattr(value, member))


def members(name: str) -> list[str]:
    """Those that are promised, and that have a docstring of their own."""
    promised = re.findall(rf"(?m)^python {name}\.(\w+)", (DOCS.parent / "tests/surface.txt").read_text())
    found = {member: getattr(getattr(interp, name), member, None) for member in sorted(set(promised))}
    is_documented = (property, cached_property)
    return [
        key
        for key, value in found.items()
        if (inspect.isfunction(value) or isinstance(value, is_documented)) and value.__doc__
    ]


def described(heading: str, value: Any) -> Iterator[str]:
    yield heading
    shared: list[str] = []
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters
        shared = [name for name in parameters if name in OPTIONS and name not in value.__code__.co_varnames]
        own = [
            one.replace(annotation=one.empty)
            for name, one in parameters.items()
            if name not in ("self", *shared, *ONE_QUESTION) or name in value.__code__.co_varnames[1:]
        ]
        yield f"`{value.__name__}{inspect.Signature(own)}`"
    text, *sections = re.split(r"(?m)^(Args|Returns|Attributes|Raises):\n", inspect.getdoc(value) or "")
    yield text.strip().replace("<", "&lt;")
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"(?ms)^    (\*{0,2}\w+): (.*?)(?=^    \S|^\S|\Z)", body)
        if title == "Returns":
            yield f"**Returns:** {cell(body)}"
        elif rows := [[f"`{name}`", meaning] for name, meaning in entries if name not in shared]:
            yield table([{"Args": "Argument", "Attributes": "Attribute"}.get(title, title), "Meaning"], rows)
    if shared:
        yield "It also takes these options."
        yield linked_options(shared, str)


def pages() -> dict[Path, str]:
    written = {"glossary.md": glossary, "reference/options.md": options}
    written |= {"reference/commands.md": commands, "reference/python.md": python}
    return {DOCS / name: "\n\n".join([NOTICE, *blocks()]) + "\n" for name, blocks in written.items()}


if __name__ == "__main__":
    for path, content in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
