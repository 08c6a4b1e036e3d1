"""What programs may rely on, which is what the manual shows. Append new items with: python -m tests.surface"""

import inspect
import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path

import typer

import interp
from interp.app.cli.commands import app
from interp.app.run_tables import TABLES
from interp.app.studies.figures.study_figure import StudyFigure
from interp.runs.schemas import OF_A_MEASURE

# The other members of these are the package's own.
MEMBERS = {
    "Adapter": ["base_model", "examples", "method"],
    "CitationWeights": ["base_model", "heads"],
    "Model": ["block_passage", "can_be_probed", "intervene", "scale_ffn", "scale_head", "steer"],
    "Steering": ["base_model", "heads", "threshold", "toward", "trials"],
    "Context": [],
    "Family": [],
    "Passage": [],
}
# Users make these themselves.
CONSTRUCTED = ("Condition", "Decoder", "Family", "Measure", "Method", "Passage", "Stage")
# What `dir` does not show of these.
ATTRIBUTES = {"Alignment": ["after", "before"], "DecodingStep": ["generated_ids", "logits", "prompt_ids", "tokenizer"]}


def calls(name, function):
    words = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = f"@{place}" * (parameter.kind is parameter.POSITIONAL_OR_KEYWORD)
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if hasattr(function, "__signature__") and parameter.name not in function.__code__.co_varnames:
            default = ""  # an option's default is its flag's, and is not part of this list
        starred = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
        words += [starred or parameter.name + position + default] * (parameter.name != "self")
    yield f"python {name}: {' '.join(words)}".removesuffix(": ")


def python():
    for name in interp.__all__:
        value = getattr(interp, name)
        if not inspect.isclass(value):
            yield from calls(name, value)
            continue
        yield from calls(name, value) if name in CONSTRUCTED else [f"python {name}"]
        if issubclass(value, Exception):
            continue
        data = [field.name for field in fields(value)] if is_dataclass(value) else ATTRIBUTES.get(name, [])
        yield from (f"python {name}.{member}" for member in data if member[0] != "_" and name not in CONSTRUCTED)
        own = sorted(set(dir(value)) - set(dir(object)) - {"kind", *data})  # nnsight gives every object a `save`
        for member in MEMBERS.get(name, [member for member in own if member[0] != "_"]):
            found = getattr(value, member)
            is_call = not isinstance(found, property | cached_property)
            yield from calls(f"{name}.{member}", found) if is_call else [f"python {name}.{member}"]
    yield from (f"python StudyFigure.{field.name}" for field in fields(StudyFigure)[:5])


def commands(command, name):
    yield f"command {name}: " + " ".join(
        sorted(flag for option in command.params for flag in (*option.opts, *option.secondary_opts) if flag[:2] == "--")
    )
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {inner}")


def lines():
    yield from python()
    yield from commands(typer.main.get_command(app), "interp")
    yield from (f"table {table}: {' '.join(table.schema.names)}" for table in TABLES)
    yield f"table measure: {' '.join(OF_A_MEASURE.names)}"


def items(listed):
    """A line with a colon stands for one item per word after it."""
    return {
        (start, word) for line in listed for start, _, rest in [line.partition(": ")] for word in ["", *rest.split()]
    }


def shown_in_the_manual():
    """The items that a written page names. The reference is generated from these, and so does not count."""
    root = Path(__file__).parents[1]
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("docs/guides/*.md")]
    code = re.findall(r"(?s)```.*?```|`[^`\n]+`", " ".join(page.read_text() for page in pages))
    words = set(re.findall(r"[\w-]+", " ".join(code)))
    return {
        (start, word)
        for start, word in items(lines())
        if re.split("[ .]", start)[-1] in words and (start.startswith("python") or word in words or not word)
    }


if __name__ == "__main__":
    file = Path(__file__).with_name("surface.txt")
    promised = items(file.read_text().splitlines())
    with file.open("a") as appended:
        shown = shown_in_the_manual()
        for line in lines():
            start, _, rest = line.partition(": ")
            if new := items([line]) & shown - promised:
                words = [word for word in rest.split() if (start, word) in new]
                print(f"{start}: {' '.join(words)}".removesuffix(": "), file=appended)
