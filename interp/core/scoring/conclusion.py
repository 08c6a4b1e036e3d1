"""The part of a response that strict accuracy judges."""

from interp.core.scoring import answers
from interp.core.scoring.sentences import sentences, whole_sentences


def conclusion_of(text: str, *, after_reasoning: bool, cut_off: bool = False) -> str:
    """After reasoning it is the stated answer, or else the last whole sentence. `text` has no thinking block."""
    if not after_reasoning:
        return answers.direct_answer(text)
    finished = whole_sentences(text) if cut_off else text
    if stated := answers.stated_answer(finished, text):
        return sentences(stated)[0]
    return "".join(sentences(finished)[-1:])
