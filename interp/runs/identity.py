"""What changes a result. Whatever reuses, extends or compares stored work asks here.

Each option declares its `Effect` in `interp.settings`. Data, weights, prompts and users' functions count by content.
The digests that name folders leave out what has its default, so that a new option renames nobody's folder.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from interp.errors import InterpError
from interp.extensions import Extension
from interp.files import digest
from interp.fingerprints import fingerprint
from interp.options import Effect, flag
from interp.runs.manifests import Manifest
from interp.runs.migrations import edits_of
from interp.settings import GROUPS_OF_ONE_TABLE, OPTIONS, Settings

_DATA = {"sha256": "data", "top_k": "--top-k", "retriever": "--retriever", "corpus_sha256": "--corpus"}
# A folder holds one definition of each. A measure is not among them: each of its definitions has its own table.
_DEFINED_ONCE = {"conditions": "condition", "methods": "method", "decoders": "decoder"}
_FITTED = ("adapter", "steering")


def _options(*effects: Effect) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.effect in effects]


def _unstated() -> dict[str, Any]:
    """What a manifest means by an option that it does not state: the default, but for the edits."""
    return Settings().as_json() | {"edits": edits_of({"settings": {}})}


def _values(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    defaults = _unstated()
    return {name: settings.get(name, defaults[name]) for name in names}


def _changed(settings: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    defaults = _unstated()
    return {name: value for name, value in _values(settings, names).items() if value != defaults[name]}


# One run folder


def folder_key(draft: Manifest, model_id: str, template_hashes: Mapping[str, str], **more: str) -> str:
    """Runs with one key share a folder by default. `template_hashes` are those of all the packaged names."""
    settings = draft["settings"]
    changed = _changed(settings, [*_options(Effect.PINNED), "seed_dataset", "banks", "server_model"])
    if settings["templates"]:
        changed["templates"] = dict(template_hashes)
    if settings["server"]:
        changed["server"] = True
    for kind in _FITTED:
        if kind in draft:
            changed[kind] = draft[kind]["sha256"]
    if settings["family"]:
        changed["family"] = settings["family"]
    for key in _DEFINED_ONCE:
        if own := {name: entry["fingerprints"] for name, entry in draft[key].items() if entry["fingerprints"]}:
            changed[key] = own
    data = [draft["data"][key] for key in _DATA]
    return digest([changed | more, data, model_id, settings["dtype"]])[:8]


def require_same_run(path: Path, stored: Manifest, draft: Manifest, *, is_log: bool = False) -> None:
    """Refuse to add rows that were made otherwise than the stored ones. `merged_model` does so for the model.

    Of a log, the file may differ. Its rows are then compared one by one.
    """
    if is_log:
        draft = _with_the_stored_file(stored, draft)
    for difference in (*_in_settings(stored, draft), *_in_content(stored, draft), *_in_definitions(stored, draft)):
        raise another_run(path, difference)


def _with_the_stored_file(stored: Manifest, draft: Manifest) -> Manifest:
    """Unless --top-k is given, a log's follows from its rows. Its edits matter once it has edited passages."""
    follows = ["sha256", "top_k"] if stored["settings"].get("top_k") == draft["settings"]["top_k"] else ["sha256"]
    draft = draft | {"data": draft["data"] | {key: stored["data"][key] for key in follows}}
    if all("edits" in manifest["settings"] for manifest in (stored, draft)) or len(stored.get("conditions", ())) > 1:
        return draft
    return draft | {"settings": draft["settings"] | {"edits": edits_of(stored)}}


def _in_settings(stored: Manifest, draft: Manifest) -> Iterator[str]:
    """For the options of one table, see `require_same_options`."""
    pinned = [name for name in _options(Effect.PINNED) if OPTIONS[name].group not in GROUPS_OF_ONE_TABLE]
    if "generation" not in stored:  # only a command that generates takes these, and none has yet
        pinned = [name for name in pinned if OPTIONS[name].group not in ("Decoding", "Self-RAG")]
    now = _values(draft["settings"], pinned)
    for name, before in _values(stored["settings"], pinned).items():
        if before != now[name]:
            yield f"{flag(name)} {before}, not {now[name]}"


def _in_content(stored: Manifest, draft: Manifest) -> Iterator[str]:
    for key, what in _DATA.items():
        before = stored["data"].get(key)
        now = draft["data"][key]
        if before != now:
            yield f"other {what} content" if key.endswith("sha256") else f"{what} {before}, not {now}"
    ids, ids_now = (manifest["data"]["columns"].get("id") for manifest in (stored, draft))
    if bool(ids) != bool(ids_now):  # a log's ids may have names that other files' have not
        yield f"the ids of the column {ids}" if ids else "row numbers for ids"
    for kind in _FITTED:
        if stored.get(kind, {}).get("sha256") != draft.get(kind, {}).get("sha256"):
            yield f"the {kind} {stored[kind]['path']}" if kind in stored else f"no {kind}"
    if "seeds" in draft and "seeds" in stored and stored["seeds"]["sha256"] != draft["seeds"]["sha256"]:
        yield f"other seed questions ({stored['seeds']['source']})"
    if "generation" in stored and stored["generation"]["served_model"] is None and draft["settings"]["server"]:
        yield "local generation"
    for name, sha256 in draft["templates"].items():
        if stored["templates"].get(name, sha256) != sha256:
            yield f"another text of the template {name}"


def _in_definitions(stored: Manifest, draft: Manifest) -> Iterator[str]:
    for key, kind in _DEFINED_ONCE.items():
        for name, entry in draft[key].items():
            if name in stored.get(key, {}) and not is_same_definition(stored[key][name], entry):
                yield f"another definition of the {kind} {name}"


def is_same_definition(stored: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """A function that changes its own state, such as a cache, has had several fingerprints. A built-in one has none."""
    return stored["fingerprints"] == now["fingerprints"] or bool({*stored["fingerprints"]} & {*now["fingerprints"]})


def require_same_generator(path: Path, stored: Manifest, now: Mapping[str, Any]) -> None:
    """For a folder that holds responses. `now` is the manifest's entry `generation`."""
    before = stored.get("generation", {})
    if (name := before.get("served_model")) != now["served_model"]:
        raise another_run(path, f"the served model {name}" if name else "local generation")
    server = before.get("server", {})
    server_now = now.get("server", {})
    # One alias may stand for another model tomorrow. Its folder alone may differ from machine to machine.
    roots = [PurePosixPath(entry["root"]).name for entry in (server, server_now) if "root" in entry]
    if len(set(roots)) > 1:
        raise another_run(path, f"the served model {server['root']}")
    if server.get("penalises") != server_now.get("penalises"):
        raise another_run(path, "a server that may apply --repetition-penalty to other tokens")


def require_same_options(path: Path, stored: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """For a table that holds rows, and the options that change that table alone."""
    for name, before in _values(stored, list(now)).items():
        if before != now[name]:
            raise another_run(path, f"{flag(name)} {before}, not {now[name]}")


def require_same_opening(path: Path, stored: Manifest, opening: str) -> None:
    """For a folder that holds results. Earlier releases left out what a chat template puts before a reply."""
    if stored.get("reply_opening", "") != opening:
        raise another_run(path, "prompts whose reply opens otherwise than this chat template's")


def require_same_dtype(path: Path, stored: Mapping[str, Any], dtype: str) -> None:
    if stored["dtype"] and dtype not in ("auto", stored["dtype"]):
        raise another_run(path, f"--dtype {stored['dtype']}, not {dtype}")


def require_same_hooks(path: Path, stored: Mapping[str, Any], loaded: Mapping[str, Any]) -> None:
    """A hook that changes its own state has had several fingerprints."""
    names = ", ".join(stored["hooks"]) or "none"
    if stored["hooks"] != loaded["hooks"]:
        raise another_run(path, f"other hooks or edits ({names})")
    if loaded["hooks"] and set(stored.get("hook_fingerprints", ())).isdisjoint(loaded["hook_fingerprints"]):
        raise another_run(path, f"hooks or edits that may have done something else ({names})")


def merged_model(path: Path, stored: Mapping[str, Any] | None, loaded: dict[str, Any]) -> dict[str, Any]:
    """The entry to store, if it is the stored model. Beside a server, either may lack its weights' details."""
    if not stored:
        return loaded
    same_name = stored["id"] == loaded["id"]
    if stored["fingerprint"] and loaded["fingerprint"]:
        require_same_dtype(path, stored, loaded["dtype"])
        require_same_hooks(path, stored, loaded)
        if loaded["hooks"]:
            loaded = loaded | {"hook_fingerprints": stored["hook_fingerprints"]}
        if stored.get("family") != loaded.get("family"):
            raise another_run(path, "another --family")
        same = stored["fingerprint"] == loaded["fingerprint"]
    else:
        same = same_name
    if not same:
        what = "other weights or another tokenizer of" if same_name else "the model"
        raise another_run(path, f"{what} {stored['id']}")
    return loaded if loaded["fingerprint"] else dict(stored)


def another_run(path: Path, difference: str) -> InterpError:
    return InterpError(
        f"{path} holds a run made with {difference}, and results must not mix. "
        "Give another --out, or repeat that run's settings, which are in its manifest.json."
    )


# Across runs


def all_but_scales(manifest: Manifest) -> str:
    """Equal for runs that differ only in the factors on their FFNs and heads, as those of a dial do."""
    pinned = [name for name in _options(Effect.PINNED) if not name.startswith("scale_")]
    decoders = {name: entry["fingerprints"][:1] for name, entry in manifest.get("decoders", {}).items()}
    return digest(
        [
            manifest["model"]["fingerprint"],
            [manifest.get(kind, {}).get("sha256") for kind in _FITTED],
            manifest["data"]["top_k"],
            _values(manifest["settings"], pinned),
            [own for own in decoders.values() if own],
        ]
    )


def generation_key(manifest: Manifest, with_adapter: bool, decoding: Mapping[str, Any]) -> str:
    """Equal wherever the same prompt gives the same completion. `decoding` names its decoder."""
    interventions = [name for name, option in OPTIONS.items() if option.group == "Interventions"]
    return digest(
        [
            [manifest["model"][key] for key in ("id", "fingerprint")],
            [manifest["generation"].get(key) for key in ("served_model", "server")],
            manifest["adapter"]["sha256"] if with_adapter and "adapter" in manifest else None,
            _values(manifest["settings"], interventions),
            decoding,
            manifest["settings"].get("contrast") if decoding["decoder"] != "greedy" else None,
            manifest["decoders"].get(decoding["decoder"], {}).get("fingerprints", [])[:1],
        ]
    )


def planned_work_key(settings: Settings, model_id: str, *, is_probe: bool, is_decoded: bool) -> list[Any]:
    """The same before any model is loaded, for counting a study's work. Probes are shared only within a folder."""
    names = ["dtype", "quantize", "chat_template", "repetition_penalty", "scale_ffn", "scale_head", "block_passage"]
    if is_probe:
        names += ["dataset", "top_k", *_options(Effect.PINNED)]
    if is_decoded:
        names += ["decoder", "contrast", "steer", "gate", "random_heads"]
    return [model_id, _values(settings.as_json(), names)]


# Studies and trainings


def deciding(settings: Settings) -> dict[str, Any]:
    """All that decides a study's run: the settings that are not about speed, and the definitions of users' values."""
    names = _options(Effect.PINNED, Effect.CONTENT, Effect.SELECTS, Effect.RECIPE)
    names.append("recompute_activations")  # it changes no result, but released studies have it in their digests
    values = _changed(settings.as_json(), names)
    given = [item for value in vars(settings).values() for item in (value if isinstance(value, tuple) else [value])]
    if own := [fingerprint(item) for item in given if isinstance(item, Extension)]:
        values["definitions"] = own
    return values


def recipe_of(settings: Settings) -> dict[str, Any]:
    """What decides an adapter's weights, beside its examples. The batch size is added once those are counted."""
    names = [name for name in _options(Effect.RECIPE) if name != "train_batch_size"]
    return {name: getattr(settings, name) for name in (*names, "seed")}


def training_differences(begun: Manifest, now: Mapping[str, Any]) -> list[str]:
    """How a training that has a checkpoint differs from the one that is asked for, in so far as that is known yet."""
    before = begun["training"]
    differences = []
    for name, value in now["recipe"].items():
        was = before["recipe"][name]
        if was == value or name == "steps":
            continue
        if name != "processes":
            differences.append(f"{flag(name)} {was}")
        elif "result" not in begun:
            differences.append(f"{was} processes")
    described = {
        "method": f"--method {before['method']}",
        "conditions": f"--condition {','.join(before['conditions'])}",
        "sample": "other questions",
        "examples_sha256": "other examples",
    }
    return differences + [text for key, text in described.items() if now.get(key, before[key]) != before[key]]
