"""What all fitted folders share, such as an adapter's: each has its model, and has seen some questions."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from interp.core.errors import InterpError, first_line
from interp.core.files import digest
from interp.core.manifest_shapes import ModelEntry
from interp.core.manifests import FolderKind, kind_of, read_manifest
from interp.core.text import words

RUN = "run"  # the run folder inside


class _Seen(TypedDict):
    questions: list[str]


class _OfAnyKind(TypedDict):
    model: ModelEntry
    training: _Seen


def question_key(question: str) -> str:
    """Knows a question again in any file, whatever its id, case or punctuation."""
    return digest(words(question))[:16]


class Fitted:
    """It can stand wherever its path can."""

    def __init__(self, path: str | os.PathLike[str], kind: FolderKind) -> None:
        self.path = Path(path).expanduser().absolute()
        self.kind = kind
        self.manifest = read_manifest(self.path, kind) or {}

    @property
    def noun(self) -> str:
        """What messages call it."""
        return self.kind.noun or self.kind.name

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def base_model(self) -> str:
        return self.manifest.get("model", {}).get("id") or ""

    @property
    def questions(self) -> set[str]:
        """The `question_key` of each question that it was trained on."""
        return set(self.manifest.get("training", {}).get("questions", ()))

    @contextmanager
    def _reading(self, name: str, remedy: str) -> Iterator[Any]:
        """The JSON file that the manifest describes. Whatever is amiss with it within the block is one error."""
        try:
            stored = json.loads((self.path / name).read_text(encoding="utf-8-sig"))
            if digest(stored) != self.manifest["training"]["sha256"]:
                raise ValueError("it is not the one that manifest.json describes")
            yield stored
        except (OSError, ValueError, KeyError, RecursionError) as error:
            raise InterpError(
                f"{self.path / name} is damaged ({first_line(error)}). Restore it, or {remedy}."
            ) from error

    def require_base(self, id_: str, entry: Mapping[str, Any] | None = None) -> None:
        """Refuse another model. Until it is loaded there is no `entry`, and a folder may be a copy of the right one."""
        trained = self.manifest.get("model", {})
        if entry and all(trained.get(key, "") == entry[key] for key in ("dtype", "quantization")):
            same = trained["fingerprint"] == entry["fingerprint"]
        else:
            may_be_a_copy = not entry and trained and any(Path(name).is_absolute() for name in (id_, self.base_model))
            same = may_be_a_copy or self.base_model in (id_, "")
        if not same:
            other = "other weights or another tokenizer of that name" if id_ == self.base_model else id_
            raise InterpError(
                f"The {self.noun} {self.path} was trained on {self.base_model}, not on {other}. "
                "Give that --model, or train another for this one."
            )


def fitted_of_any_kind(path: str) -> Fitted | None:
    """For its model and its questions alone. None if the folder has no manifest of anything fitted."""
    name = kind_of(Path(path).expanduser())
    return None if name in (None, "run", "study") else Fitted(path, FolderKind(str(name), _OfAnyKind))


def require_own_folder(out: Path, kind: FolderKind, own_files: tuple[str, ...]) -> None:
    """It may hold the work of an earlier attempt, and nothing else."""
    if read_manifest(out, kind) is None and (
        out.is_file() or any(path.name not in (RUN, *own_files) for path in out.glob("[!.]*"))
    ):
        raise InterpError(f"{out} exists and is no {kind.name}'s folder. Give --out a new or empty folder.")
