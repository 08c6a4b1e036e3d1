"""`Capture`: what a model held while it read one prompt and one target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from interp.accounts.account import Account
from interp.core.errors import InterpError, unknown_name
from interp.core.text import Span, printable
from interp.data.conditions.context import Context
from interp.data.prompts.places import token_texts
from interp.model.lens import DIVERGENCES, Lens
from interp.model.sites import Site
from interp.probes.alignment import Alignment
from interp.probes.attention_picture import AttentionPicture

# The fields of a capture whose first axis is `layer`.
BY_LAYER = ("pre_ffn", "post_ffn", "mean_passage_attention", "mean_section_attention", "attention_entropy")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Capture:
    """The activations of one pass over a prompt and its target. `interp.capture` returns one, and a measure takes one.

    The axis `pos` runs over the positions that predict the target's tokens, or over all with `positions="all"`.
    The axis `key` runs over `token_ids`. Tensors are on the model's device, and in float32 at the least.

    Attributes:
        context: The question, its answers and the passages that the model was shown.
        method: The name of the method whose last prompt was read.
        target: Which text followed the prompt: gold, substitute, decision, after-rationale or response.
        prompt_ids: The prompt's token ids.
        target_ids: The target's token ids.
        passage_spans: The `[start, end)` of each passage in `prompt_ids`.
        section_spans: The same for the text of each earlier stage, by its name.
        spans: By name, a list of `[start, end)` in `prompt_ids`: "instruction", "passages", "mentions", "question",
            each section, "cue", "last", "answer" and "all". The list of a span that the prompt lacks is empty.
        layers: The model's layer at each place of the axis `layer`, counting from 0.
        positions: The index into `token_ids` at each place of the axis `pos`.
        pre_ffn: The residual stream after attention and before the FFN, as `[layer, pos, d_model]`.
        post_ffn: The residual stream after the FFN, which is the block's output, as `[layer, pos, d_model]`.
        logprobs: The log-probability of each target token, in nats.
        mean_passage_attention: The attention on each passage, as `[layer, passage]`.
            This and the next two are means over the heads and over the positions that predict the target.
        mean_section_attention: The attention on each section, as `[layer, section]`.
        attention_entropy: The entropy of attention in nats, as `[layer]`.
        lens: The logit lens. Call it on residuals of any shape for log-probabilities over the vocabulary.
        tokenizer: The model's tokenizer.
    """

    context: Context
    method: str
    target: str
    prompt_ids: list[int]
    target_ids: list[int]
    passage_spans: list[Span]
    section_spans: dict[str, Span]
    spans: dict[str, list[Span]]
    layers: list[int]
    positions: list[int]
    pre_ffn: Float[Tensor, "layer pos d_model"]
    post_ffn: Float[Tensor, "layer pos d_model"]
    logprobs: Float[Tensor, " token"]
    mean_passage_attention: Float[Tensor, "layer passage"]
    mean_section_attention: Float[Tensor, "layer section"]
    attention_entropy: Float[Tensor, " layer"]
    lens: Lens
    tokenizer: Any
    _heads: int
    # A run builds the matrices only if a measure asks for them. They are much larger than all the rest.
    _read_attention: Callable[[], Tensor] | None = field(default=None)
    _read_account: Callable[[], Account] | None = field(default=None)
    _sites: Mapping[Site, Tensor] = field(default_factory=dict)
    _read_site: Callable[[Site], Tensor] | None = field(default=None)

    def __getitem__(self, site: Site) -> Float[Tensor, "position width"]:
        """Get a site's values. A measure may ask for any site, and others for those of `capture(sites=...)`.

        Args:
            site: The part, the layer and the positions.

        Returns:
            A row for each of its positions, as `[position, width]`.
        """
        if not isinstance(site, Site):
            raise InterpError(f"A capture is indexed by an interp.Site, and not by {site!r:.60}.")
        if site in self._sites:
            return self._sites[site]
        if self._read_site is None:
            raise InterpError(f"This capture was made without {site!r}. Make it again with that among its sites=.")
        return self._read_site(site)

    @cached_property
    def attention(self) -> Float[Tensor, "layer head pos key"]:
        """The attention probabilities, as `[layer, head, pos, key]`. Each row sums to 1, but for a sink's share.

        In a hybrid's layers without attention they are NaN, as is all that is made of them.
        """
        if self._read_attention is None:
            raise InterpError("This capture was made with attention=False. Make it again without that.")
        return self._read_attention()

    @cached_property
    def account(self) -> Account:
        """The logit difference between the gold answer and the substitute, split into its terms. It has all layers."""
        if self._read_account is None:
            raise InterpError("This capture was made without its account. Make it again with account=True.")
        return self._read_account()

    @property
    def passage_attention(self) -> Float[Tensor, "layer head pos passage"]:
        """The attention on each passage's tokens together, from 0 to 1, as `[layer, head, pos, passage]`."""
        sums = [self.attention[..., start:end].sum(-1) for start, end in self.passage_spans]
        return torch.stack(sums, -1) if sums else self.attention[..., :0]

    @property
    def token_ids(self) -> list[int]:
        """The prompt's ids, then the target's."""
        return [*self.prompt_ids, *self.target_ids]

    @property
    def tokens(self) -> list[str]:
        """The text of each of `token_ids`."""
        return token_texts(self.tokenizer, self.token_ids)

    @property
    def target_tokens(self) -> list[str]:
        """The text of each of `target_ids`."""
        return token_texts(self.tokenizer, self.target_ids)

    def pks(self, divergence: str = "jsd") -> Float[Tensor, "layer pos"]:
        """Compute the Parametric Knowledge Score: how far each FFN moves the logit lens.

        With P = lens(pre_ffn), Q = lens(post_ffn) and M = (P + Q) / 2, it is KL(P || M) / 2 + KL(Q || M) / 2.
        That runs from 0 to ln 2 nats.

        Args:
            divergence: "jsd" for that formula, or "redeep" for the score of ReDeEP's released code, from 0 up.

        Returns:
            The scores, as `[layer, pos]`.
        """
        if divergence not in DIVERGENCES:
            raise unknown_name("divergence", divergence, DIVERGENCES)
        return self.lens.pks(self.pre_ffn, self.post_ffn, divergence, self.layers).clone()

    def plot_attention(self, layer: int, head: int, position: int | None = None) -> AttentionPicture:
        """Draw one head's attention over the tokens, for a notebook. Each token is shaded by its share.

        Args:
            layer: The model's layer, counting from 0.
            head: The head, counting from 0.
            position: The index into `token_ids` of the token that attends. By default it is the prompt's last.

        Returns:
            The picture. A notebook shows it, and `print` gives the tokens that get most.
        """
        position = len(self.prompt_ids) - 1 if position is None else position
        kept = {"layer": (layer, self.layers), "head": (head, list(range(self._heads)))}
        for axis, (given, choices) in {**kept, "position": (position, self.positions)}.items():
            if given not in choices:
                raise InterpError(f"This capture has no {axis} {given!r}. It has {_listed(choices)}.")
        shares = self.attention[self.layers.index(layer), head, self.positions.index(position), : position + 1]
        return AttentionPicture(layer, head, self.tokens[: position + 1], shares.tolist())

    def at_target(self) -> "Capture":
        """Cut the axis `pos` down to the positions that predict the target.

        Returns:
            A capture whose row `i` predicts target token `i`. It shares its memory with this one.
        """
        first = self.positions.index(len(self.prompt_ids) - 1)
        rows = slice(first, first + len(self.target_ids))
        return replace(
            self,
            positions=self.positions[rows],
            pre_ffn=self.pre_ffn[:, rows],
            post_ffn=self.post_ffn[:, rows],
            _read_attention=self._read_attention and (lambda: self.attention[:, :, rows]),
        )

    def align(self, other: "Capture") -> Alignment:
        """Line this capture up with one of the same target in another condition, or under an intervention.

        An edit changes the prompt's length, so equal positions do not mean equal tokens.
        Rows are therefore matched by the target token that they predict, and keys by their passage.

        Args:
            other: The capture to compare with this one, such as the edited one where this is the clean one.

        Returns:
            The two side by side. Every change in it is `other` minus this one.
        """
        if not isinstance(other, Capture):
            raise InterpError(f"A capture lines up with another capture, not with a {type(other).__name__}.")
        return Alignment(self.at_target(), other.at_target())

    def __repr__(self) -> str:
        layers, positions, width = self.pre_ffn.shape
        keys = len(self.token_ids)
        residuals = f"[layer={layers}, pos={positions}, d_model={width}]"
        attention = f"[layer={layers}, head={self._heads}, pos={positions}, key={keys}]"
        target = self.tokenizer.decode(self.target_ids[:12])
        lines = [
            f"Capture of {self.context.example_id} ({self.method}, {self.context.condition}, target {self.target})",
            f"  prompt_ids     {len(self.prompt_ids):,} tokens",
            f"  target_ids     {len(self.target_ids):,} tokens: {target!r}{'...' if self.target_ids[12:] else ''}",
            f"  passage_spans  {len(self.passage_spans):,} passages",
            f"  pre_ffn        {residuals}",
            f"  post_ffn       {residuals}",
            f"  attention      {attention if self._read_attention else 'not kept'}",
            f"  lens(states)   [..., vocabulary={self.lens.vocabulary}]",
            f"  layers         {_listed(self.layers)}",
            f"  positions      {_listed(self.positions)}",
            *(f"  [{site!r}]  {list(values.shape)}" for site, values in self._sites.items()),
        ]
        return printable("\n".join(lines))


def _listed(numbers: list[int]) -> str:
    if len(numbers) > 2 and numbers == list(range(numbers[0], numbers[-1] + 1)):
        return f"{numbers[0]} to {numbers[-1]}"
    return ", ".join(map(str, numbers))
