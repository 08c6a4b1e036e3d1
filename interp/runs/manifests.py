"""The manifest.json of a run, an adapter, a detector or a study."""

import json
import re
from pathlib import Path
from typing import Any

from interp.errors import InterpError, first_line
from interp.files import write_text
from interp.runs.schemas import MEASURE_TABLE

Manifest = dict[str, Any]

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {"run": 1, "adapter": 1, "detector": 1, "study": 1}

# What the readers rely on. A key that ends in ? may be absent, * is any key, and [shape] is a list of that.
# A pattern is a text that it matches.
_TEXT = str | None
_MODEL = {"id": str, "layers": int, "hooks": [str]} | dict.fromkeys(
    ("revision", "dtype", "quantization", "device", "fingerprint"), _TEXT
)
_DATA = {"name": str, "source": str, "sha256": str, "questions": int, "columns": {"*": str}, "top_k": int}
_SETTINGS = {"dataset": str, "method": [str], "seed": int, "divergence": str, "chat_template": bool, "retriever": _TEXT}
_SETTINGS_OF_A_RUN = _SETTINGS | {"scale_ffn": [str], "scale_head": [str], "block_passage": [str]}
_SHARED = {"data": _DATA | {"retriever": _TEXT}, "model": _MODEL, "templates": {"*": str}, "packages": dict}
_DEFINED: dict[str, Any] = {"fingerprints": [str]}
_MEASURED = _DEFINED | {"table": MEASURE_TABLE}
_STAGE = {"name": str, "stored_under": str, "per_condition": bool}
_SHAPES: dict[str, dict[str, Any]] = {
    "run": {
        **_SHARED,
        "model": _MODEL | {"files": _TEXT},
        "settings": _SETTINGS_OF_A_RUN,
        "seeds?": {"source": str, "ids": [str], "sha256": str},
        "generation?": {"served_model": _TEXT},
        "adapter?": {"path": str, "sha256": str, "trained_on": list | None},
        "conditions?": {"*": _DEFINED | {"baseline": _TEXT, "counterfactual": bool}},
        "methods?": {"*": _DEFINED | {"stages": [_STAGE], "rationale": bool}},
        "decoders?": {"*": _DEFINED},
        "measures?": {"*": _MEASURED | {"unit": str, "description": str, "replaced?": [_MEASURED]}},
    },
    "adapter": {
        **_SHARED,
        "settings": _SETTINGS,
        "training": {"method": str, "conditions": [str], "recipe": dict, "examples": int, "questions": [str]},
        "result?": {"weights_sha256": str, "losses": list, "held_out_loss": dict | None},
    },
    "detector": {
        **_SHARED,
        "settings": _SETTINGS | {"baseline_tokens": int, "quantize": _TEXT},
        "training": {"sha256": str, "questions": [str]},
    },
    "study": {
        "title": str,
        "figures": _TEXT,
        "planned": int,
        "cells": {
            "*": {
                "labels": {"grid": str, "model": str, "dataset": str, "*": str | int | float},
                "work": [str],
                "selection": {"*": [str]},
                **dict.fromkeys(("stamp", "folder", "page"), str),
            }
        },
    },
}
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
        _require_shape(manifest, {"format_version": int}, "")
        version = manifest["format_version"]
        found = manifest.get("kind", "run")
        if found != kind:
            raise InterpError(f"{folder} is a folder of the kind {found!r}, not {kind!r}. Give another folder.")
        if version > FORMAT_VERSIONS[kind]:
            raise InterpError(
                f"{folder} has {kind} format {version}, and this interp reads up to "
                f"{FORMAT_VERSIONS[kind]}. Upgrade interp to open it."
            )
        _require_shape(manifest, _SHAPES[kind], "")
    except OSError as error:
        raise InterpError(f"Cannot read {path}: {error.strerror}. Check its rights.") from error
    except (ValueError, RecursionError) as error:
        raise InterpError(
            f"{path} is damaged ({first_line(error)}). {_AFTER_DAMAGE.get(kind, _START_AGAIN)}"
        ) from error
    return manifest


def _require_shape(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, re.Pattern):
        fits = isinstance(value, str) and bool(shape.fullmatch(value))
    else:
        fits = isinstance(value, type(shape) if isinstance(shape, dict | list) else shape)
    if not fits:
        raise ValueError(f"{where[1:] or 'it'} is missing or of the wrong type")
    for item in value if isinstance(shape, list) else ():
        _require_shape(item, shape[0], where)
    for key, inner in shape.items() if isinstance(shape, dict) else ():
        for name in _names_matching(key, value):
            _require_shape(value.get(name, ...), inner, f"{where}.{name}")


def _names_matching(key: str, value: dict[str, Any]) -> list[str]:
    if key == "*":
        return list(value)
    if key.endswith("?"):
        return [name for name in value if name == key[:-1]]
    return [key]


def write_manifest(folder: Path, kind: str, manifest: Manifest) -> None:
    """Leaves the file untouched if it says the same already."""
    manifest = {"format_version": FORMAT_VERSIONS[kind], "kind": kind, **manifest}
    if manifest != read_manifest(folder, kind):
        write_text(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")
