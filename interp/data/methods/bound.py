"""A method's stages as a run uses them: each tied to its method, and to the stages that it reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from interp.data.conditions.names import CLOSED_BOOK
from interp.data.methods.method import Method, Stage
from interp.data.prompts.templates import slots_of


@dataclass(frozen=True)
class BoundStage:
    method: str  # the one that its rows are stored under, where methods share a stage
    name: str
    template: str  # its name among the run's `Templates`
    new_tokens: int
    reads: tuple["BoundStage", ...] = ()
    sees_passages: bool = True
    per_condition: bool = True  # else one row serves every condition
    bank: str | None = None  # its demonstrations: written with `BANK-seen`, shown with `BANK-demo`
    answers: bool = False  # it is the method's last, which the run's decoder writes
    rationale: bool = False
    sees_answer: bool = False
    uses_adapter: bool = False

    @property
    def is_short_answer(self) -> bool:
        """Whether it is asked for the answer alone, with no reasoning."""
        return (self.answers or self.name == CLOSED_BOOK) and not self.rationale

    def key(self, example_id: str, condition: str) -> tuple[str, str, str, str]:
        """Its row in `responses`."""
        return example_id, self.method, condition if self.per_condition else CLOSED_BOOK, self.name

    def chain(self) -> list["BoundStage"]:
        """Every stage that it depends on, each before those that read it, and then itself."""
        return list(dict.fromkeys([*(earlier for read in self.reads for earlier in read.chain()), self]))

    def adapted(self) -> "BoundStage":
        """An adapter takes the place of the demonstrations. The stages that this one reads keep theirs."""
        return replace(self, bank=None, uses_adapter=True)

    def answer_seen(self) -> "BoundStage | None":
        """The form that writes a training question's rationale, if it has one."""
        if not self.bank:
            return None
        name = f"{self.name}-seen"
        return replace(self, name=name, template=f"{self.bank}-seen", bank=None, answers=False, sees_answer=True)

    def outline(self) -> dict[str, Any]:
        """The manifest's entry for the method that this stage ends: all that a reader needs to know of it."""
        stages = [
            {"name": stage.name, "stored_under": stage.method, "per_condition": stage.per_condition}
            for stage in self.chain()
        ]
        return {"stages": stages, "rationale": self.rationale}


def template_name(method: Method, stage: Stage) -> str:
    return stage._packaged_name() or f"{method.name}/{stage.name}"


def bind(method: Method, stored_under: Mapping[Stage, str]) -> BoundStage:
    """The method's last stage. `stored_under` names the owner of each stage that several methods share."""
    bound: dict[str, BoundStage] = {}
    for stage in method.stages:
        slots = slots_of(stage.text)
        reads = tuple(earlier for name, earlier in bound.items() if name in slots)
        is_last = stage is method.stages[-1]
        bound[stage.name] = BoundStage(
            method=stored_under.get(stage, method.name),
            name=stage.name,
            template=template_name(method, stage),
            new_tokens=stage.max_new_tokens,
            reads=reads,
            sees_passages="passages" in slots,
            per_condition=is_last or "passages" in slots or any(read.per_condition for read in reads),
            bank=stage.demonstrations,
            answers=is_last,
            rationale=is_last and method.rationale,
        )
    return bound[method.stages[-1].name]
