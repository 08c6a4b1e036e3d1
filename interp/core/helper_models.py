"""The small models that help interp with text. Revisions are pinned, since other weights would give other results."""

from typing import Any, NamedTuple

from interp.core import progress
from interp.core.errors import InterpError, first_line


class Helper(NamedTuple):
    name: str
    revision: str
    auto_class: str  # of transformers


ENCODER = Helper("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", "AutoModel")
TAGGER = Helper("dslim/bert-base-NER", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc", "AutoModelForTokenClassification")
ENTAILMENT = Helper(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "AutoModelForSequenceClassification",
)


def load_helper(helper: Helper, purpose: str, otherwise: str = "") -> tuple[Any, Any]:
    """Its tokenizer, and its network in float32. `purpose` and `otherwise` complete the error where it is absent."""
    import transformers

    name, revision, auto_class = helper
    try:
        with progress.quiet_transformers():
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
            network = getattr(transformers, auto_class).from_pretrained(
                name, revision=revision, use_safetensors=True, dtype="float32"
            )
    except Exception as error:  # the hub's errors share no base class
        raise InterpError(
            f"Cannot get {name}, which {purpose} ({first_line(error)}). Connect once to download it{otherwise}."
        ) from error
    return tokenizer, network
