"""From text to token ids, with the token span of each marked part."""

import bisect
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, zip_longest
from operator import itemgetter
from typing import Any

from rapidfuzz.distance import Prefix

from interp.core.errors import InterpError
from interp.core.text import Span
from interp.data.prompts.frames import Framer
from interp.data.prompts.places import ALL, ANSWER, LAST, Place, Placed, PromptView, placed_in, spans_between
from interp.data.prompts.templates import HeadFactors, PromptText


@dataclass(frozen=True)
class Prompt:
    """Token ids, and the `[start, end)` in them of each passage and section."""

    ids: tuple[int, ...]
    passage_spans: tuple[Span, ...] = ()
    section_spans: Mapping[str, Span] = field(default_factory=dict)
    shared: int = 0  # how many of the first ids other questions' prompts have too
    blocked: tuple[Span, ...] = ()  # the passages that nothing after them attends to
    mention_spans: tuple[Span, ...] = ()  # where the passages spell the answer, if that was asked for
    closed_book: "Prompt | None" = None  # the same prompt without its passages, where a decoder may read that
    question_spans: tuple[Span, ...] = ()  # if that was asked for
    substitute_spans: tuple[Span, ...] = ()  # those of the mentions that spell the substitute
    head_factors: HeadFactors = ()  # those that steer it
    steered_from: int = 0  # where they begin to act: at the last token that the model did not write itself
    source_spans: tuple[Span, ...] = ()  # the parts of the passages that can be cited, if those were asked for
    instruction_spans: tuple[Span, ...] = ()  # the message's own words around its parts, if those were asked for
    cue_start: int | None = None  # where the message ends, likewise
    placed: tuple[Placed, ...] = ()  # where each intervention acts that does not treat all positions alike

    def steered_by(self, head_factors: HeadFactors) -> "Prompt":
        """Steered from its last token on. Whatever is added to its ids later is steered too."""
        return replace(self, head_factors=head_factors, steered_from=len(self.ids) - 1) if head_factors else self

    def cut_to(self, length: int) -> "Prompt":
        """Without its last few tokens. Only a raw prompt's spans reach that far."""

        def within(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple((min(start, length), min(end, length)) for start, end in spans)

        return replace(
            self,
            ids=self.ids[:length],
            passage_spans=within(self.passage_spans),
            mention_spans=within(self.mention_spans),
            substitute_spans=within(self.substitute_spans),
            shared=min(self.shared, length),
            steered_from=min(self.steered_from, length - 1),
        )

    @property
    def spans(self) -> list[Span]:
        return [*self.passage_spans, *self.section_spans.values()]

    def named_spans(self) -> dict[str, list[Span]]:
        """Those that a site can name. The list of one that the prompt lacks is empty."""
        length = len(self.ids)
        spans = {
            "instruction": self.instruction_spans,
            "passages": self.passage_spans,
            "mentions": self.mention_spans,
            "question": self.question_spans,
            **{name: [span] for name, span in self.section_spans.items()},
            "cue": [] if self.cue_start is None else [(self.cue_start, length - 1)],
            LAST: [(length - 1, length)],
            ANSWER: [(length - 1, length)],
            ALL: [(0, length)],
        }
        return {name: [(start, end) for start, end in own if start < end] for name, own in spans.items()}

    def view(self, tokenizer: Any) -> PromptView:
        return PromptView(self.ids, self.named_spans(), tokenizer)

    def key_mask(self) -> list[int]:
        return [int(not any(start <= place < end for start, end in self.blocked)) for place in range(len(self.ids))]

    def in_common(self, other: "Prompt") -> int:
        """How many of the first tokens have the same keys and values in both."""
        differences = [place for place, (a, b) in enumerate(zip(self.ids, other.ids, strict=False)) if a != b][:1]
        blocked_in_one = [start for start, _ in set(self.blocked) ^ set(other.blocked)]
        steered = [prompt.steered_from for prompt in (self, other) if prompt.head_factors]
        both = zip_longest(self.placed, other.placed, fillvalue=Placed())
        changed_in_one = [position for own, others in both for position, _ in own.starts ^ others.starts]
        return min(len(self.ids), len(other.ids), *differences, *blocked_in_one, *steered, *changed_in_one)


class PromptEncoder:
    """Wraps a message as the model expects it. Whatever the message holds, it stays text."""

    def __init__(self, tokenizer: Any, chat_template: bool = True, places: Sequence[Place] = ()) -> None:
        """`places` are those of the interventions, which it finds in each prompt that takes them."""
        if not getattr(tokenizer, "is_fast", False):
            raise InterpError(
                "This tokenizer cannot say where its tokens lie in the text. "
                "Use a model that comes with a tokenizer.json."
            )
        self._tokenizer = tokenizer
        self.places = places
        controls = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.special_tokens: list[str] = controls
        self._control = re.compile("|".join(map(re.escape, sorted(controls, key=len, reverse=True))) or "(?!)")
        self._framer = Framer(tokenizer, chat_template)
        self.uses_chat_template = self._framer.uses_chat_template
        self.reply_opening = self._framer.reply_opening
        # A chat template writes its own start token, if the model wants one.
        self._start_ids = [] if self.uses_chat_template else self._added_start_ids()
        # A template may close a turn with a token that no config names as an end.
        self.end_of_turn: list[int] = tokenizer.convert_tokens_to_ids(
            self._control.findall(self._framer.frame(1)[-1])[:1]
        )
        self._shared_ids: dict[str, list[int]] = {}

    def encode(self, prompt: PromptText, *, locate: bool = True, locate_all: bool = False) -> Prompt:
        """The ids of the message in its frame, then of the reply's first words, which end in no space.

        Args:
            prompt: The text.
            locate: Whether to find the tokens of the passages and of the sections.
            locate_all: Whether to find those of every other named span too.
        """
        return self._with_places(self._encode(prompt, locate, locate_all), prompt)

    def _with_places(self, encoded: Prompt, text: PromptText) -> Prompt:
        """What is shared with other questions ends where an intervention first acts."""
        if not (text.takes_interventions and self.places):
            return encoded
        view = encoded.view(self._tokenizer)
        placed = tuple(placed_in(view, place) for place in self.places)
        shared = min([encoded.shared, *(position for one in placed for position, _ in one.starts)])
        return replace(encoded, placed=placed, shared=shared)

    def _encode(self, prompt: PromptText, locate: bool, locate_all: bool) -> Prompt:
        locate_all = locate_all or bool(prompt.takes_interventions and self.places)
        locate = locate or locate_all
        text, as_text, in_the_frame = self._framer.framed(prompt)
        ids, offsets = self._tokenize_frame(text, as_text)

        def token_span(span: Span) -> Span:
            first, stop = self._locate(ids, offsets, text, in_the_frame(span))
            return first + len(self._start_ids), stop + len(self._start_ids)

        shared = 0
        if not (prompt.history or prompt.turns):
            shared = self._count_shared(ids, text[: in_the_frame((0, prompt.shared))[1]], as_text)
        encoded = Prompt(
            (*self._start_ids, *ids),
            tuple(map(token_span, prompt.passage_spans if locate else ())),
            {name: token_span(span) for name, span in prompt.section_spans.items() if locate},
            shared + len(self._start_ids) if shared else 0,
            tuple(token_span(prompt.passage_spans[index]) for index in prompt.blocked),
            tuple(map(token_span, prompt.mention_spans)),
            self.encode(prompt.closed_book, locate=False) if prompt.closed_book else None,
            tuple(map(token_span, prompt.question_spans if locate_all else ())),
            tuple(map(token_span, prompt.substitute_spans)),
            source_spans=tuple(map(token_span, prompt.source_spans)),
        ).steered_by(prompt.head_factors)
        if not locate_all or prompt.as_text is not None:
            return encoded
        others = [*encoded.spans, *encoded.question_spans]  # a token that one of these shares belongs to that
        instruction = (part for span in prompt.instruction_spans for part in spans_between(token_span(span), others))
        encoded = replace(encoded, instruction_spans=tuple(instruction))
        ends = (end for _, end in (*others, *encoded.instruction_spans))
        return replace(encoded, cue_start=max(ends, default=0))

    def continuation(self, cue: str, text: str, gap: str = " ") -> tuple[int, ...]:
        """The ids of `gap` and `text` as the words after `cue`. No token spans both, whatever stands before them."""
        if not cue.strip():  # the first words of the reply: after the template's space, or on a new line
            cue = "]" if self._framer.gap else "\n"
            text = self._framer.gap + text.strip()
        else:
            cue = cue.rstrip()
            text = gap + text.strip()
        cue_ids = self._tokenize(cue)[0]
        joint_ids = self._tokenize(cue + text)[0]
        # In context where possible: alone, SentencePiece may put a second space in front.
        if joint_ids[: len(cue_ids)] == cue_ids:
            return tuple(joint_ids[len(cue_ids) :])
        return tuple(self._tokenize(text)[0])

    def encode_with_answers(
        self, prompt: PromptText, answers: Sequence[str], gap: str, *, locate_all: bool = False
    ) -> tuple[Prompt, list[tuple[int, ...]]]:
        """A prompt and each answer after it, in the tokens that the whole texts have.

        A tokenizer may join the prompt's last mark to what follows, as Llama-3's does in `:\\n\\n` and `-C`.
        The prompt then ends before that mark, and every answer's ids begin with it.
        """
        encoded, answer_ids = self._cut_before_answers(self._encode(prompt, True, locate_all), prompt, answers, gap)
        return self._with_places(encoded, prompt), answer_ids

    def _cut_before_answers(
        self, encoded: Prompt, prompt: PromptText, answers: Sequence[str], gap: str
    ) -> tuple[Prompt, list[tuple[int, ...]]]:
        if not prompt.cue.strip():
            return encoded, [self.continuation(prompt.cue, answer) for answer in answers]
        text, as_text, _ = self._framer.framed(prompt)
        wholes = []
        for answer in answers:
            whole = text + gap + answer.strip()
            ids, _ = self._tokenize_frame(whole, [*as_text, (len(text), len(whole))])
            wholes.append((*self._start_ids, *ids))
        kept = min(Prefix.similarity(encoded.ids, whole) for whole in wholes)
        if not kept:  # a prompt of one token, which no position would be left to predict
            return encoded, [self.continuation(prompt.cue, answer, gap) for answer in answers]
        return encoded.cut_to(kept), [whole[kept:] for whole in wholes]

    def control_tokens_in(self, text: str) -> list[str]:
        return self._control.findall(text)

    def count_by_piece(self, ids: Sequence[int], pieces: Sequence[str]) -> list[int]:
        """How many of `ids` spell each piece of their text. A token across two counts for the earlier."""
        ends = []
        start = 0  # the tokens before it spell whole characters, so they need not be decoded again
        length = 0  # of the pieces so far, less what those tokens spell
        for piece in pieces[:-1]:
            own = self._tokenize(piece)[0]
            length += len(self._spelling(own))
            count = self._tokens_to_spell(ids, start, length, len(own) + 1)
            ends.append(start + count)
            spelling = self._spelling(ids[start : start + count])
            if not spelling.endswith("\ufffd"):
                start += count
                length -= len(spelling)
        return [end - start for start, end in pairwise([0, *ends, len(ids)])]

    def _tokens_to_spell(self, ids: Sequence[int], start: int, length: int, guess: int) -> int:
        """The fewest tokens from `start` on that spell `length` characters, or else all of them."""
        near = ids[start : start + guess]
        while start + len(near) < len(ids) and self._spelt(near, len(near)) < length:
            near = ids[start : start + 2 * len(near)]
        return min(len(near), bisect.bisect_left(range(len(near) + 1), length, key=partial(self._spelt, near)))

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)

    def _count_shared(self, ids: list[int], start: str, as_text: list[Span]) -> int:
        if start not in self._shared_ids:
            # The last tokens may merge with the question's own first characters.
            self._shared_ids[start] = self._tokenize_frame(start, as_text)[0][:-2]
        shared = self._shared_ids[start]
        return len(shared) if ids[: len(shared)] == shared else 0

    def _added_start_ids(self) -> list[int]:
        encoded = self._tokenizer("a", return_special_tokens_mask=True)
        return encoded["input_ids"][: encoded["special_tokens_mask"].index(0)]

    def _tokenize(self, text: str, *, control_tokens: bool = False) -> tuple[list[int], list[Span]]:
        encoded = self._tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=not control_tokens,
            return_offsets_mapping=True,
            verbose=False,
        )
        return encoded["input_ids"], encoded["offset_mapping"]

    def _tokenize_frame(self, text: str, as_text: list[Span]) -> tuple[list[int], list[Span]]:
        """Tokenize `text` with its control tokens, except for those that lie inside the `as_text` spans."""
        controls = [found.span() for found in self._control.finditer(text)]
        ours = [(start, end) for start, end in controls if not any(a < end and start < b for a, b in as_text)]
        if ours == controls:
            return self._tokenize(text, control_tokens=True)
        ids: list[int] = []
        offsets: list[Span] = []
        edges = [0, *(edge for span in ours for edge in span), len(text)]
        for index, (start, end) in enumerate(pairwise(edges)):
            piece_ids, piece_offsets = self._tokenize(text[start:end], control_tokens=index % 2 == 1)
            ids += piece_ids
            offsets += [(first + start, stop + start) for first, stop in piece_offsets]
        return ids, offsets

    def _locate(self, ids: list[int], offsets: list[Span], text: str, span: Span) -> Span:
        """The tokens that spell `text[span]`. Offsets are wrong in some tokenizers, so decoding decides."""
        wanted = self._spelling(self._tokenize(text[span[0] : span[1]])[0])
        if not wanted:
            empty = sum(end <= span[0] for _, end in offsets)
            return empty, empty
        first = bisect.bisect_right(offsets, span[0], key=itemgetter(1))
        stop = bisect.bisect_left(offsets, span[1], key=itemgetter(0))
        if first < stop and self._spells(ids[first:stop], wanted):
            return first, stop
        spelt = partial(self._spelt, ids)
        before = len(self._spelling(self._tokenize(text[: span[0]])[0]))
        first = bisect.bisect_right(range(len(ids) + 1), before, key=spelt) - 1
        while first and self.decode(ids[:first]).endswith("\ufffd"):  # a character of several tokens
            first -= 1
        stop = bisect.bisect_left(range(len(ids) + 1), before + len(wanted), key=spelt)
        if self._spells(ids[first:stop], wanted):
            return first, stop
        raise InterpError(
            f"The tokens of the text {text[span[0] : span[1]][:40]!r} cannot be found in its prompt: the "
            "tokenizer does not decode what it encodes. Use the model's original tokenizer.json."
        )

    def _spelt(self, ids: Sequence[int], count: int) -> int:
        return len(self._spelling(ids[:count]).rstrip("\ufffd"))

    def _spells(self, ids: list[int], wanted: str) -> bool:
        """Whether `ids` spell `wanted`, with no more around it than their first and last tokens bring."""
        return wanted in self._spelling(ids) and len(self._spelling(ids[1:-1]).strip("\ufffd")) <= len(wanted)

    def _spelling(self, ids: Sequence[int]) -> str:
        return "".join(unicodedata.normalize("NFKD", self.decode(ids)).split())
