"""The methods, each as its last stage and the stages that this one reads."""

from dataclasses import dataclass, replace

from interp.conditions.names import CLOSED_BOOK
from interp.errors import unknown_name

_SHORT = 50
_LONG = 256
_NQ_EXTRACT = 15


@dataclass(frozen=True)
class Stage:
    method: str  # the one that its rows are stored under, where methods share a stage
    name: str
    template: str
    reads: tuple["Stage", ...] = ()
    sees_passages: bool = True
    bank: str | None = None  # its demonstrations: written with `BANK-seen`, shown with `BANK-demo`
    new_tokens: int = _LONG
    new_tokens_on_nq: int | None = None
    sees_answer: bool = False
    uses_adapter: bool = False

    def key(self, example_id: str, condition: str) -> tuple[str, str, str, str]:
        """Its row in `responses`. A stage that sees no passages has one row for all conditions."""
        return example_id, self.method, condition if self.sees_passages else CLOSED_BOOK, self.name

    def templates(self) -> set[str]:
        own = {self.template, *([f"{self.bank}-seen", f"{self.bank}-demo"] if self.bank else [])} - {""}
        return own.union(*(stage.templates() for stage in self.reads))

    def adapted(self) -> "Stage":
        """An adapter takes the place of the demonstrations. The stages that this one reads keep theirs."""
        return replace(self, bank=None, uses_adapter=True)

    def answer_seen(self) -> "Stage | None":
        """The form that writes a training question's rationale, if it has one."""
        if not self.bank:
            return None
        return replace(self, name=f"{self.name}-seen", template=f"{self.bank}-seen", bank=None, sees_answer=True)


KNOWLEDGE = Stage("ideal-rag", "knowledge", "knowledge", sees_passages=False)
_INTERNAL = Stage("ideal-rag", "internal", "internal", (KNOWLEDGE,), sees_passages=False, bank="internal")
_EXTERNAL = Stage("ideal-rag", "external", "external", bank="external")
# Tells which answers the model knows, whatever the method.
UNAIDED = Stage(CLOSED_BOOK, CLOSED_BOOK, CLOSED_BOOK, sees_passages=False, new_tokens=_SHORT)
SELF_RAG = Stage("self-rag", "answer", "", new_tokens=100)  # its checkpoints fix its frame, so it has no template

TRAINABLE = ("ralm", "instructrag", "ideal-rag")
METHODS: dict[str, Stage] = {
    stage.method: stage
    for stage in (
        Stage("ralm", "answer", "ralm", new_tokens=_SHORT),
        Stage("instructrag", "rationale", "instructrag", bank="instructrag"),
        Stage("ideal-rag", "link", "link", (KNOWLEDGE, _INTERNAL, _EXTERNAL), bank="link"),
        Stage("ideal-rag-no-standpoints", "rationale", "no-standpoints", (KNOWLEDGE,), bank="no-standpoints"),
        Stage("ideal-rag-no-knowledge", "rationale", "no-knowledge", bank="instructrag"),
        Stage("extract", "answer", "extract", new_tokens=_SHORT, new_tokens_on_nq=_NQ_EXTRACT),
        Stage("extract-proof", "answer", "extract-proof", new_tokens=200),
        Stage(
            "extract-no-rejection", "answer", "extract-no-rejection", new_tokens=_SHORT, new_tokens_on_nq=_NQ_EXTRACT
        ),
        Stage("extract-open", "answer", "extract-open", new_tokens=100),
        Stage("concise", "answer", "concise", new_tokens=100),
        SELF_RAG,
    )
}

# The stage whose answer-seen form fills each bank.
BANKS: dict[str, Stage] = {
    stage.template: stage for stage in (_INTERNAL, _EXTERNAL, *METHODS.values()) if stage.bank == stage.template
}


def last_stage(method: str) -> Stage:
    if method not in METHODS:
        raise unknown_name("--method", method, METHODS)
    return METHODS[method]
