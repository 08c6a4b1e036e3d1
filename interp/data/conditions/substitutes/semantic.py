"""Features from two small helper models: a sentence encoder and a named-entity tagger."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from interp.core import progress
from interp.core.errors import StorageError
from interp.core.files import atomic, cache_folder, digest
from interp.core.helper_models import ENCODER, TAGGER, Helper, load_helper
from interp.data.conditions.substitutes.entries import Entry
from interp.data.conditions.substitutes.features import NOT_A_NAME, OTHER_NAME, Features, views
from interp.data.conditions.substitutes.kinds import is_proper

_WOMEN = ("Mary Anne Susan", "Jennifer Laura Emily", "she actress Elizabeth")
_MEN = ("John Peter David", "Michael Robert Steven", "he actor William")
_BATCH = 64
_MOST_TOKENS = 96


def semantic_features(entries: Sequence[Entry]) -> Features:
    """Computed once for a data set, and kept in the cache."""
    texts = [views(entry) for entry in entries] + [_WOMEN, _MEN]
    names = {row: (e.before, e.answer, e.after) for row, e in enumerate(entries) if is_proper(e.answer)}
    path = cache_folder() / "features" / f"{digest([ENCODER, TAGGER, texts, names])[:24]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
        return _features(stored["entities"].tolist(), stored["vectors"])
    # Rounded to 16 bits before use, so that a first run and a later one compare the same numbers.
    vectors = _embed([text for triple in texts for text in triple]).reshape(len(texts), 3, -1).astype(np.float16)
    tags = dict(zip(names, _tag(list(names.values())), strict=True))
    entities = [tags.get(row, NOT_A_NAME) for row in range(len(entries))]
    with suppress(StorageError), atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, entities=np.array(entities, dtype=str), vectors=vectors)
    return _features(entities, vectors)


def _features(entities: list[str], stored: np.ndarray) -> Features:
    vectors, (women, men) = stored[:-2].astype(np.float32), stored[-2:].astype(np.float32).mean(1)
    return Features(entities, vectors, vectors[:, 0] @ (women - men))


def _outputs(helper: Helper, texts: Sequence[str], label: str) -> Iterator[tuple[int, Any, Any, Any]]:
    """For each text: its index, its tokens' offsets, the model's output for those tokens, and the config."""
    import torch

    otherwise = ", or pass --substitutes lexical, or give each question a 'substitute' field"
    tokenizer, network = load_helper(helper, "helps to choose substitutes", otherwise)
    encoded = tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS, return_offsets_mapping=True)
    offsets = encoded.pop("offset_mapping")
    with progress.task(label, len(texts)) as advance:
        for batch in _batches_of_one_length([len(ids) for ids in encoded["input_ids"]]):
            inputs = {key: torch.tensor([rows[index] for index in batch]) for key, rows in encoded.items()}
            with torch.inference_mode():
                outputs = network(**inputs)[0].numpy()
            for index, output in zip(batch, outputs, strict=True):
                yield index, np.array(offsets[index]), output, network.config
            advance(len(batch))


def _batches_of_one_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices of texts that need no padding, which would be two fifths of the work."""
    for _, group in groupby(sorted(range(len(lengths)), key=lengths.__getitem__), key=lengths.__getitem__):
        indices = list(group)
        for start in range(0, len(indices), _BATCH):
            yield indices[start : start + _BATCH]


def _embed(texts: Sequence[str]) -> np.ndarray:
    distinct = list(dict.fromkeys(texts))
    outputs = _outputs(ENCODER, distinct, "Embedding answers (once per data set)")
    means = {distinct[index]: states.mean(0) for index, _, states, _ in outputs}
    vectors = np.stack([means[text] for text in texts])
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _tag(names: Sequence[tuple[str, str, str]]) -> list[str]:
    """The tag that most of each name's tokens get, between the words around it."""
    tags = [OTHER_NAME] * len(names)
    if not names:
        return tags
    texts = [" ".join(name) for name in names]
    for index, offsets, logits, config in _outputs(TAGGER, texts, "Tagging names"):
        start = len(names[index][0]) + 1
        inside = (offsets[:, 0] >= start) & (offsets[:, 0] < start + len(names[index][1]))
        votes = Counter(config.id2label[int(label)][2:] for label in logits[inside].argmax(-1))
        del votes[""]  # the label "O": no entity
        tags[index] = votes.most_common(1)[0][0] if votes else OTHER_NAME
    return tags
