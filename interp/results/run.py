"""The results of a run, as labelled tables and figures."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import pandas as pd

from interp.conditions.names import Condition
from interp.errors import InterpError, unknown_name
from interp.files import write_text
from interp.interventions import Interventions
from interp.results import answers as answer_tables
from interp.results import causes as causal_tables
from interp.results import heads as head_tables
from interp.results import overview
from interp.results import probes as probe_tables
from interp.results.contrasts import contrasts
from interp.runs.folder import RunFolder
from interp.runs.schemas import ANALYSES

if TYPE_CHECKING:
    import plotly.graph_objects as go

PAGE = "report.html"
_ROW_KEYS = ("method", "target", "condition", "example_id", "stage", "passage")
_STAGE_ORDER: tuple[str, ...] = ("closed-book", "knowledge", "internal", "external", *answer_tables.LAST_STAGES)
_STAGE_ORDER += ("rationale-seen", "link-seen")


def open_run(path: str | os.PathLike[str]) -> "Run":
    """Open a run folder, finished or not. No model is loaded."""
    return Run(Path(path).expanduser())


class Run:
    """A run's tables and figures. Means come with n and a 95% interval; changes are paired by example.

    docs/python.md lists each table's columns.
    """

    def __init__(self, path: Path, selection: Mapping[str, Sequence[str]] | None = None) -> None:
        """`selection` limits columns such as `example_id` to some values: a folder may hold more than was asked."""
        self.path = path
        self._folder = RunFolder(path)
        self.selection = selection or {}
        manifest = self._folder.manifest()
        if manifest is None:
            raise InterpError(f"{path} is not a run folder: it has no manifest.json. Give the folder that a run wrote.")
        self.manifest = manifest
        self._whole: Run | None = None  # held, since a folder without `out` lasts only as long as that does

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}: {self.model_name} on {self.manifest['data']['name']})"

    def _repr_html_(self) -> str:
        from interp.views.page.rendering import notebook_summary

        return notebook_summary(self)

    @cached_property
    def contexts(self) -> pd.DataFrame:
        """The passages of each example in each condition."""
        return self._read("contexts")

    @cached_property
    def probes(self) -> pd.DataFrame:
        """The stored values of each probe, by layer and token."""
        return self._read("probes")

    @cached_property
    def responses(self) -> pd.DataFrame:
        """The output of each stage, with its prompt's ids."""
        return self._read("responses")

    @cached_property
    def heads(self) -> pd.DataFrame:
        """Each head's scores, by layer and head."""
        return self._read("heads")

    @cached_property
    def patches(self) -> pd.DataFrame:
        """The margin with each layer's output patched."""
        return self._read("patches")

    @cached_property
    def attributions(self) -> pd.DataFrame:
        """The target's log-probability without each passage."""
        return self._read("attributions")

    @cached_property
    def critiques(self) -> pd.DataFrame:
        """Each of Self-RAG's answers, with its scores and whether it was chosen."""
        wanted = "self-rag" in self.selection.get("method", ["self-rag"])
        return self._read("critiques").iloc[: None if wanted else 0]

    @cached_property
    def banks(self) -> pd.DataFrame:
        """The answer-seen outputs on the seed questions, from which the demonstrations are made."""
        return self._folder.read("banks").to_pandas()

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """What could not be run, and why."""
        return self._read("skipped")

    @property
    def model_name(self) -> str:
        return PurePath(self.manifest["model"]["id"]).name

    @property
    def pks_unit(self) -> str:
        return "nats" if self.manifest["settings"]["divergence"] == "jsd" else "ReDeEP's scale"

    @property
    def interventions(self) -> Interventions:
        return Interventions.of(self.manifest["settings"])

    @property
    def has_edits(self) -> bool:
        return any(map(len, self.contexts["edits"]))

    def only(self, example_ids: Iterable[str]) -> "Run":
        """The same run, cut to these examples."""
        kept = set(example_ids).intersection({*self.contexts["example_id"], *self.skipped["example_id"]})
        cut = Run(self.path, {**self.selection, "example_id": sorted(kept)})
        cut._whole = self
        return cut

    def header(self) -> list[tuple[str, str]]:
        """What was run on what, as labelled lines of text."""
        return overview.header(self.manifest, self.contexts, self.skipped, self._conditions)

    def unfinished(self) -> int:
        """How many probes, analyses and final responses are neither stored nor skipped, of those that were begun."""
        if read := self._folder.keys("signals", ["example_id"]):  # a detector's run, which holds nothing else
            return len({*self.contexts["example_id"]} - {id_ for (id_,) in read} - {*self.skipped["example_id"]})
        final = self._texts[self._texts["stage"].isin(answer_tables.LAST_STAGES)]
        by_table = {table: self._read(table, _ROW_KEYS[:4]) for table in ("probes", *ANALYSES)}
        return overview.unfinished(self.contexts, self.skipped, by_table, final)

    def eligibility(self) -> pd.DataFrame:
        """Per condition, how many examples are eligible, and why the others are not."""
        return overview.eligibility(self.contexts, self.skipped, self._conditions)

    def scores(self) -> pd.DataFrame:
        """One row per probe: log-probability, CSS, margin, mean PKS and passage attention."""
        return probe_tables.scores(self._paired)

    def pks(self, by: str | None = None) -> pd.DataFrame:
        """PKS per layer, as the mean over target tokens and then examples, and its paired change.

        PKS is the Jensen-Shannon divergence of the logit lens before and after the FFN: 0 to ln 2 nats.
        `by` splits this and other tables: "answer" into right and wrong, "known" into known and unknown.
        """
        return probe_tables.pks(*self._split(by))

    def mean_pks(self, by: str | None = None) -> pd.DataFrame:
        """PKS and its paired change, as the mean over the layers too."""
        return probe_tables.mean_pks(*self._split(by))

    def css(self, by: str | None = None) -> pd.DataFrame:
        """CSS: the sum over target tokens of |log p_clean - log p_edited|, from 0 up, in nats."""
        return probe_tables.css(*self._split(by))

    def margin(self, by: str | None = None) -> pd.DataFrame:
        """log p(gold) - log p(substitute), in nats. Above 0 the true answer wins."""
        return probe_tables.margin(*self._split(by))

    def attention(self, by: str | None = None) -> pd.DataFrame:
        """Attention probability on the passages, from 0 to 1, as the mean over layers, heads and tokens."""
        return probe_tables.attention(*self._split(by))

    def attention_by_layer(self, view: str = "mass", by: str = "position") -> pd.DataFrame:
        """Attention per layer and passage. `view` is mass, share or per-token; `by` is position or role."""
        return probe_tables.attention_by_layer(self._paired, view, by)

    def against_control(self) -> pd.DataFrame:
        """CSS and the mean change in PKS beside the control's, with a paired test of the difference."""
        return causal_tables.against_control(self._paired)

    def pks_against_control(self) -> pd.DataFrame:
        """The same for the change in PKS of each layer."""
        return causal_tables.pks_against_control(self._paired)

    def rank_heads(self, by: str = "answer_attention") -> pd.DataFrame:
        """Each head's attention on the answer's mentions, its `attention` on the passages and its `ecs`, best first."""
        return head_tables.ranked_heads(self.heads, by)

    def patching(self) -> pd.DataFrame:
        """Per output and layer, the margin that a patch brings back: `change` in nats, `recovery` as a share."""
        return self._patching.copy()

    def patch_agreement(self) -> pd.DataFrame:
        """Spearman's correlation across layers between the change in PKS and patching, and the top layers of each."""
        return self._patch_agreement.copy()

    def passage_effects(self) -> pd.DataFrame:
        """One row per passage: the change in the target's log-probability without it, and its attention."""
        return causal_tables.passage_effects(self.attributions, self.contexts)

    def attribution(self) -> pd.DataFrame:
        """How attention agrees in rank with leave-one-out, and how often each puts the gold passage first."""
        return causal_tables.attribution(self.passage_effects())

    def answers(self) -> pd.DataFrame:
        """One row per final response: its conclusion, and each measure as 1, 0, or NaN where it does not apply."""
        return self._judged.copy()

    def accuracy(self, by: str | None = None) -> pd.DataFrame:
        """Accuracy and strict accuracy from 0 to 1, and ADR in percent on the paired examples. `by` may be "known"."""
        return answer_tables.accuracy(self._judged, _splits(by, ("known",)))

    def rates(self, by: str | None = None) -> pd.DataFrame:
        """Follow rate, recall@k, rejection, memory recall, proof coherence and error patterns, from 0 to 1."""
        return answer_tables.rates(self._judged, _splits(by, ("known",)))

    def closed_book(self) -> pd.DataFrame:
        """Accuracy and strict accuracy without passages, from the answers that decide what the model knows."""
        return answer_tables.closed_book(self._texts, self.contexts)

    def containment(self) -> pd.DataFrame:
        """Clean accuracy by where an answer occurs: in the knowledge text, the passages, both or neither."""
        return answer_tables.containment(self._judged)

    def explain(self, example_id: str) -> pd.DataFrame:
        """One example's stages in order, each final one with its conclusion and whether it is right."""
        self._require_examples([example_id])
        keys = ["example_id", "method", "condition"]
        stages = self._texts[self._texts["example_id"] == example_id]
        verdicts = stages[stages["stage"].isin(answer_tables.LAST_STAGES)][[*keys, "stage"]].merge(
            self._judged[[*keys, "conclusion", *answer_tables.ACCURACIES]]
        )
        stages = stages.merge(verdicts, how="left")
        return stages.sort_values(
            "stage", key=lambda column: column.map(_STAGE_ORDER.index), kind="stable", ignore_index=True
        )

    def compare(self, score: str = "css", across: str = "condition") -> pd.DataFrame:
        """Paired t-tests of a numeric column of `scores()` or `answers()`, between conditions or between methods."""
        if score in answer_tables.ACCURACIES + answer_tables.RATES:
            return contrasts(self._judged, score, across)
        scores = self.scores()
        if score not in (known := scores.columns.drop(["example_id", *probe_tables.LABELS])):
            raise unknown_name("score", score, [*known, *answer_tables.ACCURACIES, *answer_tables.RATES])
        return contrasts(scores, score, across)

    def plot_pks(self, change: bool = True, by: str | None = None) -> "go.Figure":
        from interp.views.figures.scores import pks_figure

        return pks_figure(self.pks(by), change, self.pks_unit, self.model_name)

    def plot_accuracy(self, strict: bool = True) -> "go.Figure":
        from interp.views.figures.scores import accuracy_figure

        return accuracy_figure(self.accuracy(), strict, self.model_name)

    def plot_css(self) -> "go.Figure":
        from interp.views.figures.scores import css_figure

        return css_figure(self.scores(), self.model_name)

    def plot_attention(self, view: str = "mass", by: str = "position", change: bool = False) -> "go.Figure":
        from interp.views.figures.scores import attention_figure

        return attention_figure(self.attention_by_layer(view, by), view, change, self.model_name)

    def plot_control(self) -> "go.Figure":
        from interp.views.figures.causes import control_figure

        return control_figure(self.pks_against_control(), self.pks_unit, self.model_name)

    def plot_heads(self, by: str = "answer_attention") -> "go.Figure":
        from interp.views.figures.causes import heads_figure

        return heads_figure(self.rank_heads(by), by, self.model_name)

    def plot_patching(self) -> "go.Figure":
        from interp.views.figures.causes import patching_figure

        pks = self.only(self.patches["example_id"]).pks()
        return patching_figure(self.patching(), pks, self.pks_unit, self.model_name)

    def plot_attribution(self) -> "go.Figure":
        from interp.views.figures.causes import attribution_figure

        return attribution_figure(self.passage_effects(), self.model_name)

    def write_report(self, path: str | os.PathLike[str] | None = None, *, example: str | Sequence[str] = ()) -> Path:
        """Write the self-contained page, by default as report.html in the run folder.

        Its explorer shows a selection of a large run, which then includes the ids in `example`.
        """
        from interp.views.page.rendering import page

        examples = [example] if isinstance(example, str) else list(example)
        self._require_examples(examples)
        destination = self.path / PAGE if path is None else Path(path).expanduser()
        write_text(destination, page(self, examples))
        return destination

    def _require_examples(self, ids: Iterable[str]) -> None:
        if missing := sorted(set(ids).difference(self.contexts["example_id"]), key=str):
            raise InterpError(f"{self.path} has no example {missing[0]!r}. Its ids are in its `contexts` table.")

    @cached_property
    def _paired(self) -> pd.DataFrame:
        return probe_tables.pair_probes(self._read("probes", probe_tables.COLUMNS_READ), self.contexts)

    @cached_property
    def _patching(self) -> pd.DataFrame:
        return causal_tables.patching(self.patches)

    @cached_property
    def _patch_agreement(self) -> pd.DataFrame:
        return causal_tables.patch_agreement(self.patches, self._paired)

    @cached_property
    def _texts(self) -> pd.DataFrame:
        return self._read("responses", ["example_id", "method", "condition", "stage", "text", "finish_reason"])

    @cached_property
    def _judged(self) -> pd.DataFrame:
        return answer_tables.judge(self._texts, self.contexts.drop(columns="response"), self.critiques)

    def _split(self, by: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The probes that have a label `by`, with it."""
        if not _splits(by, ("answer", "known")):
            return self._paired, ()
        labels = self._judged.assign(answer=self._judged["strict_accuracy"].map({1: "right", 0: "wrong"}))
        keys = ["example_id", "method", "condition"]
        return self._paired.merge(labels[[*keys, by]], on=keys), (str(by),)

    @cached_property
    def _conditions(self) -> list[str]:
        return sorted(
            {*self.contexts["condition"], *self.skipped["condition"]}, key=lambda name: Condition.named(name).place
        )

    def _read(self, table: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        rows = self._folder.read(table, columns).to_pandas()
        if table != "skipped" and rows.duplicated([key for key in _ROW_KEYS if key in rows]).any():
            raise InterpError(
                f"{self.path / table} holds some rows twice, which would count twice. "
                "Remove the parts that were copied into it."
            )
        for column, wanted in self.selection.items():
            if column in rows:
                kept = rows[column].isin(wanted) | rows[column].isna()
                if "stage" in rows and column != "example_id":  # these serve every condition, and several methods
                    kept |= rows["stage"].isin(["knowledge", "closed-book"] + ["internal"] * (column == "condition"))
                rows = rows[kept]

        asked = list(self.selection.get("method", self.manifest["settings"]["method"]))
        places: dict[Any, Callable[[str], Any]] = {
            "condition": lambda name: Condition.named(name).place,
            "method": lambda name: (asked.index(name) if name in asked else len(asked), name),
        }

        def order(column: "pd.Series[Any]") -> "pd.Series[Any]":
            if column.name not in places:
                return column
            names = sorted(column.dropna().unique(), key=places[column.name])
            return column.map({name: place for place, name in enumerate(names)})

        # Sorted, so that not even the last digit of a sum depends on how often the run was interrupted.
        return rows.sort_values([key for key in _ROW_KEYS if key in rows], key=order, ignore_index=True)


def _splits(by: str | None, allowed: tuple[str, ...]) -> tuple[str, ...]:
    if by is not None and by not in allowed:
        raise unknown_name("split", by, allowed)
    return (by,) if by else ()
