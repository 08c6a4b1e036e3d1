"""The first half of a fit: ranking the heads by their effects, and learning a factor for each of the strongest."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Prefix

from interp.core import progress
from interp.data.prompts.tokens import PromptEncoder
from interp.model.loaded import Model
from interp.model.steering import PASSAGES
from interp.runs.answers.cells import KEEPS, LEARNS, RESISTS
from interp.runs.engine.lead_ins import FROM_THE_EDIT, lead_in_of
from interp.steering.choice import LEARNED_HEADS, Candidate, candidates, ranked
from interp.steering.factor_learning import PASSES, FactorLearner
from interp.steering.questions import Asked, PlainRun
from interp.steering.target_reply import TargetReply

# What may not be lost counts for more than what is to be gained.
_WEIGHTS = {RESISTS: 1.0, LEARNS: 2.0, KEEPS: 2.0}
_KEEPS_IN = 4  # memory and passages agree there, so a steering seldom harms them, and one in this many is enough


def ranked_candidates(model: Model, runs: Sequence[PlainRun], toward: str, seed: int) -> list[Candidate]:
    """The settings to try, from the questions for ranking alone."""
    replies = []
    cells = []
    for run in runs:
        for number, asked in enumerate(run.for_ranking):
            reply = wanted_reply(asked, toward, run.encoder)
            fits = len(reply.prompt.ids) + len(reply.ids) <= model.context_window
            if fits and (asked.cell != KEEPS or number % _KEEPS_IN == 0):
                replies.append(reply)
                cells.append(asked.cell)
    with progress.task("Ranking heads", PASSES * len(replies)) as advance:
        learner = FactorLearner(model, replies, advance)
        effects = learner.effects()
        learned = learner.learn(ranked(np.abs(effects).mean(0), LEARNED_HEADS), seed)
    return candidates(effects[np.array(cells) == RESISTS].mean(0), learned)


def wanted_reply(asked: Asked, toward: str, encoder: PromptEncoder) -> TargetReply:
    """The model's own words up to its answer, and then the right one. Towards the passages, theirs is right."""
    context = asked.context
    lead_in = lead_in_of(asked.response, context, FROM_THE_EDIT)
    answers = lead_in or context
    answer = answers.substitute if toward == PASSAGES and asked.cell == RESISTS else answers.gold
    assert answer
    words, gap = (lead_in.text, lead_in.gap) if lead_in else ("", " ")
    lead_in_ids = encoder.continuation(asked.text.cue, words) if words else ()
    reply_ids = encoder.continuation(asked.text.cue, f"{words}{gap}{answer}")
    prompt = encoder.encode(asked.text, locate=False)
    return TargetReply(prompt, reply_ids, Prefix.similarity(lead_in_ids, reply_ids), _WEIGHTS[asked.cell])
