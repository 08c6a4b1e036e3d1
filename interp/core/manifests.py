"""The manifest.json of a run, a study, or anything that was fitted."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from interp.core.errors import InterpError, first_line
from interp.core.files import write_text
from interp.core.manifest_shapes import Versioned

Manifest = dict[str, Any]

MANIFEST = "manifest.json"
START_AGAIN = "Restore it, or start again with another --out."

_VERSIONED = TypeAdapter(Versioned)


@dataclass(frozen=True)
class FolderKind:
    """One kind of stored folder. Whoever stores that kind declares it.

    Attributes:
        name: What its manifest says that it is.
        shape: The entries that its readers rely on, as a `TypedDict`.
        version: The number of today's format.
        noun: What messages call it, if that is not its name.
        after_damage: What to do about a manifest that cannot be read.
        migrate: Brings the manifest of an earlier release up to date. It is also given the folder.
    """

    name: str
    shape: type
    version: int = 1
    noun: str = ""
    after_damage: str = START_AGAIN
    migrate: Callable[[Path, Manifest], Manifest] | None = None


def read_manifest(folder: Path, kind: FolderKind) -> Manifest | None:
    """None if the folder has none."""
    path = folder / MANIFEST
    try:
        if not path.is_file():
            return None
        with _blaming_the_file(path, kind):
            manifest = json.loads(path.read_text(encoding="utf-8-sig"))
            _VERSIONED.validate_python(manifest, strict=True)
    except OSError as error:
        raise InterpError(f"Cannot read {path}: {error.strerror}. Check its rights.") from error
    version = manifest["format_version"]
    found = manifest.get("kind", "run")
    if found != kind.name:
        raise InterpError(f"{folder} is a folder of the kind {found!r}, not {kind.name!r}. Give another folder.")
    if version > kind.version:
        raise InterpError(
            f"{folder} has {kind.name} format {version}, and this interp reads up to "
            f"{kind.version}. Upgrade interp to open it."
        )
    require_shape(folder, kind, manifest, kind.shape)
    return kind.migrate(folder, manifest) if kind.migrate else manifest


def require_shape(folder: Path, kind: FolderKind, manifest: Manifest, shape: type) -> None:
    """Refuse a manifest that lacks an entry of this `TypedDict`, or has one of another type."""
    with _blaming_the_file(folder / MANIFEST, kind):
        _validator_of(shape).validate_python(manifest, strict=True)


def kind_of(folder: Path) -> str | None:
    """The name of the kind that the folder says it is. None if it does not say."""
    with suppress(OSError, ValueError):
        return _VERSIONED.validate_json((folder / MANIFEST).read_text(encoding="utf-8-sig")).get("kind", "run")
    return None


def write_manifest(folder: Path, kind: FolderKind, manifest: Manifest) -> None:
    """Leaves the file untouched if it says the same already."""
    manifest = {"format_version": kind.version, "kind": kind.name, **manifest}
    if manifest != read_manifest(folder, kind):
        write_text(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")


@cache
def _validator_of(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@contextmanager
def _blaming_the_file(path: Path, kind: FolderKind) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise InterpError(f"{path} is damaged ({_cause(error)}). {kind.after_damage}") from error


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return first_line(error)
    place = ".".join(map(str, error.errors()[0]["loc"]))
    return f"{place or 'it'} is missing or of the wrong type"
