"""The risks of a set of responses, as they are returned and as they are stored."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from interp.core.errors import InterpError, first_line
from interp.core.files import atomic
from interp.detection import quality
from interp.detection.quality import BASELINES as BASELINES

RISK_FILES = ("risks.parquet", "sentence_risks.parquet")
RESPONSE_COLUMNS = ["example_id", "question_key", "label", "risk", "length", "logprob"]  # and more, if it has them
SENTENCE_COLUMNS = [
    *("example_id", "start", "end", "text", "label", "risk"),
    *("verdict", "reason", "evidence", "wrong_markers"),
]


@dataclass(frozen=True)
class Detection:
    """From `fit_detector`, whose risks are out of fold, or from `detect`. It can stand for its detector's path.

    Attributes:
        detector: The detector's folder.
        responses: A row for each response: its `risk`, its `verdict` and the `reason` for it, any `wrong_markers` or
            `warning`, the baselines' scores, its `question` and `response`, and the log's own columns.
        sentences: A row for each of their statements, with its `risk`, `verdict`, `reason` and `evidence`.
        skipped: The responses that could not be read, and why.
        cross_validated: Whether each risk is from a detector that has not seen its question.
        folder: The run folder with the citations, for `open_run`. Without `out`, it lasts as long as this does.
    """

    detector: Path
    responses: pd.DataFrame
    sentences: pd.DataFrame
    skipped: pd.DataFrame
    cross_validated: bool
    folder: Path | None = None

    def __fspath__(self) -> str:
        return str(self.detector)

    def __repr__(self) -> str:
        return f"Detection({str(self.detector)!r}: {len(self.responses):,} responses)"

    @property
    def _selection(self) -> dict[str, list[str]]:
        """Its responses, of a run folder that may hold more."""
        return {"example_id": [*self.responses["example_id"], *self.skipped["example_id"]]}

    def auc(self, by: str | None = None) -> pd.DataFrame:
        """Give the AUC, from 0 to 1: the chance that a hallucinated response outranks a faithful one.

        Args:
            by: A column of `responses`, such as the model that wrote each. The AUC is then within each of its values.

        Returns:
            One row for the detector and one for each baseline, with the detector's `lead` over it and its
            `average_precision`. It is empty unless both labels occur.
        """
        return quality.response_aucs(self.responses, by)

    def sentence_auc(self) -> pd.DataFrame:
        """Give the AUC over sentences, from 0 to 1.

        Returns:
            The rows of `auc`. It is empty unless the labels have spans.
        """
        return quality.sentence_aucs(self.responses, self.sentences)

    def calibration(self) -> pd.DataFrame:
        """Set the risks against the labels. If they are calibrated, a risk of 0.3 is hallucinated 3 times in 10.

        Returns:
            One row per band of risks: its mean `risk`, and the `mean` share that is labelled hallucinated.
        """
        return quality.calibration(self.responses)

    def verdict_quality(self) -> pd.DataFrame:
        """Give the share of "unsupported" verdicts that are right, and that of hallucinations that get one.

        Returns:
            The rows `precision` and `recall`, from 0 to 1. It is empty without labels or without verdicts.
        """
        return quality.verdict_quality(self.responses)


def write_risks(folder: Path, responses: pd.DataFrame, sentences: pd.DataFrame) -> None:
    for name, table in zip(RISK_FILES, (responses, sentences), strict=True):
        with atomic(folder / name) as draft:
            table.to_parquet(draft, index=False)


def read_risks(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those of the responses and of their sentences. Both are empty if the folder has none."""
    if not all((folder / name).is_file() for name in RISK_FILES):
        return pd.DataFrame(columns=RESPONSE_COLUMNS), pd.DataFrame(columns=SENTENCE_COLUMNS)
    try:
        responses, sentences = (pd.read_parquet(folder / name) for name in RISK_FILES)
    except (OSError, pa.ArrowException) as error:
        raise InterpError(
            f"The risks in {folder} are damaged ({first_line(error)}). Repeat the command, which keeps its signals."
        ) from error
    return responses, sentences.reindex(columns=SENTENCE_COLUMNS)  # a stored table may have only the first six
