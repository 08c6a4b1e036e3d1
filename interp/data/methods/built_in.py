"""The built-in methods. Each is a `Method`, as a user's is, but for Self-RAG, which is no chain of prompts."""

from typing import Any

from interp.core.errors import InterpError, unknown_name
from interp.core.extensions import Extension
from interp.data.conditions.names import CLOSED_BOOK
from interp.data.methods.bound import BoundStage, bind, template_name
from interp.data.methods.method import Method, Stage
from interp.data.methods.raw import RAW
from interp.data.prompts.templates import PACKAGED

# A model of 2 to 3B often weighs the passages against what it knows for a paragraph before it ends.
ANSWER_TOKENS = 256
_EXTRACTED_TOKENS = 50  # as published


def _stage(name: str, template: str, **options: Any) -> Stage:
    return Stage(name, PACKAGED / f"{template}.txt", **options)


def _direct(name: str, max_new_tokens: int) -> Method:
    return Method(name, [_stage("answer", name, max_new_tokens=max_new_tokens)])


_KNOWLEDGE = _stage("knowledge", "knowledge")
_BUILT_IN = (
    _direct("ralm", ANSWER_TOKENS),
    Method("instructrag", [_stage("rationale", "instructrag", demonstrations="instructrag")], rationale=True),
    Method(
        "ideal-rag",
        [_KNOWLEDGE, *(_stage(name, name, demonstrations=name) for name in ("internal", "external", "link"))],
        rationale=True,
    ),
    Method(
        "ideal-rag-no-standpoints",
        [_KNOWLEDGE, _stage("rationale", "no-standpoints", demonstrations="no-standpoints")],
        rationale=True,
    ),
    Method(
        "ideal-rag-no-knowledge", [_stage("rationale", "no-knowledge", demonstrations="instructrag")], rationale=True
    ),
    _direct("extract", _EXTRACTED_TOKENS),
    _direct("extract-proof", 200),
    _direct("extract-no-rejection", _EXTRACTED_TOKENS),
    _direct("extract-open", 100),
    _direct("concise", 100),
)

# Its checkpoints fix its frame, so it has no template.
SELF_RAG = BoundStage("self-rag", "answer", "", new_tokens=100, answers=True)
# Tells which answers the model knows, whatever the method.
UNAIDED = BoundStage(CLOSED_BOOK, CLOSED_BOOK, CLOSED_BOOK, ANSWER_TOKENS, sees_passages=False, per_condition=False)

# Each method's last stage.
METHODS: dict[str, BoundStage] = {method.name: bind(method, {_KNOWLEDGE: "ideal-rag"}) for method in _BUILT_IN}
METHODS[SELF_RAG.method] = SELF_RAG
KNOWLEDGE = METHODS["ideal-rag"].reads[0]
TRAINABLE = ("ralm", "instructrag", "ideal-rag")
# The published limit on an extracted answer of Natural Questions, by template.
NEW_TOKENS_ON_NQ = {"extract": 15, "extract-no-rejection": 15}

# The stage whose answer-seen form fills each bank.
BANKS: dict[str, BoundStage] = {
    stage.template: stage for last in METHODS.values() for stage in last.chain() if stage.bank == stage.template
}


def last_stage(given: str | Extension) -> BoundStage:
    """Of the built-in method of that name, or of the user's own."""
    if isinstance(given, str):
        if given == RAW.method:  # not among METHODS, since users may have a method of that name
            return RAW
        if given not in METHODS:
            raise unknown_name("--method", given, METHODS)
        return METHODS[given]
    assert isinstance(given, Method)
    if given.name in (*METHODS, UNAIDED.method):
        raise InterpError(f"{given.name} is the name of a built-in method. Give yours another.")
    return bind(given, {})


def own_templates(given: str | Extension) -> dict[str, str]:
    """The texts that a user's method brings, by name."""
    if not isinstance(given, Method):
        return {}
    return {template_name(given, stage): stage.text for stage in given.stages if not stage._packaged_name()}


def templates_of(last: BoundStage) -> set[str]:
    """The name of every template that a method's prompts are made from."""
    names = set()
    for stage in last.chain():
        names.add(stage.template)
        if stage.bank:
            names |= {f"{stage.bank}-seen", f"{stage.bank}-demo"}
            names = names.union(*map(templates_of, BANKS[stage.bank].reads))
    return names - {SELF_RAG.template}
