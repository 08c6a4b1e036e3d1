"""What changes a result. Whatever reuses, extends or compares stored work asks here.

Each option declares its `Effect`. Data, weights, prompts and users' functions count by content.
The digests that name folders leave out what has its default, so that a new option renames nobody's folder.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from interp.core.errors import InterpError
from interp.core.extensions import Extension
from interp.core.files import digest
from interp.core.fingerprints import fingerprint
from interp.core.manifests import Manifest
from interp.core.options import Effect, Option, flag
from interp.core.settings import as_json
from interp.model import interventions
from interp.runs.migrations import edits_of
from interp.runs.settings import RunSettings

_DATA = {"sha256": "data", "top_k": "--top-k", "retriever": "--retriever", "corpus_sha256": "--corpus"}
# A folder holds one definition of each. A measure is not among them: each of its definitions has its own table.
_DEFINED_ONCE = {"conditions": "condition", "methods": "method", "decoders": "decoder"}
_FITTED = ("adapter", "steering")


Options = Mapping[str, Option]


def _with_effect(options: Options, *effects: Effect) -> dict[str, Option]:
    return {name: option for name, option in options.items() if option.effect in effects}


def _named(*names: str) -> dict[str, Option]:
    return {name: RunSettings.options()[name] for name in names}


def _values(settings: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """An option that a manifest does not state has the default of its group, but for the edits."""
    stated = {**settings, "edits": edits_of({"settings": settings})}
    return {name: stated.get(name, as_json(option.usual)) for name, option in options.items()}


def _changed(settings: Mapping[str, Any], options: Options) -> dict[str, Any]:
    unstated = _values({}, options)
    return {name: value for name, value in _values(settings, options).items() if value != unstated[name]}


# One run folder


def folder_key(
    draft: Manifest, options: Options, model_id: str, template_hashes: Mapping[str, str], **more: str
) -> str:
    """Runs with one key share a folder by default. `template_hashes` are those of all the packaged names."""
    settings = draft["settings"]
    changed = _changed(
        settings, _with_effect(options, Effect.PINNED) | _named("seed_dataset", "banks", "server_model", "revision")
    )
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


def require_same_run(path: Path, stored: Manifest, draft: Manifest, options: Options, *, is_log: bool = False) -> None:
    """Refuse to add rows that were made otherwise than the stored ones. `merged_model` does so for the model.

    Of a log, the file may differ. Its rows are then compared one by one.
    """
    if is_log:
        draft = _with_the_stored_file(stored, draft)
    for difference in (
        *_in_settings(stored, draft, options),
        *_in_content(stored, draft),
        *_in_definitions(stored, draft),
    ):
        raise another_run(path, difference)


def _with_the_stored_file(stored: Manifest, draft: Manifest) -> Manifest:
    """Unless --top-k is given, a log's follows from its rows. Its edits matter once it has edited passages."""
    follows = ["sha256", "top_k"] if stored["settings"].get("top_k") == draft["settings"]["top_k"] else ["sha256"]
    draft = draft | {"data": draft["data"] | {key: stored["data"][key] for key in follows}}
    if all("edits" in manifest["settings"] for manifest in (stored, draft)) or len(stored.get("conditions", ())) > 1:
        return draft
    return draft | {"settings": draft["settings"] | {"edits": edits_of(stored)}}


def _in_settings(stored: Manifest, draft: Manifest, options: Options) -> Iterator[str]:
    """For the options of one table, see `require_same_options`."""
    pinned = {name: option for name, option in _with_effect(options, Effect.PINNED).items() if not option.of_one_table}
    if "generation" not in stored:  # only a command that generates takes these, and none has yet
        pinned = {name: option for name, option in pinned.items() if option.group not in ("Decoding", "Self-RAG")}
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


def require_same_options(path: Path, stored: Mapping[str, Any], now: Mapping[str, Any], options: Options) -> None:
    """For a table that holds rows, and the options that change that table alone."""
    for name, before in _values(stored, {name: options[name] for name in now}).items():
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
        same = same_name and stored["revision"] == loaded["revision"]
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
    pinned = _with_effect(RunSettings.options(), Effect.PINNED)
    del pinned["scale_ffn"], pinned["scale_head"]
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
    return digest(
        [
            [manifest["model"][key] for key in ("id", "fingerprint")],
            [manifest["generation"].get(key) for key in ("served_model", "server")],
            manifest["adapter"]["sha256"] if with_adapter and "adapter" in manifest else None,
            _values(manifest["settings"], _named(*interventions.NAMES)),
            decoding,
            manifest["settings"].get("contrast") if decoding["decoder"] != "greedy" else None,
            manifest["decoders"].get(decoding["decoder"], {}).get("fingerprints", [])[:1],
        ]
    )


def planned_work_key(settings: RunSettings, model_id: str, *, is_probe: bool, is_decoded: bool) -> list[Any]:
    """The same before any model is loaded, for counting a study's work. Probes are shared only within a folder."""
    names = ["dtype", "quantize", "chat_template", "repetition_penalty", "scale_ffn", "scale_head", "block_passage"]
    if is_probe:
        names += ["dataset", "top_k", *_with_effect(settings.options(), Effect.PINNED)]
    if is_decoded:
        names += ["decoder", "contrast", "temperature", "top_p", "steer", "gate", "random_heads"]
    return [model_id, _values(settings.as_json(), _named(*names))]


# Studies


def deciding(settings: RunSettings) -> dict[str, Any]:
    """All that decides a study's run: the settings that are not about speed, and the definitions of users' values."""
    options = _with_effect(settings.all_options, Effect.PINNED, Effect.CONTENT, Effect.SELECTS, Effect.RECIPE)
    values = _changed(settings.as_json(), options)
    given = [*settings.condition, settings.family, *settings.method, settings.decoder, *settings.measure]
    if own := [fingerprint(item) for item in given if isinstance(item, Extension)]:
        values["definitions"] = own
    return values
