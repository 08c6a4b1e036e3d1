"""From a study's file to its cells, each of which is one run."""

import math
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path, PurePath
from typing import Any

from interp.accounts.settings import AccountSettings
from interp.app.settings import OPTIONS, EvaluateSettings
from interp.app.studies.figures.choice import SETS
from interp.app.studies.tables import UNTRAINED, WORK
from interp.core.errors import InterpError, first_line, unknown_name
from interp.core.extensions import is_reference, load, name_of
from interp.core.files import digest
from interp.core.options import no_effect
from interp.core.statistics.paired import CHANGE, ESTIMATE
from interp.data.conditions.built_in import with_their_baselines
from interp.data.methods.built_in import last_stage
from interp.model.generation.decoders import decoder_of
from interp.model.names import model_id
from interp.model.settings import DEFAULT_MODEL
from interp.model.steering import DIRECTIONS, MEMORY
from interp.probes.compute import own_measures
from interp.probes.settings import HeadOptions
from interp.runs.engine.effects import Work, unused_options
from interp.runs.identity import deciding
from interp.runs.settings import RunSettings
from interp.steering.settings import SteeringFitSettings
from interp.training.settings import TrainSettings

MAX_RUNS = 10_000
_TOP = ("title", "figures", "models", "settings", "training", "steering", "grid")
_OF_A_RUN = (*EvaluateSettings.options(), "work", "form", "trained_on", "toward")
_OF_THE_MODEL = ("model", "revision", "device", "dtype", "quantize", "family", "chat_template", "batch_size")
_FORMS = ("base", "instruct", "chat")
_PATHS = ("dataset", "corpus", "retriever", "templates", "seed_dataset", "banks", "adapter", "steer")
_COLUMNS = (
    *_OF_A_RUN,
    *ESTIMATE,
    *CHANGE,
    "grid",
    "source",
    "measure",
    "baseline",
    "layer",
    "passage",
    "answer",
    "known",
)


@dataclass(frozen=True)
class SteeringFit:
    settings: RunSettings
    datasets: tuple[str, ...]
    toward: str

    @property
    def name(self) -> str:
        """Of its folder. It changes with whatever changes the fit."""
        return f"{self.toward}-{digest([deciding(self.settings), self.datasets])[:8]}"


@dataclass(frozen=True)
class Cell:
    labels: dict[str, Any]
    settings: RunSettings
    work: tuple[str, ...]
    training: RunSettings | None  # of the adapter that it runs with
    trainings_beside: tuple[
        RunSettings, ...
    ] = ()  # those of its grid, whose questions all of the grid's cells leave out
    steering: SteeringFit | None = None  # the one that it runs with
    steerings_beside: tuple[SteeringFit, ...] = ()  # those of its grid, likewise

    @property
    def key(self) -> str:
        return digest([self.labels, self.work])[:16]

    @cached_property
    def stamp(self) -> str:
        """It changes with whatever changes the cell's results."""
        involved = (self.settings, self.training, *self.trainings_beside)
        steerings = [fit.name for fit in (self.steering, *self.steerings_beside) if fit]
        return digest([*(deciding(settings) for settings in involved if settings), *steerings])[:16]

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.labels.items())


@dataclass(frozen=True)
class Design:
    title: str
    figures: str | None
    cells: list[Cell]


def read_design(path: Path, overrides: Mapping[str, Any]) -> Design:
    """`overrides` replace the file's settings in every run; `model` and `base_model` replace its models."""
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InterpError(f"Cannot read the study {path}: {first_line(error)}. It must be a TOML file.") from error
    try:
        return _design(file, path, dict(overrides))
    except InterpError as error:
        raise InterpError(f"{path}: {error}") from error


def _design(file: dict[str, Any], path: Path, overrides: dict[str, Any]) -> Design:
    _table(file, "the file", _TOP)
    if "figures" in file and file["figures"] not in list(SETS):
        raise unknown_name("figures", str(file["figures"]), SETS)
    shared = _table(file.get("settings", {}), "[settings]", _OF_A_RUN)
    training = _table(file.get("training", {}), "[training]", TrainSettings.options())
    steering = _table(file.get("steering", {}), "[steering]", ("dataset", *SteeringFitSettings.options()))
    models = _list(file.get("models", [shared.get("model", DEFAULT_MODEL)]), "models")
    if "model" in overrides:
        models = [{"model": overrides["model"], "base": overrides.get("base_model")}]
    elif "base_model" in overrides:
        raise InterpError("--base-model goes with --model. Give both.")
    shared = {name: value for name, value in shared.items() if name != "model"}
    overrides = {name: value for name, value in overrides.items() if name not in ("model", "base_model")}
    pairs = [
        _table(model if isinstance(model, dict) else {"model": model}, "models", ("model", "base")) for model in models
    ]
    short_names = Counter(_short_name(pair.get("model")) for pair in pairs)
    alike = {name for name, count in short_names.items() if count > 1}
    grids = _list(file.get("grid", [{}]), "[[grid]]")
    _require_few_enough(len(pairs), grids)
    cells: dict[str, Cell] = {}
    replacing: set[str] = set()
    for number, grid in enumerate(grids, 1):
        own = dict(_table(grid, f"[[grid]] {number}", (*_OF_A_RUN, "name", "each")))
        name = str(own.pop("name", number))
        axes = _table(own.pop("each", {}), "each")
        for pair, (labels, values) in product(pairs, list(_combinations(axes))):
            # What an axis sets stays, or its labels would lie. The label of a data set follows the data.
            fixed = values.keys() - (axes.keys() & {"dataset"})
            free = {key: value for key, value in overrides.items() if key not in fixed}
            replacing |= free.keys()
            given = _beside(path, shared | own | values) | free
            toward = given.pop("toward", None)
            cell = _cell({"grid": name} | labels, pair, alike, given, _beside(path, training))
            cell = _with_steering(cell, toward, path, steering)
            if cells.setdefault(cell.key, cell) != cell:
                raise InterpError(f"Two runs are both called {cell}. Give each grid a name, and each table a label.")
    _require_one_definition(cells.values())
    _require_effect_of(overrides.keys(), replacing, list(cells.values()))
    return Design(str(file.get("title", path.stem)), file.get("figures"), _kept_apart(list(cells.values())))


def _require_few_enough(models: int, grids: Sequence[Any]) -> None:
    """They are counted before any is made."""
    runs = 0
    for number, grid in enumerate(grids, 1):
        axes = _table(_table(grid, f"[[grid]] {number}").get("each", {}), "each")
        runs += models * math.prod(len(_list(items, f"each.{axis}")) for axis, items in axes.items())
    if runs > MAX_RUNS:
        shown = f"{runs:,}" if runs < 10**15 else "far more"
        raise InterpError(f"The grids make {shown} runs, where the limit is {MAX_RUNS:,}. Vary fewer settings.")


def _require_effect_of(overrides: Iterable[str], replacing: Set[str], cells: Sequence[Cell]) -> None:
    """A flag must change at least one run."""
    for name in overrides:
        if name not in replacing:
            raise no_effect(name, "every grid varies it")
        reasons = [_why_unused(name, cell) for cell in cells]
        if all(reasons):
            raise no_effect(name, str(reasons[0]))


def _why_unused(name: str, cell: Cell) -> str | None:
    probes = "probe" in cell.work or bool(cell.settings.measure)
    reads_targets = probes or "account" in cell.work or cell.settings.group(HeadOptions).heads or cell.steering
    targets = cell.settings.target if reads_targets else ()
    work = Work(answers="eval" in cell.work, targets=targets, pks=probes, trains=bool(cell.training))
    return next((reason for names, reason in unused_options(cell.settings, work) if name in names), None)


def _kept_apart(cells: list[Cell]) -> list[Cell]:
    """So that trained and untrained variants answer the same questions, none of which any was trained on."""

    def group(cell: Cell) -> tuple[str, str]:
        return cell.labels["grid"], cell.settings.model

    trainings: dict[tuple[str, str], list[RunSettings]] = defaultdict(list)
    steerings: dict[tuple[str, str], list[SteeringFit]] = defaultdict(list)
    for cell in cells:
        trainings[group(cell)] += [cell.training] if cell.training else []
        steerings[group(cell)] += [cell.steering] if cell.steering else []
    beside = {key: (tuple(dict.fromkeys(trainings[key])), tuple(dict.fromkeys(steerings[key]))) for key in trainings}
    return [
        replace(cell, trainings_beside=beside[group(cell)][0], steerings_beside=beside[group(cell)][1])
        for cell in cells
    ]


def _with_steering(cell: Cell, toward: Any, path: Path, table: Mapping[str, Any]) -> Cell:
    """`table` is the file's `[steering]`. The fit takes only the model from the cell, so other cells share it."""
    settings = cell.settings
    if toward is None or toward == UNTRAINED:
        if not settings.steer and (settings.gate or settings.random_heads is not None):
            raise InterpError(f"{cell} has gate or random_heads, and no steering. Give it `toward` or `steer`.")
        return cell
    if toward not in DIRECTIONS:
        raise unknown_name("toward", str(toward), DIRECTIONS)
    if settings.steer or cell.training or (settings.gate and toward != MEMORY):
        raise InterpError(
            f"In {cell}, `toward` cannot go with steer or trained_on, nor `gate` with passages. Keep one."
        )
    named = table.get("dataset", [])
    datasets = [_beside(path, {"dataset": one})["dataset"] for one in (named if isinstance(named, list) else [named])]
    given = _beside(path, {name: value for name, value in table.items() if name != "dataset"})
    of_the_model = {name: getattr(settings, name) for name in _OF_THE_MODEL}
    fit = SteeringFitSettings.of(given | of_the_model).for_the_run()
    return replace(cell, steering=SteeringFit(fit, tuple(map(str, datasets)), toward))


def _combinations(axes: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """An axis is a setting with its values, or any name with tables of several settings and a `label`."""

    def choice(axis: str, item: Any) -> tuple[Any, Mapping[str, Any]]:
        if not isinstance(item, dict):
            label = ",".join(map(str, item)) if isinstance(item, list) else item
            return label, _table({axis: item}, "each", _OF_A_RUN)
        if axis in _COLUMNS:
            raise InterpError(f"{axis!r} is the name of a column of the results. Give this axis another name.")
        if "label" not in _table(item, f"each.{axis}", (*_OF_A_RUN, "label")):
            raise InterpError(f"Each table of each.{axis} needs a label. Add one.")
        return str(item["label"]), {name: value for name, value in item.items() if name != "label"}

    choices = [[choice(axis, item) for item in _list(items, f"each.{axis}")] for axis, items in axes.items()]
    for chosen in product(*choices):
        labels = {axis: label for axis, (label, _) in zip(axes, chosen, strict=True)}
        yield labels, {name: value for _, values in chosen for name, value in values.items()}


def _cell(
    labels: dict[str, Any], pair: Mapping[str, Any], alike: set[str], given: dict[str, Any], training: Mapping[str, Any]
) -> Cell:
    work = given.pop("work", "eval")
    form = given.pop("form", None)
    trained_on = given.pop("trained_on", UNTRAINED)
    work = work if isinstance(work, list) else [work]
    for kind in work or [""]:
        if kind not in WORK:
            raise unknown_name("work", str(kind), WORK)
    if "account" in work and "target" not in given:
        if "probe" in work:
            raise InterpError("Probes and accounts read different targets by default. Give each a grid, or a target.")
        given["target"] = AccountSettings.options()["target"].default
    if form and form not in _FORMS:
        raise unknown_name("form", str(form), _FORMS)
    named = given.get("model") or pair.get("model")
    if not (weights := pair.get("base") if form == "base" and "model" not in given else named):
        raise InterpError("A model lacks its name or its base. Write {model = ..., base = ...}, or pass --base-model.")
    settings = EvaluateSettings.of(
        given | {"model": weights} | ({"chat_template": form == "chat"} if form else {})
    ).for_the_run()
    _require_known_names(settings)
    names = {"model": named if _short_name(named) in alike else _short_name(named)}
    names["dataset"] = PurePath(settings.dataset).name
    # An axis of users' values is labelled by their names, and not by where they were loaded from.
    for axis, label in labels.items():
        if axis in OPTIONS and OPTIONS[axis].extension and is_reference(str(label)):
            chosen = getattr(settings, axis)
            names[axis] = ",".join(map(name_of, chosen if isinstance(chosen, tuple) else [chosen]))
    labels = labels | names | ({"form": form} if form else {})
    if trained_on == UNTRAINED:
        return Cell(labels, settings, tuple(work), None)
    inherited = {name: value for name, value in vars(settings).items() if name in TrainSettings.options()}
    recipe = TrainSettings.of(
        inherited | {"limit": None, **training, "condition": trained_on, "exclude": None, "example": None}
    ).for_the_run()
    return Cell(labels | {"trained_on": trained_on}, settings, tuple(work), recipe)


def _require_known_names(settings: RunSettings) -> None:
    """A misspelt name shows now, and not after hours of other runs."""
    with_their_baselines(settings.condition)
    decoder_of(settings)
    own_measures(settings)
    for method in settings.method:
        last_stage(method)


def _require_one_definition(cells: Iterable[Cell]) -> None:
    """Runs may share a folder, in which a name stands for one measure."""
    by_name: dict[str, object] = {}
    for measure in (measure for cell in cells for measure in own_measures(cell.settings)):
        if by_name.setdefault(measure.name, measure) is not measure:
            raise InterpError(f"Two measures are both called {measure.name}. Rename one.")


def _short_name(model: Any) -> str:
    return PurePath(model_id(str(model))).name


def _beside(path: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """A file that lies beside the study's is found from anywhere."""
    found = dict(values)
    for name, value in values.items():
        if name in _PATHS and "." in str(value) and (path.parent / str(value)).exists():
            found[name] = path.parent / str(value)
        elif name in OPTIONS and OPTIONS[name].extension:
            items = value if isinstance(value, list) else [value]
            parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
            found[name] = [_reference_beside(path, part) for part in parts]
    return found


def _reference_beside(path: Path, item: Any) -> Any:
    if not (isinstance(item, str) and is_reference(item)):
        return item
    file, _, name = item.strip().rpartition(":")
    near = path.parent / file
    return load(f"{near}:{name}") if near.is_file() else item


def _table(value: Any, where: str, known: Iterable[str] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise InterpError(f"{where} must be a table of keys and values.")
    for key in value:
        if known is not None and key not in known:
            raise unknown_name(f"key in {where}:", key, known)
    return value


def _list(value: Any, where: str) -> Sequence[Any]:
    if not isinstance(value, list) or not value:
        raise InterpError(f"{where} must be a list with at least one entry.")
    return value
