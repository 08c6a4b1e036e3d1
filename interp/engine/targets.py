"""From a context and a target's name to the token ids that a probe reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from interp.conditions.context import Context, Skip
from interp.conditions.names import COUNTER_ALL, COUNTER_MIX
from interp.engine.responses import Responses
from interp.engine.workspace import TOO_LONG, Workspace
from interp.methods.stages import Stage
from interp.model.requests import Request
from interp.prompts.templates import PromptText
from interp.settings import OPTIONS
from interp.text import Matcher, Span


class _NoTarget(Exception):
    """Raised with the reason why a target cannot be read."""


@dataclass(frozen=True)
class Requests:
    workspace: Workspace
    responses: Responses
    stage: Stage
    with_mentions: bool = False

    def prepare(self, missing: set[tuple[str, str, str, str]]) -> list[Context]:
        """The contexts that lack a row and their baselines, with every response that their prompts are made of."""
        plan = self.workspace.plan
        targets = self.workspace.settings.target
        keys = {(id_, condition) for id_, condition, method, _ in missing if method == self.stage.method}
        keys |= {(id_, plan.by_key[id_, condition].baseline or condition) for id_, condition in keys}
        contexts = [context for context in plan.contexts if (context.example_id, context.condition) in keys]
        self.responses.prepare(self.stage, contexts)
        answering = contexts.copy() if "after-rationale" in targets else []
        if "response" in targets:
            answering += [self.reference(context) for context in contexts if not context.response]
        self.responses.complete(self.stage, answering)
        return contexts

    def reference(self, context: Context) -> Context:
        """The context whose response both sides of a pair are read on."""
        return self.workspace.plan.by_key.get((context.example_id, context.baseline), context)

    def of(self, context: Context) -> Iterator[Request | Skip]:
        """For every target of the run, in an order that does not depend on how the user listed them."""
        prompt = self.responses.prompt(self.stage, context)
        if prompt and self.with_mentions:
            prompt = replace(prompt, mention_spans=_mentions(prompt, context))
        # The gold answer and the substitute follow the same words, and share a pass.
        by_reply: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
        for target in sorted(self.workspace.settings.target, key=OPTIONS["target"].choices.index):
            try:
                if prompt is None:
                    raise _NoTarget(TOO_LONG)
                reply, texts = self._reply_and_texts(context, target, prompt.reply)
            except _NoTarget as reason:
                yield Skip(context.example_id, context.condition, str(reason), self.stage.method, target)
            else:
                by_reply.setdefault((reply, tuple(texts.items())), []).append(target)
        for (reply, items), targets in by_reply.items():
            assert prompt is not None
            yield from self._encoded(context, replace(prompt, reply=reply), dict(items), targets)

    def _reply_and_texts(self, context: Context, target: str, opening: str) -> tuple[str, dict[str, str]]:
        """The words of the reply before the target; and what to read after them, by target."""
        if target == "response":
            response = context.response or self.responses.text(self.stage, self.reference(context))
            if not response:
                raise _NoTarget(TOO_LONG if response is None else "the response is empty")
            return opening, {target: response}
        if not (context.substitute if target == "substitute" else context.gold):
            raise _NoTarget("it has no substitute" if target == "substitute" else "it has no answer")
        cue = self.workspace.templates["answer-cue"]
        gold = "gold"
        if target == "after-rationale":
            rationale = self.responses.text(self.stage, context)
            if rationale is None:
                raise _NoTarget(TOO_LONG)
            cue = f"{opening} {rationale}".strip() + f"\n{cue}"
            gold = target
        # Both answers are always read, and in this order, since the margin needs both.
        answers = {gold: context.gold, "substitute": context.substitute}
        return cue, {name: answer for name, answer in answers.items() if answer}

    def _encoded(
        self, context: Context, text: PromptText, answers: dict[str, str], targets: list[str]
    ) -> Iterator[Request | Skip]:
        encoder = self.workspace.encoder
        window = self.workspace.metadata.context_window
        prompt = encoder.encode(text)
        ids = {name: encoder.continuation(text.reply.rpartition("\n")[2], answer) for name, answer in answers.items()}
        fitting = {name: target for name, target in ids.items() if len(prompt.ids) + len(target) <= window}
        for target in targets:
            if target not in fitting:
                detail = f"{len(prompt.ids) + len(ids[target]):,} tokens, where {window:,} fit"
                yield Skip(context.example_id, context.condition, TOO_LONG, self.stage.method, target, detail)
        if wanted := tuple(target for target in targets if target in fitting):
            yield Request(prompt, fitting, wanted)


def _mentions(prompt: PromptText, context: Context) -> tuple[Span, ...]:
    """Where the passages spell an answer, or the substitute that an edit has put in its place."""
    put_in = [context.substitute] if context.substitute and context.condition in (COUNTER_MIX, COUNTER_ALL) else []
    matcher = Matcher([*context.answers, *put_in])
    return tuple(
        (start + first, start + last)
        for start, end in prompt.passage_spans
        for first, last in matcher.spans(prompt.message[start:end])
    )
