"""The target `decision`: the words of the model's own response up to its answer, and both answers as it would write."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from interp.core.matching import Matcher
from interp.data.conditions.context import Context
from interp.data.conditions.names import COUNTER_ALL
from interp.data.methods.bound import BoundStage
from interp.runs.engine.plan import Plan
from interp.runs.engine.responses import Responses

FROM_THE_BASELINE = "baseline"
FROM_THE_EDIT = "edited"
FROM_THE_CUE = "cue"  # no response names either answer


@dataclass(frozen=True)
class LeadIn:
    text: str  # it ends in no space
    gap: str  # what stands between it and the answer
    gold: str
    substitute: str | None
    source: str


def lead_in_of(response: str, context: Context, source: str) -> LeadIn | None:
    """Up to the first mention of an alias or, in the edited condition's response, also of the substitute."""
    assert context.gold
    sides = [(context.answers, True)]
    if source == FROM_THE_EDIT and context.substitute:
        sides.append((tuple(context.false_aliases), False))
    firsts = [(span, aliases, is_gold) for aliases, is_gold in sides for span in Matcher(aliases).spans(response)[:1]]
    if not firsts:
        return None
    (start, end), aliases, is_gold = min(firsts, key=lambda first: (first[0][0], -first[0][1]))
    text = response[:start].rstrip()
    gap = response[len(text) : start] if text else " "
    mention = response[start:end]
    if is_gold:
        substitute = _counterpart(mention, context.answers, context.substitute_aliases) or context.substitute
        substitute = substitute and _in_the_same_case(substitute, mention, (context.gold, *aliases))
        return LeadIn(text, gap, mention, substitute, source)
    gold = _counterpart(mention, context.substitute_aliases, context.answers) or context.gold
    return LeadIn(text, gap, _in_the_same_case(gold, mention, aliases), mention, source)


def _counterpart(mention: str, aliases: Sequence[str], counterparts: Sequence[str]) -> str | None:
    """The other answer in the same form: a year for a year, and a whole date for a whole date."""
    if len(set(aliases)) == 1 or len(set(counterparts)) == 1:  # so there is no form to choose
        return None
    pairs = [pair for pair in zip(aliases, counterparts, strict=False) if Matcher(pair[:1]).occurs_in(mention)]
    closest = min(pairs, key=lambda pair: abs(len(pair[0]) - len(mention)), default=None)
    return closest[1] if closest else None


def _in_the_same_case(other: str, mention: str, spellings: Sequence[str]) -> str:
    """Do to the other answer's case what the response did to that of the one that it mentions."""
    usual = next((spelling for spelling in spellings if spelling.casefold() == mention.casefold()), spellings[0])
    if mention.islower() and usual != usual.lower():
        return other.lower()
    if mention.isupper() and usual != usual.upper() and mention.casefold() == usual.casefold():
        return other.upper()
    if mention[:1].isupper() and usual[:1].islower():
        return other[:1].upper() + other[1:]
    return other


class LeadIns:
    """Those of one method. An example's lead-in does not depend on which conditions a run asks for."""

    def __init__(self, plan: Plan, responses: Responses, stage: BoundStage) -> None:
        self._plan = plan
        self._responses = responses
        self._stage = stage
        # A response that only some examples need is stored apart, or an accuracy would be taken over just those.
        self._apart = replace(stage, name=f"{stage.name}-lead-in")

    def prepare(self, contexts: Iterable[Context]) -> None:
        """Generate the responses that the lead-ins are taken from."""
        answerable = [context for context in contexts if context.gold]
        self._responses.complete(self._stage, [self._baseline(context) for context in answerable])
        unnamed = (context for context in answerable if not self._found_in(self._baseline(context), FROM_THE_BASELINE))
        self._complete_apart([edited for context in unnamed for edited in self._edited(context)])

    def of(self, context: Context) -> LeadIn:
        assert context.gold
        found = self._found_in(self._baseline(context), FROM_THE_BASELINE)
        if not found:
            found = next((self._found_in(edited, FROM_THE_EDIT) for edited in self._edited(context)), None)
        return found or LeadIn("", " ", context.gold, context.substitute, FROM_THE_CUE)

    def _baseline(self, context: Context) -> Context:
        """The first of its baselines, which all conditions that are paired with it have in common."""
        return [context, *self._plan.baselines(context)][-1]

    def _edited(self, context: Context) -> Iterator[Context]:
        if edited := self._plan.context_under(context.example_id, COUNTER_ALL):
            yield edited

    def _complete_apart(self, contexts: Sequence[Context]) -> None:
        self._responses.complete(self._apart, [context for context in contexts if self._response(context) is None])

    def _response(self, context: Context) -> str | None:
        """One that was stored apart stays the source, also when a later run answers that condition in full."""
        apart = self._responses.text(self._apart, context)
        return self._responses.text(self._stage, context) if apart is None else apart

    def _found_in(self, context: Context, source: str) -> LeadIn | None:
        return lead_in_of(self._response(context) or "", context, source)
