"""Self-RAG: its reflection tokens, its prompts, and the critique that chooses among its answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from interp.core.errors import InterpError
from interp.data.prompts.templates import PromptText
from interp.data.records import Passage

# Each group's tokens, with their worth. A score is the expected worth, with probabilities normalised in the group.
RETRIEVAL = {"[Retrieval]": 1.0, "[No Retrieval]": 0.0}
RELEVANCE = {"[Relevant]": 1.0, "[Irrelevant]": 0.0}
SUPPORT = {"[Fully supported]": 1.0, "[Partially supported]": 0.5, "[No support / Contradictory]": 0.0}
UTILITY = {f"[Utility:{grade}]": (grade - 3) / 2 for grade in range(1, 6)}
TOKENS = (*RETRIEVAL, *RELEVANCE, *SUPPORT, *UTILITY, "<paragraph>", "</paragraph>")
UNREAD_TOKENS = ("[Continue to Use Evidence]",)

_BEFORE_QUESTION = "### Instruction:\n"
_AFTER_QUESTION = "\n\n### Response:\n"


@dataclass(frozen=True)
class Step:
    """One step of a generation: the reflection token chosen, if it was one, and the logits of all of them."""

    token: str | None
    logits: Mapping[str, float]

    def worth(self, group: Mapping[str, float]) -> float:
        return float(np.dot(softmax([self.logits[token] for token in group]), list(group.values())))


def critique(steps: Sequence[Step]) -> dict[str, float]:
    """Relevance is read at the first step. Support and utility are read where the model first gives them, else 0."""

    def where_given(group: Mapping[str, float]) -> float:
        return next((step.worth(group) for step in steps if step.token in group), 0.0)

    relevance = steps[0].worth(RELEVANCE)
    support = where_given(SUPPORT)
    utility = where_given(UTILITY)
    return {"relevance": relevance, "support": support, "utility": utility, "score": relevance + support + utility / 2}


def reflection_ids(model_id: str, tokenizer: Any) -> tuple[int, ...]:
    """The ids of `TOKENS`."""
    vocabulary = tokenizer.get_vocab()
    if missing := [token for token in TOKENS if token not in vocabulary]:
        raise InterpError(
            f"self-rag needs a model trained with reflection tokens, and {model_id} has no {missing[0]}. "
            "Give --model selfrag/selfrag_llama2_7b or selfrag/selfrag_llama2_13b."
        )
    return tuple(vocabulary[token] for token in TOKENS)


def decision_prompt(question: str) -> PromptText:
    return _prompt(question, "")


def answer_prompt(question: str, passage: Passage | None) -> PromptText:
    if passage is None:
        return _prompt(question, "[No Retrieval]")
    shown = "\n".join(filter(None, (passage.title.strip(), passage.text.strip())))
    return _prompt(question, "[Retrieval]<paragraph>", shown, "</paragraph>")


def _prompt(question: str, opening: str, passage: str = "", closing: str = "") -> PromptText:
    start = _BEFORE_QUESTION + question + _AFTER_QUESTION + opening
    spans = (len(_BEFORE_QUESTION), len(_BEFORE_QUESTION + question)), (len(start), len(start + passage))
    return PromptText(start + passage + closing, as_text=spans)
