"""The functions that train an adapter, fit a steering or a detector, and score with a detector."""

from collections.abc import Mapping
from typing import Any, Literal

from interp.app.api.arguments import Folder, absolute, inputs_and_settings, working_folder
from interp.app.api.signatures import with_options
from interp.app.run import Run
from interp.core.errors import InterpError
from interp.core.progress import showing
from interp.detection.compute import run_fit, run_score
from interp.detection.results import Detection
from interp.detection.settings import DetectorFitSettings, DetectSettings
from interp.detection.stored import Detector
from interp.model.adapter import Adapter
from interp.model.steering import Steering
from interp.steering import compute as steering
from interp.steering.settings import SteeringFitSettings
from interp.training.compute import run_training
from interp.training.settings import TrainSettings


@with_options(TrainSettings)
def train(
    dataset: Any = None,
    model: Any = None,
    *,
    out: Folder,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Adapter | None:
    """Train a LoRA adapter for a method's last stage. The model itself stays as it is.

    Args:
        out: The folder in which the adapter is stored, and its training resumed.
        **settings: The options.

    Returns:
        The adapter, for `adapter=` and `exclude=`.
        It is None with `prepare_only=True`, and in all but the first of several processes.
    """
    inputs, chosen = inputs_and_settings(dataset, model, tokenizer, settings, TrainSettings)
    with showing(progress):
        return run_training(chosen, absolute(out), inputs)


@with_options(SteeringFitSettings, one_question=False)
def fit_steering(
    dataset: Any = None,
    model: Any = None,
    *,
    out: Folder,
    toward: Literal["memory", "passages"] = "memory",
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Steering:
    """Choose the heads, and a factor for each, that steer a model towards its memory or towards its passages.

    Heads are ranked on half of the questions. How many, how hard and the gate are chosen on the other half.
    A true passage that is newer than the model's memory looks exactly like a false one, so you choose the direction.

    Args:
        dataset: A data set, or a list of several. `limit` is for each. By default they are demo-facts, demo and
            demo-invented, which need no download.
        out: The folder in which the steering is stored.
        toward: What the model should trust where the two disagree.
        **settings: The options.

    Returns:
        The steering, for `steer=`, `exclude=` and `Model.steer`.
    """
    inputs, chosen = inputs_and_settings(None, model, tokenizer, settings, SteeringFitSettings)
    is_several = isinstance(dataset, list | tuple) and dataset and not isinstance(dataset[0], Mapping)
    datasets = [] if dataset is None else list(dataset) if is_several else [dataset]
    with showing(progress):
        return steering.fit_steering(chosen, datasets, toward, absolute(out), inputs)


@with_options(DetectorFitSettings, one_question=False)
def fit_detector(
    dataset: Any,
    model: Any = None,
    *,
    out: Folder,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Detection:
    """Fit a hallucination detector to labelled responses, and cross-validate it by question.

    Args:
        dataset: A file or a table with a question, passages, a response and a label in each row.
        out: The folder in which the detector is stored.
        **settings: The options.

    Returns:
        The risk of each response and each sentence, from 0 to 1 and out of fold. It can stand for `out`.
    """
    inputs, chosen = inputs_and_settings(dataset, model, tokenizer, settings, DetectorFitSettings)
    with showing(progress):
        return run_fit(chosen, absolute(out), inputs)


@with_options(DetectSettings, one_question=False)
def detect(
    detector: Folder | None = None,
    dataset: Any = None,
    model: Any = None,
    *,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Detection:
    """Give each response, and each of its sentences, a risk of being hallucinated and a verdict. No label is needed.

    Args:
        detector: The `out` of `fit_detector`, or what that returns. By default it is the bundled one, which
            serves any model.
        dataset: A file or a table with passages, a response and any question in each row.
        model: The model that reads the responses. By default it is the detector's.
        out: A folder in which the risks, the citations and their page are stored.
        **settings: The options.

    Returns:
        The risks, from 0 to 1, with their verdicts and evidence. `open_run` of its `folder` has the citations.
    """
    if dataset is None:
        raise InterpError("Give the responses as dataset=, as in interp.detect(dataset='log.jsonl').")
    inputs, chosen = inputs_and_settings(dataset, model, tokenizer, settings, DetectSettings, detector=detector)
    opened = None if detector is None else Detector(detector)
    with showing(progress), working_folder(out) as (path, keep_with):
        detection, _ = run_score(opened, chosen, path, inputs)
        keep_with(detection)
    if out is not None:
        Run(path, detection._selection).write_report()
    return detection
