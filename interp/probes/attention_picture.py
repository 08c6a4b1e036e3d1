"""One head's attention from one token, drawn over the text."""

import html
from dataclasses import dataclass

from interp.core.text import printable

_TOKENS_IN_WORDS = 8


@dataclass(frozen=True, repr=False)
class AttentionPicture:
    """What `Capture.plot_attention` returns.

    Attributes:
        layer: The head's layer.
        head: The head.
        tokens: The text of each token, up to the one that attends.
        shares: The attention on each of them, from 0 to 1.
    """

    layer: int
    head: int
    tokens: list[str]
    shares: list[float]

    def __repr__(self) -> str:
        largest = sorted(range(len(self.tokens)), key=lambda position: -self.shares[position])[:_TOKENS_IN_WORDS]
        lines = [f"  {self.shares[position]:6.1%}  {position:>5}  {self.tokens[position]!r}" for position in largest]
        return printable("\n".join([self._title, *lines]))

    @property
    def _title(self) -> str:
        return f"Head {self.layer}.{self.head}, from {self.tokens[-1]!r} at position {len(self.tokens) - 1}"

    def _repr_html_(self) -> str:
        """Most heads rest on the first token, so that one does not set the scale."""
        darkest = max(self.shares[1:], default=1) or 1
        shaded = [
            f'<span title="{position}: {share:.2%}" '
            f'style="background: rgba(230, 159, 0, {min(1, share / darkest):.3f})">'
            f"{html.escape(token)}</span>"
            for position, (token, share) in enumerate(zip(self.tokens, self.shares, strict=True))
        ]
        caption = (
            f"{self._title}. The darkest shade is {darkest:.1%} or more. The first token gets {self.shares[0]:.1%}."
        )
        return (
            f'<figure class="tex2jax_ignore mathjax_ignore"><figcaption>{html.escape(caption)}</figcaption>'
            f'<div style="white-space: pre-wrap; font-family: monospace">{"".join(shaded)}</div></figure>'
        )
