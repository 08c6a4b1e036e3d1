"""From the arguments of a public function to settings, inputs and a folder."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from interp.accounts.settings import AccountSettings
from interp.app.settings import OPTIONS
from interp.citations.settings import AblationOptions, CiteSettings
from interp.core.errors import InterpError
from interp.data.own_prompt import conversation_example, raw_prompt_source
from interp.data.records import Passage
from interp.detection.settings import VerdictOptions
from interp.model.settings import InterventionOptions, SteeringOptions
from interp.probes.settings import CaptureSettings, ProbeSettings
from interp.runs.engine.site_means import with_means
from interp.runs.engine.workspace import Inputs, name_in_settings
from interp.runs.settings import JobSettings, RunSettings

Folder = str | os.PathLike[str]

_READING_TARGETS = (ProbeSettings, CaptureSettings, AccountSettings)

# The keywords for one question in place of a data set: each one's type, and what it is.
ONE_QUESTION = {
    "question": ("str", "One question, in place of a data set."),
    "prompt": (
        "str",
        "One raw prompt, in place of a question and passages. The answer and the substitute continue it.",
    ),
    "corrupted": ("str", "The raw prompt that it is paired with, for patching."),
    "messages": (
        "Sequence[Mapping[str, Any]]",
        "A conversation of your own, as dicts with role and content, in place of interp's prompt. "
        "`passages` and `question` then say where those stand in it.",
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
        source = _one_question(question, dataset, job, keywords)
    for name in keywords.keys() & OPTIONS.keys() - job.options().keys():
        raise InterpError(f"{name} is a setting of {OPTIONS[name].group}, and has no effect here. Leave it out.")
    if "dataset" in job.options():
        keywords["dataset"] = name_in_settings(source)
    if model is not None:
        keywords["model"] = name_in_settings(model)
    settings = job.of_a_call(keywords, own_arguments).for_the_run()
    inputs = Inputs(source, model, tokenizer)
    settings = _with_active_interventions(settings, model, job)
    return inputs, with_means(settings, inputs, reads_targets=issubclass(job, _READING_TARGETS))


def _one_question(question: Mapping[str, Any], dataset: Any, job: type[JobSettings], keywords: dict[str, Any]) -> Any:
    """The source that these keywords stand for. The settings that they imply are added to `keywords`."""
    cites = issubclass(job, AblationOptions) and not issubclass(job, VerdictOptions)  # which needs no answer
    if whole := next((name for name in ("messages", "prompt") if name in question), None):
        if dataset is not None:
            raise InterpError(f"Give either a dataset or {whole}=.")
        if job is CaptureSettings and "answers" not in question:  # it then reads what the model writes
            keywords.setdefault("target", "response")
        if whole == "prompt":
            if job is not CaptureSettings and not {"answers", "substitute"} <= question.keys():
                raise InterpError("A raw prompt= takes its answers= and its substitute=, and no dataset or passages.")
            return raw_prompt_source(question)
        if job not in (CaptureSettings, AccountSettings, CiteSettings):
            raise InterpError("messages= is for capture, account and cite. Give a question with its passages here.")
        if job is AccountSettings and not {"answers", "substitute"} <= question.keys():
            raise InterpError("An account of messages= sets its answers= against its substitute=. Give both.")
        return conversation_example(question, reads_a_response=cites or keywords.get("target") == "response")
    if "corrupted" in question:
        raise InterpError("corrupted= is paired with a raw prompt=. For a question, give edited_passages=.")
    if cites and (dataset is not None or not {"question", "passages"} <= question.keys()):
        raise InterpError("Give either a dataset, or one question= with its passages=.")
    if not cites and (dataset is not None or not {"question", "answers"} <= question.keys()):
        raise InterpError("Give either a dataset, or one question= with its answers= and passages=.")
    row = _with_plain_passages(question)
    if isinstance(row.get("passages"), list) and row["passages"]:  # all that are given are meant
        keywords.setdefault("top_k", len(row["passages"]))
    return [row]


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
    from interp.model.forward.intervening import active_on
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
