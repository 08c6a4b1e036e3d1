"""Sources and statements: the parts of passages that can be cited, and the parts of a response that cite them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from interp.citations.evidence.pieces import pieces_of
from interp.core.text import Span
from interp.data.prompts.templates import PromptText
from interp.data.prompts.tokens import PromptEncoder
from interp.data.records import Passage


@dataclass(frozen=True)
class Source:
    passage: int
    start: int  # in characters of the passage's text
    end: int


@dataclass(frozen=True)
class Sources:
    """All of one context's, in the order of the prompt."""

    passages: tuple[Passage, ...]
    parts: tuple[Source, ...]
    are_whole_passages: bool

    @classmethod
    def of(cls, passages: Sequence[Passage], unit: str) -> "Sources":
        """`unit` is "sentence" or "passage"."""
        parts = []
        for index, passage in enumerate(passages):
            if unit == "passage":
                spans = [(len(passage.text.rstrip()) - len(passage.text.strip()), len(passage.text.rstrip()))]
            else:  # a condition may leave a title alone
                spans = [(piece.start, piece.end) for piece in pieces_of(passage.text)] or [(0, 0)]
            parts += [Source(index, start, end) for start, end in spans]
        return cls(tuple(passages), tuple(parts), unit == "passage")

    def __len__(self) -> int:
        return len(self.parts)

    def text_of(self, source: Source) -> str:
        return self.passages[source.passage].text[source.start : source.end]

    def kept(self, mask: Sequence[bool]) -> list[Passage]:
        """The passages without the sources that are False. One that loses them all goes, with its title."""
        passages = []
        for index, pairs in groupby(zip(self.parts, mask, strict=True), key=lambda pair: pair[0].passage):
            marked = list(pairs)
            dropped = [source for source, is_kept in marked if not is_kept]
            if len(dropped) < len(marked):
                passage = self.passages[index]
                passages.append(replace(passage, text=_without(passage.text, dropped)))
        return passages

    def marked_in(self, prompt: PromptText) -> PromptText:
        """With where each source stands in the prompt. A whole passage has its title, and a sentence has not."""
        if self.are_whole_passages:
            return replace(prompt, source_spans=prompt.passage_spans)
        shifts = [
            end - len(passage.text.rstrip())
            for passage, (_, end) in zip(self.passages, prompt.passage_spans, strict=True)
        ]
        spans = ((shifts[part.passage] + part.start, shifts[part.passage] + part.end) for part in self.parts)
        return replace(prompt, source_spans=tuple(spans))


def _without(text: str, dropped: Sequence[Source]) -> str:
    """Each takes along the comma and the spaces after it. A table keeps its header, and a record its brackets."""
    starts = [source.start for source in dropped]
    ends = [source.end for source in dropped]
    first, *others = (text[end:start] for end, start in zip([0, *ends], [*starts, len(text)], strict=True))
    return "".join([first, *(part.removeprefix(",").lstrip() for part in others)]).strip()


@dataclass(frozen=True)
class Statements:
    """A response, cut into its sentences, table rows and fields."""

    text: str
    ids: tuple[int, ...]
    spans: list[Span]  # in characters
    tokens: list[int]  # how many each has

    @classmethod
    def of(cls, text: str, encoder: PromptEncoder, cue: str) -> "Statements":
        ids = encoder.continuation(cue, text)
        spans: list[Span] = []
        counts: list[int] = []
        whole = [(piece.start, piece.end) for piece in pieces_of(text)]
        # What stands between two statements, such as a table's header, is read with the later one.
        edges = [0, *(end for _, end in whole)]
        token_counts = encoder.count_by_piece(ids, [text[start:end].strip() for start, end in pairwise(edges)])
        for (start, end), count in zip(whole, token_counts, strict=True):
            if count:
                spans.append((start, end))
                counts.append(count)
            elif spans:  # all its characters lie in the last token of the one before
                spans[-1] = spans[-1][0], end
        return cls(text, ids, spans, counts)
