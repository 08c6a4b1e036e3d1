"""The manifest.json of a run, a study, or anything that was fitted."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from interp.errors import InterpError, first_line
from interp.files import write_text
from interp.runs.manifest_shapes import SHAPES, VERSIONED
from interp.runs.migrations import migrated_manifest

Manifest = dict[str, Any]

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {"run": 1, "adapter": 1, "detector": 1, "steering": 1, "study": 1, "citation-weights": 1}

_START_AGAIN = "Restore it, or start again with another --out."
_AFTER_DAMAGE = {
    "run": f"{_START_AGAIN} The tables beside it still open with pandas.read_parquet.",
    "study": "Delete it and repeat `interp run`, which keeps the finished runs.",
}


def read_manifest(folder: Path, kind: str) -> Manifest | None:
    """None if the folder has none."""
    path = folder / MANIFEST
    try:
        if not path.is_file():
            return None
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
        VERSIONED.validate_python(manifest, strict=True)
        version = manifest["format_version"]
        found = manifest.get("kind", "run")
        if found != kind:
            raise InterpError(f"{folder} is a folder of the kind {found!r}, not {kind!r}. Give another folder.")
        if version > FORMAT_VERSIONS[kind]:
            raise InterpError(
                f"{folder} has {kind} format {version}, and this interp reads up to "
                f"{FORMAT_VERSIONS[kind]}. Upgrade interp to open it."
            )
        SHAPES[kind].validate_python(manifest, strict=True)
    except OSError as error:
        raise InterpError(f"Cannot read {path}: {error.strerror}. Check its rights.") from error
    except (ValueError, RecursionError) as error:
        raise InterpError(f"{path} is damaged ({_cause(error)}). {_AFTER_DAMAGE.get(kind, _START_AGAIN)}") from error
    return migrated_manifest(folder, manifest) if kind == "run" else manifest


def kind_of(folder: Path) -> str | None:
    """What the folder says that it is. None if it does not say."""
    with suppress(OSError, ValueError):
        return VERSIONED.validate_json((folder / MANIFEST).read_text(encoding="utf-8-sig")).get("kind", "run")
    return None


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return first_line(error)
    place = ".".join(map(str, error.errors()[0]["loc"]))
    return f"{place or 'it'} is missing or of the wrong type"


def write_manifest(folder: Path, kind: str, manifest: Manifest) -> None:
    """Leaves the file untouched if it says the same already."""
    manifest = {"format_version": FORMAT_VERSIONS[kind], "kind": kind, **manifest}
    if manifest != read_manifest(folder, kind):
        write_text(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")
