"""From the arguments of a public function to settings, inputs and a folder."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from interp.app.settings import OPTIONS
from interp.citations.settings import AblationOptions
from interp.core.errors import InterpError
from interp.data.records import Passage
from interp.detection.settings import VerdictOptions
from interp.model.settings import InterventionOptions, SteeringOptions
from interp.runs.engine.workspace import Inputs, name_in_settings
from interp.runs.settings import JobSettings, RunSettings

Folder = str | os.PathLike[str]

# The keywords for one question in place of a data set: each one's type, and what it is.
ONE_QUESTION = {
    "question": ("str", "One question, in place of a data set."),
    "prompt": (
        "str",
        "One raw prompt, in place of a question and passages. The answer and the substitute continue it.",
    ),
    "answers": ("str | Iterable[str]", "Its accepted answers."),
    "passages": ("Iterable[str | Mapping[str, str] | Passage]", "Its passages: texts, or dicts with title and text."),
    "substitute": ("str", "The false answer to put into them. By default one of the answer's kind is found."),
    "edited_passages": ("Iterable[str | Mapping[str, str] | Passage]", "The same passages, as you have edited them."),
    "response": ("str", "A response to it: the one to cite, or the target 'response'."),
}


def inputs_and_settings(
    dataset: Any,
    model: Any,
    tokenizer: Any,
    given: Mapping[str, Any],
    job: type[JobSettings],
    **own_arguments: Any,
) -> tuple[Inputs, RunSettings]:
    """`given` are the function's other keywords, which must be the job's. One that is None has its default."""
    known = OPTIONS.keys() | ONE_QUESTION.keys()
    given = {name: value for name, value in given.items() if value is not None or name not in known}
    keywords = {name: value for name, value in given.items() if name not in ONE_QUESTION}
    source = "demo" if dataset is None else dataset
    if question := {name: value for name, value in given.items() if name in ONE_QUESTION}:
        if "prompt" in question:
            if dataset is not None or question.keys() - {"response"} != {"prompt", "answers", "substitute"}:
                raise InterpError("A raw prompt= takes its answers= and its substitute=, and no dataset or passages.")
        elif issubclass(job, AblationOptions) and not issubclass(job, VerdictOptions):  # citations need no answer
            if dataset is not None or not {"question", "passages"} <= question.keys():
                raise InterpError("Give either a dataset, or one question= with its passages=.")
        elif dataset is not None or not {"question", "answers"} <= question.keys():
            raise InterpError("Give either a dataset, or one question= with its answers= and passages=.")
        source = [_with_plain_passages(question)]
        if isinstance(source[0].get("passages"), list) and source[0]["passages"]:  # all that are given are meant
            keywords.setdefault("top_k", len(source[0]["passages"]))
    for name in keywords.keys() & OPTIONS.keys() - job.options().keys():
        raise InterpError(f"{name} is a setting of {OPTIONS[name].group}, and has no effect here. Leave it out.")
    if "dataset" in job.options():
        keywords["dataset"] = name_in_settings(source)
    if model is not None:
        keywords["model"] = name_in_settings(model)
    settings = job.of_a_call(keywords, own_arguments).for_the_run()
    return Inputs(source, model, tokenizer), _with_active_interventions(settings, model, job)


def _with_plain_passages(question: Mapping[str, Any]) -> dict[str, Any]:
    """A `Passage`, as a capture's context has them, becomes the dict that a data file would hold."""
    row = dict(question)
    for name in ("passages", "edited_passages"):
        if isinstance(row.get(name), list | tuple):
            row[name] = [{"title": p.title, "text": p.text} if isinstance(p, Passage) else p for p in row[name]]
    return row


def _with_active_interventions(settings: RunSettings, model: Any, job: type[JobSettings]) -> RunSettings:
    """Those of the `with` blocks around the call are recorded, as if they had been given as keywords."""
    if model is None or isinstance(model, str | os.PathLike):
        return settings
    from interp.model.forward.scaling import active_on
    from interp.model.steered_generate import steering_settings_on
    from interp.model.wrappers import unwrapped

    network = unwrapped(getattr(model, "network", model))
    if steering := steering_settings_on(network):
        if not issubclass(job, SteeringOptions) or settings.steer or settings.random_heads is not None:
            raise InterpError("This cannot take the steering of the `with` block around it. Call it outside that.")
        settings = settings.replaced(**steering)
    if not (active := active_on(network)):
        return settings
    if not issubclass(job, InterventionOptions):
        raise InterpError(f"This takes no interventions ({active}). Call it outside the `with` block.")
    return settings.replaced(**active.then(settings.interventions).as_settings())


def absolute(folder: Folder) -> Path:
    return Path(folder).expanduser().absolute()


@contextmanager
def working_folder(out: Folder | None) -> Iterator[tuple[Path, Callable[[Any], object]]]:
    """`out`; or a folder that lasts to the end of the block, or as long as what is passed to the function."""
    if out is not None:
        yield absolute(out), lambda _: None
        return
    with ExitStack() as removal:
        path = Path(tempfile.mkdtemp(prefix="interp-"))
        removal.callback(shutil.rmtree, path, ignore_errors=True)
        yield path, lambda result: weakref.finalize(result, removal.pop_all().close)
