"""A paragraph for a paper's methods: what was run on what, how it was tested, and whose work it uses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from interp.app.headline import changes_to_the_model
from interp.app.repeating import commands_of
from interp.app.run_tables import RunTables
from interp.core.files import write_text
from interp.core.text import printable
from interp.data.conditions.names import CONTROL, COUNTER_ALL, COUNTER_MIX, is_noise
from interp.data.named import DATASETS
from interp.display.formatting import counted
from interp.display.typesetting import latex_text, markdown_text
from interp.runs.migrations import edits_of

_CONDITIONS = {
    COUNTER_ALL: "a false answer stands in every passage that held the true one",
    COUNTER_MIX: "it stands in half of those passages",
    CONTROL: "something other than the answer is edited",
}
_EDITS = {
    "sound": "The edits replace the answer in all its forms, and a question whose edit fails the checks is left out.",
    "published": "The edits replace the answer's spellings, with no check of what remains.",
}
# By the table that holds it.
_MEASURES = {
    "probes": "We read each layer's Parametric Knowledge Score (PKS), the target's log-probability and the attention "
    "on each passage.",
    "heads": "Each head has its attention on the passages and its External Context Score (ECS).",
    "accounts": "The logit difference between the true and the false answer is split into the direct term of each "
    "attention head and feed-forward network, with each norm's scale held fixed.",
    "patches": "Activation patching puts one layer's output from the baseline run into the edited one.",
    "maps": "Activation patching copies single spans or heads from one run into the other.",
    "attributions": "Each passage is left out in turn.",
    "signals": "A logistic detector gives each response its risk of being unsupported.",
    "evidence": "An entailment model checks each statement against the passages.",
}
_REDEEP = "ReDeEP (Sun et al., arXiv:2410.11414), for PKS and ECS"
_ENTAILMENT = "Moritz Laurer's DeBERTa-v3 for entailment, and all-MiniLM-L6-v2, for the evidence check"
# By a table, a method, a way of citing, a detector or a decoder that the run has.
_WORKS = {
    "probes": [_REDEEP, "IDEAL-RAG, for CSS"],
    "heads": [_REDEEP],
    "evidence": [_ENTAILMENT],
    "bundled": ["RAGTruth, on whose labels the bundled detector is fitted"],
    "ideal-rag": ["IDEAL-RAG, for the four-stage method"],
    "instructrag": ["InstructRAG (Wei et al., arXiv:2406.13629)"],
    "self-rag": ["Self-RAG, for reflection tokens"],
    "ablation": ["ContextCite (Cohen-Wang et al., 2024), for citing by random ablations"],
    "learned-attention": ["AT2 (Cohen-Wang et al., 2025), for citing by learned attention"],
    "cad": ["CAD (Shi et al., 2023)"],
    "adacad": ["AdaCAD (Wang et al., 2024)"],
}


def write_methods(folder: Path, runs: Sequence[RunTables]) -> None:
    """Write methods.md, methods.tex and repeat.sh. Runs that would get the same paragraph share one."""
    paragraphs = list(dict.fromkeys(map(paragraph_on, runs)))
    works = list(dict.fromkeys(work for run in runs for work in _works(run)))
    commands = list(dict.fromkeys(printable(line) for run in runs for line in commands_of(run)))
    markdown = [
        "## Methods",
        *map(markdown_text, paragraphs),
        "### Works to cite",
        "\n".join(f"- {markdown_text(work)}" for work in works),
        "### To repeat it",
        "\n".join(f"    {line}" for command in commands for line in command.splitlines()),
    ]
    write_text(folder / "methods.md", "\n\n".join(markdown) + "\n")
    latex = [*map(_as_latex, paragraphs), latex_text(f"This builds on: {'; '.join(works)}.")]
    write_text(folder / "methods.tex", "\\paragraph{Methods.}\n" + "\n\n".join(latex) + "\n")
    write_text(folder / "repeat.sh", "\n".join(commands) + "\n")


def _as_latex(paragraph: str) -> str:
    """A hash is longer than a paper's column is wide, so a line may end inside it."""
    return re.sub("([0-9a-f]{8})(?=[0-9a-f]{8})", r"\1\\allowbreak{}", latex_text(paragraph))


def paragraph_on(run: RunTables) -> str:
    parts = (_the_model, _the_data, _the_conditions, _the_measures, _the_tests, _the_versions)
    return " ".join(sentence for part in parts for sentence in part(run))


def _the_model(run: RunTables) -> Iterator[str]:
    model = run.manifest["model"]
    name = run.model_name if PurePath(model["id"]).is_absolute() else model["id"]
    about = [f"revision {model['revision']}"] if model["revision"] else []
    if not about and model["fingerprint"]:
        about.append(f"weights with the fingerprint {model['fingerprint'][:16]}")
    about += filter(None, [model["quantization"], model["dtype"]])
    yield f"We ran {name}" + (f" ({', '.join(about)})." if about else " on a server.")
    for label, change in changes_to_the_model(run):
        yield f"{label}: {change}."


def _the_data(run: RunTables) -> Iterator[str]:
    data = run.manifest["data"]
    sampled = len({*run.contexts["example_id"], *run.skipped["example_id"]})
    unit = "response" if run.contexts["response"].notna().any() else "question"
    size = f"all {counted(sampled, unit)}"
    if sampled < data["questions"]:
        size = f"{sampled:,} of the {counted(data['questions'], unit)} (seed {run.manifest['settings']['seed']})"
    yield f"The data are {size} of {data['name']} (SHA-256 {data['sha256']})."
    if "prompt" in data["columns"]:
        yield "Each prompt is read as the file has it."
    else:
        source = f"retrieved by {data['retriever']}" if data["retriever"] else "from the file"
        yield f"Each has up to {counted(data['top_k'], 'passage')}, {source}."


def _the_conditions(run: RunTables) -> Iterator[str]:
    for row in run.eligibility().to_dict("records"):
        meaning = f", in which {_CONDITIONS[row['condition']]}," if row["condition"] in _CONDITIONS else ""
        sentence = f"The condition {row['condition']}{meaning} has n = {row['eligible']:,}"
        for title, counts in (("left out", row["ineligible"]), ("of those not scored", row["skipped"])):
            if counts:
                reasons = "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())
                sentence += f", with {sum(counts.values()):,} {title} ({reasons})"
        yield f"{sentence}."
    if any(label == "Edits" for label, _ in run.header()):
        yield _EDITS[edits_of(run.manifest)]


def _the_measures(run: RunTables) -> Iterator[str]:
    settings = run.manifest["settings"]
    if len(methods := run._final_texts["method"].unique()):
        way = f"by sampling at temperature {settings['temperature']:g}" if settings.get("temperature") else "greedily"
        limit = f", up to {counted(settings['max_new_tokens'], 'token')}" if settings["max_new_tokens"] else ""
        yield f"Responses were written with the prompts of {', '.join(methods)}, {way}{limit}."
    tables = run._folder.filled_tables()
    yield from (sentence for table, sentence in _MEASURES.items() if table in tables)
    if "probes" in tables and settings["divergence"] == "redeep":
        yield "PKS is computed as in ReDeEP's released code."
    if cited_by := _way_of_citing(run.manifest):
        yield f"Each statement's sources are found by {cited_by}."
    if (threshold := run._how_verdicts_were_given.get("threshold")) is not None:
        yield f"A response is unsupported if the passages contradict it, or from a risk of {threshold:.3f} on."


def _the_tests(run: RunTables) -> Iterator[str]:
    if len(run.risks):
        yield "The 95% intervals come from resampling questions."
        return
    yield "Intervals are 95% over questions: Student's t for means, and Wilson's for shares."
    if run._folder.has_rows("samples"):
        yield "A question's score is the mean of its samples', and such means take Student's t and the t-test."
    if run.contexts["baseline"].notna().any():
        yield (
            "Each condition is paired with its baseline by question, and tested two-sided at 0.05 with the t-test, or "
            "with McNemar's for shares. Tests across layers or heads have Holm's correction."
        )
    if any(map(is_noise, run.contexts["condition"].unique())):
        yield "Conditions with added noise take Wilcoxon's signed-rank test, at 0.01."


def _the_versions(run: RunTables) -> Iterator[str]:
    packages = run.manifest["packages"]
    named = [f"{name} {packages[name]}" for name in ("interp", "torch", "transformers", "scipy") if name in packages]
    yield f"The software was {', '.join(named)}."


def _works(run: RunTables) -> Iterator[str]:
    yield "interp, a toolkit for the mechanistic interpretability of retrieval-augmented generation"
    manifest = run.manifest
    methods = [name.partition("-no-")[0] for name in manifest.get("methods", manifest["settings"]["method"])]
    detector = manifest.get("detection", {}).get("detector")
    for used in (
        *run._folder.filled_tables(),
        *methods,
        _way_of_citing(manifest),
        detector,
        *manifest.get("decoders", ()),
    ):
        yield from _WORKS.get(used or "", ())
    if (named := DATASETS.get(manifest["data"]["name"])) and named.url:
        yield f"{named.description.partition(',')[0]}, for the data ({named.licence})"


def _way_of_citing(manifest: Mapping[str, Any]) -> str | None:
    return next((own["cite_by"] for own in manifest.get("table_options", {}).values() if "cite_by" in own), None)
