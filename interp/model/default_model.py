"""Knowing the default model, for which the package brings what others must have fitted."""

from collections.abc import Mapping
from typing import Any

# Of the published weights, in each dtype. A model that was trained further may still bear their name.
_FINGERPRINTS = {
    "float32": "3657e594d41631847412db5952d742dd809c8788fe29d32f8eb9bc463db5fed2",
    "bfloat16": "1dc6e6c8b4ef48bdf049e576bafa3ffc031f63b921dd1e69e039c6a6c22fd41c",
    "float16": "2d3293d7c77f01cf17d56c4a13098ec2cc35916cd912eaade8c9436122ee0155",
}


def is_the_default_model(model: Mapping[str, Any]) -> bool:
    """Whether a manifest's model has the published weights, and no hooks."""
    is_unchanged = not (model["hooks"] or model["quantization"])
    return is_unchanged and model["fingerprint"] in _FINGERPRINTS.values()
