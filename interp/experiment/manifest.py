"""What makes a run one run. Settings that change results never mix in one folder."""

import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

from interp import __version__
from interp.errors import InterpError
from interp.files import digest
from interp.runs.folder import Manifest
from interp.settings import OPTIONS, Settings, flag

_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pyarrow", "bm25s")
_DATA_IDENTITY = {"sha256": "data", "top_k": "--top-k", "retriever": "--retriever", "corpus_sha256": "--corpus"}


def draft_manifest(settings: Settings, data: dict[str, Any], templates: Mapping[str, str]) -> Manifest:
    """All but the model's entry, which takes the loaded model."""
    versions = {"interp": __version__, **{name: metadata.version(name) for name in _PACKAGES}}
    return {"settings": settings.as_json(), "data": data, "templates": dict(templates), "packages": versions}


def default_folder(settings: Settings, data: Mapping[str, Any], model_id: str) -> Path:
    # Defaults are left out, so that a setting added later does not rename anyone's folder.
    changed = {name: value for name, value in settings.pinned().items() if value != Settings().pinned()[name]}
    changed.pop("top_k", None)
    identity = [changed, [data[key] for key in _DATA_IDENTITY], model_id, settings.dtype]
    names = (data["name"].split(".")[0], PurePath(model_id).name)
    slug = "-".join(re.sub(r"[^\w.]+", "-", name.lower())[:40].strip("-.") for name in names)
    return Path("runs", f"{slug}-{digest(identity)[:8]}")


def require_same_run(path: Path, stored: Manifest, draft: Manifest) -> None:
    defaults = Settings().as_json()
    for name, option in OPTIONS.items():
        before, now = stored["settings"].get(name, defaults[name]), draft["settings"][name]
        if option.pinned and name != "top_k" and before != now:
            raise another_run(path, f"{flag(name)} {before}, not {now}")
    for key, what in _DATA_IDENTITY.items():
        before, now = stored["data"].get(key), draft["data"][key]
        if before != now:
            raise another_run(
                path, f"other {what} content" if key.endswith("sha256") else f"{what} {before}, not {now}"
            )
    for name, sha256 in draft["templates"].items():
        if stored["templates"].get(name, sha256) != sha256:
            raise another_run(path, f"another text of the template {name}")


def require_same_model(path: Path, stored: Mapping[str, Any], loaded: Mapping[str, Any]) -> None:
    if stored["dtype"] != loaded["dtype"]:
        raise another_run(path, f"--dtype {stored['dtype']}, not {loaded['dtype']}")
    if stored["fingerprint"] != loaded["fingerprint"]:
        same_name = stored["id"] == loaded["id"]
        raise another_run(
            path, f"{'other weights or another tokenizer of' if same_name else 'the model'} {stored['id']}"
        )


def another_run(path: Path, difference: str) -> InterpError:
    return InterpError(
        f"{path} holds a run made with {difference}, and results must not mix. "
        "Give another --out, or repeat that run's settings, which are in its manifest.json."
    )
