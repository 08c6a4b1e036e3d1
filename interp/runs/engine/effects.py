"""Options that a job takes, but that would change nothing in this use of it. They are refused, and never ignored."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from interp.core.options import no_effect
from interp.data.methods.built_in import SELF_RAG, last_stage
from interp.runs.engine.plan import Plan
from interp.runs.settings import RunSettings

_OF_A_SERVER = ("server_model", "concurrency", "timeout")
_OF_LOCAL_WEIGHTS = ("dtype", "quantize", "backend", "family", "workers", "ray_address", "batch_size")
_WRITTEN_FIRST = ("after-rationale", "decision")  # the targets that follow words of the model's own

Unused = Iterator[tuple[Collection[str], str]]  # some options, and why they have no effect


@dataclass(frozen=True)
class Work:
    """What a job does with the model."""

    answers: bool = False  # it writes each method's answer
    targets: Sequence[str] = ()  # those that it reads inside the model
    pks: bool = False
    trains: bool = False
    has_trained_questions: bool = False  # it uses something fitted, beside any adapter or steering


def require_effect(plan: Plan, work: Work, stored: Mapping[str, Any] | None = None) -> None:
    """Refuse the first option without effect. One that the folder's manifest has `stored` says which run is meant."""
    settings = plan.settings
    is_supplied = all(context.response for context in plan.contexts)
    given = settings.as_json()
    usual = RunSettings().as_json()
    before = (stored or {}).get("settings", usual)
    for names, reason in (*unused_options(settings, work, is_supplied=is_supplied), *_unused_on_this_data(plan)):
        for name in names:
            if given[name] not in (usual[name], before.get(name, usual[name])):
                raise no_effect(name, reason)


def unused_options(settings: RunSettings, work: Work, *, is_supplied: bool = False) -> Unused:
    """`is_supplied` says that the data has a response for every row."""
    yield from _of_generation(settings, work, is_supplied)
    if SELF_RAG.method not in settings.method:
        yield ("retrieve", "retrieve_threshold"), "it is for --method self-rag"
    elif settings.retrieve != "adaptive":
        yield ("retrieve_threshold",), "it is for --retrieve adaptive"
    if not (settings.adapter or settings.steer or work.has_trained_questions):
        yield ("allow_trained_questions",), "there is no --adapter and no --steer"
    if not work.targets:
        yield ("target",), "nothing is probed without probes=True"
    if not work.pks:
        yield ("divergence",), "no PKS is computed"


def _of_generation(settings: RunSettings, work: Work, is_supplied: bool) -> Unused:
    """--max-new-tokens and --repetition-penalty always count: a folder keeps them for the responses that it gains."""
    stages = [last_stage(method) for method in settings.method]
    has_earlier_stages = any(stage.reads or stage.bank for stage in stages) or settings.known or settings.gate
    may_answer = work.answers or not {*_WRITTEN_FIRST, "response"}.isdisjoint(work.targets)
    answers = may_answer and (work.answers or not is_supplied or not set(_WRITTEN_FIRST).isdisjoint(work.targets))
    reason = "the data has every response, and none is generated" if may_answer else "no answer is generated"
    if not answers:
        yield ("decoder", "contrast", "temperature"), reason
    if not settings.temperature:
        yield ("top_p",), "there is no --temperature"
    if not (answers or has_earlier_stages):
        yield ("server",), reason
    if not settings.server:
        yield _OF_A_SERVER, "there is no --server"
    elif not (work.targets or work.trains):
        on_a_gpu = () if settings.device == "cpu" else ("device",)
        yield (*_OF_LOCAL_WEIGHTS, *on_a_gpu), "the server runs the model"


def _unused_on_this_data(plan: Plan) -> Unused:
    dataset = plan.dataset
    if not plan.seeds:
        yield ("seed_dataset", "banks"), "no method has demonstrations"
    if dataset.format != "workbook":
        yield ("sheet",), f"{dataset.name} is no workbook"
    if dataset.format != "text":
        yield ("encoding",), f"{dataset.name} is no text file of yours"
    if not plan.has_use_for_a_corpus:
        yield ("corpus",), "the questions keep their own passages unless you give --retriever, and none is random"
    if dataset.is_raw:
        yield ("top_k", "order"), "a raw prompt has no passages"
    if not plan.has_answers_to_edit:
        yield ("edits", "substitutes"), f"{dataset.name} has no gold answers that could be edited"
