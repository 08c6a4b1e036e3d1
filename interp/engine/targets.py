"""From a context and a target's name to the token ids that a probe reads."""

from collections.abc import Iterator, Set
from dataclasses import replace

from interp.conditions.context import Context, Ineligible, Skip
from interp.conditions.support import can_be_looked_for
from interp.engine.responses import Responses
from interp.engine.workspace import Workspace
from interp.matching import Matcher
from interp.measures.analysis import TOO_LONG
from interp.methods.bound import BoundStage
from interp.model.requests import Request
from interp.prompts.templates import PromptText
from interp.prompts.tokens import PromptEncoder
from interp.settings import OPTIONS
from interp.text import Span


class TargetPrompts:
    """The `Prompts` that an analysis is given: those of one method's last stage."""

    def __init__(self, workspace: Workspace, responses: Responses, stage: BoundStage) -> None:
        self.method = stage.method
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
        targets = self._plan.settings.target
        answering = contexts.copy() if "after-rationale" in targets else []
        if "response" in targets:
            answering += [self._responding(context) for context in contexts if not context.response]
        self._responses.complete(self._stage, answering)
        return contexts

    def baselines(self, context: Context) -> list[Context]:
        baseline = self._plan.by_key.get((context.example_id, context.baseline))
        return [baseline, *self.baselines(baseline)] if baseline else []

    def text(self, context: Context) -> PromptText | None:
        return self._responses.prompt(self._stage, context)

    def requests(self, context: Context, *, with_mentions: bool = False) -> Iterator[Request | Skip]:
        """For every target of the run, in an order that does not depend on how the user listed them."""
        prompt = self.text(context)
        if prompt and with_mentions:
            prompt = replace(prompt, mention_spans=self._mentions(prompt, context))
        # The gold answer and the substitute follow the same words, and share a pass.
        by_reply: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
        for target in sorted(self._plan.settings.target, key=OPTIONS["target"].choices.index):
            try:
                if prompt is None:
                    raise Ineligible(TOO_LONG)
                reply, texts = self._reply_and_texts(context, target, prompt.reply)
            except Ineligible as reason:
                yield Skip(context.example_id, context.condition, str(reason), self.method, target)
            else:
                by_reply.setdefault((reply, tuple(texts.items())), []).append(target)
        for (reply, items), targets in by_reply.items():
            assert prompt is not None
            yield from self._encoded(context, replace(prompt, reply=reply), dict(items), targets)

    def _responding(self, context: Context) -> Context:
        """The context whose response is read. It is the first baseline, so that every pair has the same tokens."""
        return [context, *self.baselines(context)][-1]

    def _reply_and_texts(self, context: Context, target: str, opening: str) -> tuple[str, dict[str, str]]:
        """The words of the reply before the target; and what to read after them, by target."""
        if target == "response":
            response = context.response or self._responses.text(self._stage, self._responding(context))
            if not response:
                raise Ineligible(TOO_LONG if response is None else "the response is empty")
            return opening, {target: response}
        if target == "substitute" and not context.substitute:
            raise Ineligible("it has no substitute")
        if target != "substitute" and not context.gold:
            raise Ineligible("it has no answer")
        reply = self._plan.templates["answer-cue"]
        gold = "gold"
        if target == "after-rationale":
            rationale = self._responses.text(self._stage, context)
            if rationale is None:
                raise Ineligible(TOO_LONG)
            reply = f"{opening} {rationale}".strip() + f"\n{reply}"
            gold = target
        # Both answers are always read, and in this order, since the margin needs both.
        answers = {gold: context.gold, "substitute": context.substitute}
        return reply, {name: answer for name, answer in answers.items() if answer}

    def _encoded(
        self, context: Context, text: PromptText, answers: dict[str, str], targets: list[str]
    ) -> Iterator[Request | Skip]:
        prompt = self.encoder.encode(text)
        ids = {name: self.encoder.continuation(text.cue, answer) for name, answer in answers.items()}
        window = self.context_window
        fitting = {name: target for name, target in ids.items() if len(prompt.ids) + len(target) <= window}
        for target in targets:
            if target not in fitting:
                detail = f"{len(prompt.ids) + len(ids[target]):,} tokens, where {window:,} fit"
                yield Skip(context.example_id, context.condition, TOO_LONG, self.method, target, detail)
        if wanted := tuple(target for target in targets if target in fitting):
            yield Request(prompt, fitting, wanted)

    def _mentions(self, prompt: PromptText, context: Context) -> tuple[Span, ...]:
        """Where the passages spell an answer, or the substitute that an edit has put in its place."""
        spellings = list(context.answers)
        if context.substitute and self._plan.definitions.entries["conditions"][context.condition]["counterfactual"]:
            spellings += context.false_answers or [context.substitute]
        if not can_be_looked_for(context.answers):
            return ()
        matcher = Matcher(spellings)
        return tuple(
            (start + first, start + last)
            for start, end in prompt.passage_spans
            for first, last in matcher.spans(prompt.message[start:end])
        )
