"""What makes a run one run. Settings that change results never mix in one folder."""

import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

from interp import __version__
from interp.engine.overlap import adapter_entry
from interp.engine.plan import Plan
from interp.errors import InterpError
from interp.files import digest
from interp.methods.stages import UNAIDED, last_stage
from interp.runs.manifests import Manifest
from interp.settings import OPTIONS, Settings, flag

RUNS = Path("runs")
_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pyarrow", "bm25s")
_DATA_IDENTITY = {"sha256": "data", "top_k": "--top-k", "retriever": "--retriever", "corpus_sha256": "--corpus"}


def draft_manifest(plan: Plan) -> Manifest:
    """All but the entries that take the loaded model."""
    settings = plan.settings
    adapter = plan.adapter
    used = {"answer-cue", UNAIDED.template}.union(*(last_stage(method).templates() for method in settings.method))
    return {
        "settings": {name: value for name, value in settings.as_json().items() if OPTIONS[name].group != "Training"},
        "data": plan.dataset.describe(),
        "templates": plan.templates.hashes(used),
        "packages": {"interp": __version__, **{name: metadata.version(name) for name in _PACKAGES}},
        **({"seeds": plan.seeds.describe()} if plan.seeds else {}),
        **({"adapter": adapter_entry(adapter, settings, plan.sample, plan.templates)} if adapter else {}),
    }


def default_folder(plan: Plan, model_id: str, parent: Path = RUNS, **more: str) -> Path:
    settings = plan.settings
    data = plan.dataset.describe()
    # Defaults are left out, so that a setting added later does not rename anyone's folder.
    changed = {name: value for name, value in settings.pinned().items() if value != Settings().pinned()[name]}
    changed.pop("top_k", None)
    changed |= {name: value for name in ("seed_dataset", "banks", "server_model") if (value := getattr(settings, name))}
    if settings.templates:
        changed["templates"] = plan.templates.hashes(plan.templates.names)
    if settings.server:
        changed["server"] = True
    if plan.adapter:
        changed["adapter"] = plan.adapter.sha256
    identity = [changed | more, [data[key] for key in _DATA_IDENTITY], model_id, settings.dtype]
    names = (data["name"].split(".")[0], PurePath(model_id).name)
    slug = "-".join(re.sub(r"[^\w.]+", "-", name.lower())[:40].strip("-.") for name in names)
    return parent / f"{slug}-{digest(identity)[:8]}"


def require_same_run(path: Path, stored: Manifest, draft: Manifest) -> None:
    defaults = Settings().as_json()
    for name, option in OPTIONS.items():
        before = stored["settings"].get(name, defaults[name])
        now = draft["settings"].get(name)
        if option.pinned and name != "top_k" and before != now:
            raise another_run(path, f"{flag(name)} {before}, not {now}")
    for key, what in _DATA_IDENTITY.items():
        before = stored["data"].get(key)
        now = draft["data"][key]
        if before != now:
            raise another_run(
                path, f"other {what} content" if key.endswith("sha256") else f"{what} {before}, not {now}"
            )
    if stored.get("adapter", {}).get("sha256") != draft.get("adapter", {}).get("sha256"):
        raise another_run(path, f"the adapter {stored['adapter']['path']}" if "adapter" in stored else "no adapter")
    if "seeds" in draft and "seeds" in stored and stored["seeds"]["sha256"] != draft["seeds"]["sha256"]:
        raise another_run(path, f"other seed questions ({stored['seeds']['source']})")
    if "generation" in stored and stored["generation"]["served_model"] is None and draft["settings"]["server"]:
        raise another_run(path, "local generation")
    for name, sha256 in draft["templates"].items():
        if stored["templates"].get(name, sha256) != sha256:
            raise another_run(path, f"another text of the template {name}")


def merged_model(path: Path, stored: Mapping[str, Any] | None, loaded: dict[str, Any]) -> dict[str, Any]:
    """The entry to store, if it is the stored model. Beside a server, either may lack its weights' details."""
    if not stored:
        return loaded
    same_name = stored["id"] == loaded["id"]
    if stored["fingerprint"] and loaded["fingerprint"]:
        if stored["dtype"] != loaded["dtype"]:
            raise another_run(path, f"--dtype {stored['dtype']}, not {loaded['dtype']}")
        if stored["hooks"] != loaded["hooks"]:
            raise another_run(path, f"other hooks or edits ({', '.join(stored['hooks']) or 'none'})")
        same = stored["fingerprint"] == loaded["fingerprint"]
    else:
        same = same_name
    if not same:
        raise another_run(
            path, f"{'other weights or another tokenizer of' if same_name else 'the model'} {stored['id']}"
        )
    return loaded if loaded["fingerprint"] else dict(stored)


def another_run(path: Path, difference: str) -> InterpError:
    return InterpError(
        f"{path} holds a run made with {difference}, and results must not mix. "
        "Give another --out, or repeat that run's settings, which are in its manifest.json."
    )
