"""Each head's scores at each of a target's tokens."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import cosine_similarity, embedding_bag, pad

from interp.core.text import Span
from interp.data.prompts.places import positions_in
from interp.data.prompts.tokens import Prompt
from interp.model.families import require_no_hybrid
from interp.model.forward.hooks import Hook
from interp.model.forward.items import Item
from interp.model.forward.runner import Runner
from interp.model.hardware import memory_guard
from interp.model.lens import Lens
from interp.model.loaded import Model, require_finite
from interp.model.network import evaluating
from interp.model.recording import ResidualRecorder
from interp.model.requests import HeadRequest, HeadScores
from interp.model.source_attention import SourceAttention


def _positions(spans: Sequence[Span]) -> Int[Tensor, " key"]:
    return torch.tensor(positions_in(spans), dtype=torch.long)


class _HeadRecorder:
    """Its `hooks`, on an item, keep each head's attention on the passages, the mentions and the sources."""

    def __init__(self, prompt: Prompt, sampled: Sequence[int], statement_tokens: Sequence[int]) -> None:
        self.residuals = ResidualRecorder()
        self.hooks = [*self.residuals.hooks, Hook("pattern", self._keep)]
        has_sources = statement_tokens and prompt.source_spans
        self.on_sources = SourceAttention(prompt.source_spans, statement_tokens) if has_sources else None
        self.passages = _positions(prompt.passage_spans)
        self._mentions = _positions(prompt.mention_spans)
        self._sampled = sampled
        self.masses: dict[int, list[Float[Tensor, "2 head row"]]] = {}  # on the passages, and on the mentions
        self.most_attended: dict[int, list[Int[Tensor, "head row top"]]] = {}  # places in `passages`, or one past them

    def _keep(self, layer: int, rows: Float[Tensor, "head row key"]) -> None:
        first = sum(part.shape[-1] for part in self.masses.setdefault(layer, []))
        on_passages = rows.index_select(-1, self.passages.to(rows.device))
        on_mentions = rows.index_select(-1, self._mentions.to(rows.device))
        self.masses[layer].append(torch.stack([on_passages.sum(-1), on_mentions.sum(-1)]).cpu())
        if self.on_sources:
            self.on_sources.add(layer, first, rows)
        if len(self.passages):
            wanted = [row - first for row in self._sampled if first <= row < first + rows.shape[1]]
            values, top = on_passages[:, wanted].topk(max(1, len(self.passages) // 10), sorted=False)
            # Beyond a window all tie at 0, and none of those is attended to.
            self.most_attended.setdefault(layer, []).append(top.masked_fill(values == 0, len(self.passages)).int())


class HeadScorer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._runner = Runner(model.backend)
        self._lens = Lens(model.network, model.family)
        self._norm = model.network.get_submodule(model.family.final_norm)

    def read(self, request: HeadRequest) -> list[HeadScores]:
        """For each target. Where the model allows, the prompt is computed once for all."""
        instead = "To cite, give --cite-by ablation or leave-one-out"
        require_no_hybrid(self._model.family, "A score of each head, such as ECS or citing by attention,", instead)
        with memory_guard(f"reading a prompt of {len(request.prompt.ids):,} tokens"), evaluating(self._model.network):
            return list(self._read(request))

    def _read(self, request: HeadRequest) -> Iterator[HeadScores]:
        model = self._model
        prompt = request.prompt
        final: list[Float[Tensor, "pos d_model"]] = []  # the last block's output, at each position that is fed
        keep_final = [Hook("resid_post", lambda _, states: final.append(states[0]), [model.layer_count - 1])]
        prefix = self._runner.prefill(prompt, hooks=keep_final, target_length=max(map(len, request.targets)))
        of_prefix = list(final)
        for target, statement_tokens in zip_longest(request.targets, request.statement_tokens, fillvalue=()):
            final[:] = of_prefix
            sampled = _spread(len(target), request.sampled)
            recorder = _HeadRecorder(prompt, sampled, statement_tokens)
            (output,) = self._runner.forward([Item(prompt, target, recorder.hooks, prefix)], keep_final)
            residuals = recorder.residuals.stacked(set(recorder.masses), model.network.device)
            on_passages, on_mentions = torch.stack(
                [torch.cat(parts, -1) for _, parts in sorted(recorder.masses.items())], 1
            )
            optional = (
                on_mentions if prompt.mention_spans else None,
                self._ecs(recorder, torch.cat(final), [len(prompt.ids) - 1 + row for row in sampled]),
                self._lens.pks(*residuals[:, :, sampled]) if request.with_pks and sampled else None,
                recorder.on_sources.means() if recorder.on_sources else None,
            )
            require_finite(model, output.logprobs, on_passages, *(value for value in optional if value is not None))
            arrays = (None if value is None else value.cpu().numpy() for value in optional)
            yield HeadScores(output.logprobs.cpu().numpy(), on_passages.numpy(), *arrays)

    def _ecs(
        self, recorder: _HeadRecorder, final: Float[Tensor, "pos d_model"], positions: list[int]
    ) -> Float[Tensor, "layer head pos"] | None:
        """The External Context Score, from -1 to 1, over the final hidden states (after the model's final norm).

        It is the cosine between a position's state and the mean state of the tenth of the passages' tokens that the
        head attends to most from there. It is 0 if the head sees none of them.
        """
        if not (positions and len(recorder.passages)):
            return None
        states = self._norm(final[None])[0].float()
        of_passages = pad(states[recorder.passages.to(states.device)], (0, 0, 0, 1))
        own = states[positions]
        by_layer = []
        for _, parts in sorted(recorder.most_attended.items()):
            top = torch.cat(parts, 1).to(states.device)
            means = embedding_bag(top.flatten(0, 1), of_passages, mode="mean").unflatten(0, top.shape[:2])
            by_layer.append(cosine_similarity(means, own, dim=-1))
        return torch.stack(by_layer)


def _spread(length: int, count: int | None) -> list[int]:
    """The middles of that many equal stretches."""
    count = length if count is None else min(count, length)
    return [(2 * index + 1) * length // (2 * count) for index in range(count)]
