"""Finding an answer in a text. One matcher serves accuracy, following, support, passage spans and edits."""

from interp.core.matching.matcher import Matcher

__all__ = ["Matcher"]
