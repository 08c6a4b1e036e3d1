"""Scoring a stored run again, without its model."""

import os
from pathlib import Path

from interp.views.rescoring import rescore_folder
from interp.views.run import Run
from interp.views.study import Study


def rescore(path: str | os.PathLike[str], *, rules: int | None = None) -> Run | Study:
    """Score the responses in a run's or a study's folder by the latest rules, from now on. No model is loaded.

    Only the manifest and the pages change. The stored passages, responses and probes stay as they are.

    Args:
        path: The folder.
        rules: The number of the scoring rules to use instead. 1 brings back the scores of the first release.

    Returns:
        The run, or the study.
    """
    return rescore_folder(Path(path).expanduser(), rules)
