"""What programs may rely on. Add new items with: python -m tests.surface > tests/surface.txt"""

import inspect
from dataclasses import fields
from functools import cached_property

import typer
from interp.report.exhibits.exhibit import Exhibit

import interp
from interp.cli.commands import app
from interp.runs.schemas import SCHEMAS

# The other members of these are the package's own.
MEMBERS = {
    "Adapter": ["base_model", "examples", "method"],
    "Model": ["block_passage", "scale_ffn", "scale_head"],
    "InterpError": [],
}


def calls(name, function):
    words = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = f"@{place}" * (parameter.kind is parameter.POSITIONAL_OR_KEYWORD)
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        starred = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
        words += [starred or parameter.name + position + default] * (parameter.name != "self")
    yield f"python {name}: {' '.join(words)}".removesuffix(": ")


def python():
    for name in interp.__all__:
        value = getattr(interp, name)
        if not inspect.isclass(value):
            yield from calls(name, value)
            continue
        yield f"python {name}"
        own = sorted(set(dir(value)) - set(dir(object)))  # nnsight gives every object a `save`
        for member in MEMBERS.get(name, [member for member in own if member[0] != "_"]):
            found = getattr(value, member)
            is_call = not isinstance(found, property | cached_property)
            yield from calls(f"{name}.{member}", found) if is_call else [f"python {name}.{member}"]
    yield from (f"python Detection.{field.name}" for field in fields(interp.Detection))
    yield from (f"python Exhibit.{field.name}" for field in fields(Exhibit)[:5])


def commands(command, name):
    yield f"command {name}: " + " ".join(
        sorted(flag for option in command.params for flag in (*option.opts, *option.secondary_opts) if flag[:2] == "--")
    )
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {inner}")


def lines():
    yield from python()
    yield from commands(typer.main.get_command(app), "interp")
    yield from (f"table {table}: {' '.join(schema.names)}" for table, schema in SCHEMAS.items())


def items(listed):
    """A line with a colon stands for one item per word after it."""
    return {
        (start, word) for line in listed for start, _, rest in [line.partition(": ")] for word in ["", *rest.split()]
    }


if __name__ == "__main__":
    print("\n".join(lines()))
