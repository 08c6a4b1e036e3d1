"""From a context and a target's name to the token ids that a probe reads."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from interp.data.conditions.context import Context, Ineligible, Skip
from interp.data.methods.bound import BoundStage
from interp.data.methods.raw import RAW, raw_gap
from interp.data.prompts.places import wrong_row_count
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import Prompt, PromptEncoder
from interp.model.requests import Request
from interp.runs.engine.analysis import TOO_LONG
from interp.runs.engine.lead_ins import FROM_THE_CUE, LeadIn, LeadIns
from interp.runs.engine.responses import Responses
from interp.runs.engine.workspace import Workspace
from interp.runs.settings import TargetOptions


@dataclass(frozen=True)
class _Reply:
    """The words of the reply before a target, and what to read after them."""

    words: str
    texts: tuple[tuple[str, str], ...]  # each with its target's name
    gap: str
    lead_in: LeadIn | None = None
    is_written: bool = False  # whether the model wrote those of the words that follow the reply's opening


class TargetPrompts:
    """The `Prompts` that an analysis is given: those of one method's last stage."""

    def __init__(
        self,
        workspace: Workspace,
        responses: Responses,
        stage: BoundStage,
        targets: Sequence[str] = (),
        *,
        is_paired: bool = True,
    ) -> None:
        """By default the targets are the run's."""
        self._is_paired = is_paired
        self.method = stage.method
        self._targets = sorted(
            targets or workspace.settings.target, key=TargetOptions.options()["target"].choices.index
        )
        self._lead_ins = LeadIns(workspace.plan, responses, stage)
        self._workspace = workspace
        self._plan = workspace.plan
        self._responses = responses
        self._stage = stage

    @property
    def encoder(self) -> PromptEncoder:
        return self._workspace.encoder

    @property
    def context_window(self) -> int:
        return self._workspace.metadata.context_window

    def prepare(self, owed: Set[tuple[str, str]]) -> list[Context]:
        """Generate every response that some prompts and their targets are made of.

        Args:
            owed: The example and the condition of each prompt.

        Returns:
            Their contexts and those of their baselines, in the plan's order.
        """
        baselines = (baseline for key in owed for baseline in self.baselines(self._plan.by_key[key]))
        keys = {*owed, *((baseline.example_id, baseline.condition) for baseline in baselines)}
        contexts = [context for context in self._plan.contexts if (context.example_id, context.condition) in keys]
        self._responses.prepare(self._stage, contexts)
        answering = contexts.copy() if "after-rationale" in self._targets else []
        if "response" in self._targets:
            answering += [self._responding(context) for context in contexts if not context.response]
        self._responses.complete(self._stage, answering)
        if "decision" in self._targets and not self._plan.dataset.is_raw:
            self._lead_ins.prepare(contexts)
        return contexts

    def baselines(self, context: Context) -> list[Context]:
        return self._plan.baselines(context)

    def text(self, context: Context) -> PromptText | None:
        return self._responses.prompt(self._stage, context)

    def requests(self, context: Context, *, with_mentions: bool = False) -> Iterator[Request | Skip]:
        """For every target of the run, in an order that does not depend on how the user listed them."""
        prompt = self.text(context)
        if prompt and with_mentions:
            prompt = prompt.mentioning(self._plan.mentioned(context))
        # The gold answer and the substitute follow the same words, and share a pass.
        by_reply: dict[_Reply, list[str]] = {}
        for target in self._targets:
            try:
                if prompt is None:
                    raise Ineligible(TOO_LONG)
                reply = self._reply(context, target, prompt.reply)
            except Ineligible as reason:
                yield Skip(context.example_id, context.condition, str(reason), self.method, target)
            else:
                by_reply.setdefault(reply, []).append(target)
        for reply, targets in by_reply.items():
            assert prompt is not None
            yield from self._encoded(context, prompt, reply, targets, with_mentions)

    def response(self, context: Context) -> str:
        response = context.response or self._responses.text(self._stage, self._responding(context))
        if not response:
            raise Ineligible(TOO_LONG if response is None else "the response is empty")
        return response

    def _responding(self, context: Context) -> Context:
        """The context whose response is read. In pairs it is the first baseline, so that both have the same tokens."""
        return [context, *self.baselines(context)][-1] if self._is_paired else context

    def _reply(self, context: Context, target: str, opening: str) -> _Reply:
        is_raw = self._plan.dataset.is_raw
        gap = raw_gap(context.passages) if self._stage is RAW else " "
        if target == "response":
            return _Reply(opening, ((target, self.response(context)),), gap)
        if target == "substitute" and not context.substitute:
            raise Ineligible("it has no substitute")
        if target != "substitute" and not context.gold:
            raise Ineligible("it has no answer")
        cue = opening if is_raw else self._plan.templates["answer-cue"]
        if target == "decision" and not is_raw:  # a raw prompt ends where its model decides
            lead_in = self._lead_ins.of(context)
            is_written = lead_in.source != FROM_THE_CUE
            words = f"{opening} {lead_in.text}".strip() if is_written else cue
            return _Reply(words, _both(target, lead_in.gold, lead_in.substitute), lead_in.gap, lead_in, is_written)
        if target == "after-rationale":
            rationale = self._responses.text(self._stage, context)
            if rationale is None:
                raise Ineligible(TOO_LONG)
            cue = f"{opening} {rationale}".strip() + f"\n{cue}"
        texts = _both("gold" if target == "substitute" else target, context.gold, context.substitute)
        return _Reply(cue, texts, gap, is_written=target == "after-rationale")

    def _encoded(
        self, context: Context, opened: PromptText, reply: _Reply, targets: list[str], locate_all: bool
    ) -> Iterator[Request | Skip]:
        """`opened` is the prompt as the model is given it to write its reply."""
        text = replace(opened, reply=reply.words)
        names, answers = zip(*reply.texts, strict=True)
        if names == ("response",):
            prompt = self.encoder.encode(text, locate_all=locate_all)
            answer_ids = [self.encoder.continuation(text.cue, answers[0], reply.gap)]
        else:
            prompt, answer_ids = self.encoder.encode_with_answers(text, answers, reply.gap, locate_all=locate_all)
        if reply.is_written and (prompt.head_factors or prompt.placed):
            prompt = self._as_it_was_written(prompt, opened)
        self._require_no_spare_rows(prompt, max(map(len, answer_ids)))
        ids = dict(zip(names, answer_ids, strict=True))
        window = self.context_window
        fitting = {name: target for name, target in ids.items() if len(prompt.ids) + len(target) <= window}
        for target in targets:
            if target not in fitting:
                detail = f"{len(prompt.ids) + len(ids[target]):,} tokens, where {window:,} fit"
                yield Skip(context.example_id, context.condition, TOO_LONG, self.method, target, detail)
        if wanted := tuple(target for target in targets if target in fitting):
            request = Request(prompt, fitting, wanted)
            if reply.lead_in:
                request = replace(request, lead_in=reply.lead_in.text, lead_in_source=reply.lead_in.source)
            yield request

    def _as_it_was_written(self, prompt: Prompt, opened: PromptText) -> Prompt:
        """The model's own words are steered, and changed as a part of the answer, as they were when it wrote them."""
        first = min(len(prompt.ids), len(self.encoder.encode(opened).ids)) - 1
        placed = [one if one.onward_from is None else replace(one, onward_from=first) for one in prompt.placed]
        return replace(
            prompt,
            steered_from=min(prompt.steered_from, first),
            placed=tuple(placed),
            shared=min(prompt.shared, first),
        )

    def _require_no_spare_rows(self, prompt: Prompt, target_length: int) -> None:
        """A tensor with more rows than there are tokens was captured from another prompt, and would not line up."""
        for place, placed in zip(self.encoder.places, prompt.placed, strict=False):
            room = len(prompt.ids) + target_length - min(placed.positions, default=0)
            if len(placed.positions) > room:
                raise wrong_row_count(place, room)


def _both(gold_name: str, gold: str | None, substitute: str | None) -> tuple[tuple[str, str], ...]:
    """Both answers are always read, and in this order, since the margin needs both."""
    return tuple((name, text) for name, text in ((gold_name, gold), ("substitute", substitute)) if text)
