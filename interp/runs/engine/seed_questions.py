"""Choosing the questions that demonstrations are made from. None of them is ever evaluated beside them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from interp.core.errors import DataWarning, InterpError, warn
from interp.core.files import digest
from interp.core.text import words
from interp.data.conditions.support import best_spelt, can_be_looked_for
from interp.data.dataset import Dataset, load_dataset
from interp.data.methods.prompting import AnsweredQuestion
from interp.data.records import Example, Passage
from interp.runs.folder import RunFolder
from interp.runs.settings import RunSettings

DEMONSTRATIONS = 2
_CANDIDATES = 200


@dataclass(frozen=True)
class SeedQuestions:
    source: str
    questions: list[AnsweredQuestion]
    earlier_banks: list[dict[str, Any]] = field(default_factory=list)  # the rows of the run that --banks names

    def holds(self, example: Example) -> bool:
        return any(words(seed.question) == words(example.question) for seed in self.questions)

    def describe(self) -> dict[str, Any]:
        """The manifest's entry."""
        content = [
            [seed.question, seed.answer, [(passage.title, passage.text) for passage in seed.passages]]
            for seed in self.questions
        ]
        return {
            "source": self.source,
            "ids": [seed.id for seed in self.questions],
            "sha256": digest([content, bool(self.earlier_banks)]),
        }


def choose_seeds(dataset: Dataset, settings: RunSettings) -> SeedQuestions:
    if settings.banks:
        if settings.seed_dataset:
            raise InterpError("--banks brings its own seed questions. Leave out --seed-dataset.")
        return _of_an_earlier_run(Path(settings.banks).expanduser())
    if not settings.seed_dataset:
        own = _pick(dataset, settings, dataset, apart=False)
        if len(own) == DEMONSTRATIONS and len(dataset.examples) > DEMONSTRATIONS:
            return SeedQuestions("held out", own)
        warn("There are too few questions to hold any out, so the demonstrations come from demo.", DataWarning)
    name = settings.seed_dataset or "demo"
    # --field, --sheet and the like describe the evaluated file, not this one.
    other = load_dataset(name, RunSettings(top_k=dataset.top_k, corpus=settings.corpus))
    seeds = _pick(other, settings, dataset, apart=True)
    if len(seeds) < DEMONSTRATIONS:
        raise InterpError(
            f"{name} needs {DEMONSTRATIONS} questions whose passages hold their answer and which are not in "
            f"{dataset.name}. Give another --seed-dataset, or leave it out to hold seeds out of the data."
        )
    return SeedQuestions(other.name, seeds)


def _pick(source: Dataset, settings: RunSettings, evaluated: Dataset, *, apart: bool) -> list[AnsweredQuestion]:
    """Pick questions whose passages hold their answer, from the end of the seeded order, which a sample reaches last.

    `apart` says that the source is another data set than the evaluated one.
    """
    asked = {words(example.question) for example in evaluated.examples} if apart else set()
    answers = Counter(answer for example in evaluated.examples for answer in set(map(words, example.answers)))
    candidates = islice(
        (e for e in reversed(source.shuffled(settings.seed)) if words(e.question) not in asked), _CANDIDATES
    )
    # An answer that another question shares would show that question its gold answer: those come last.
    own_mentions = 0 if apart else 1
    ranked = sorted(candidates, key=lambda e: any(answers[words(answer)] > own_mentions for answer in e.answers))
    seeds: dict[tuple[str, ...], AnsweredQuestion] = {}
    for example in source.with_passages(ranked):
        passages = tuple(replace(passage, role="") for passage in example.passages)
        is_plain = can_be_looked_for(example.answers) and not example.answer_parts
        if len(seeds) < DEMONSTRATIONS and is_plain and (answer := best_spelt(example.answers, passages)):
            shown = passages[::-1] if settings.order == "best-last" else passages
            seeds.setdefault(words(example.question), AnsweredQuestion(example.id, example.question, answer, shown))
    return list(seeds.values())


def _of_an_earlier_run(path: Path) -> SeedQuestions:
    folder = RunFolder(path)
    manifest = folder.manifest()
    rows = folder.read("banks").to_pylist() if manifest else []
    seeds = {
        row["example_id"]: AnsweredQuestion(
            row["example_id"], row["question"], row["answer"], tuple(Passage(**p) for p in row["passages"])
        )
        for row in rows
    }
    if not manifest or len(seeds) < DEMONSTRATIONS:
        raise InterpError(f"{path} holds no exemplar banks. Give --banks the folder of a run with demonstrations.")
    return SeedQuestions(f"the banks of {path}", [seeds[id_] for id_ in manifest["seeds"]["ids"]], rows)
