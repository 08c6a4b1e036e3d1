"""A run's results in plain sentences, computed from its tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from interp.metrics.statistics import SIGNIFICANCE
from interp.results.run import RunTables
from interp.views.account_findings import account_sentences
from interp.views.formatting import counted, digits_for, interval, layer_range

Sentences = Iterator[tuple[Mapping[str, Any], str]]


def findings(run: RunTables) -> dict[str, str]:
    """A paragraph for each method and condition, under its name."""
    found = [*_answers(run), *account_sentences(run), *_probes(run), *_layers(run), *_causes(run), *_own_measures(run)]
    return _paragraphs(found)


def account_findings(run: RunTables) -> dict[str, str]:
    """The same of its accounts alone."""
    return _paragraphs(list(account_sentences(run)))


def _paragraphs(found: list[tuple[Mapping[str, Any], str]]) -> dict[str, str]:
    several = len({row["method"] for row, _ in found}) > 1
    targets = {row["target"] for row, _ in found if "target" in row}
    paragraphs: dict[str, list[str]] = {}
    for row, sentence in found:
        name = f"{row['method']}, {row['condition']}" if several else row["condition"]
        prefix = f"Target {row['target']}: " if "target" in row and targets not in ({"gold"}, {"decision"}) else ""
        paragraphs.setdefault(name, []).append(prefix + sentence)
    return {name: " ".join(sentences) for name, sentences in paragraphs.items()}


def _rows(table: pd.DataFrame, **wanted: str) -> list[dict[str, Any]]:
    return [row for row in table.to_dict("records") if all(row[key] == value for key, value in wanted.items())]


def _estimate(row: Mapping[str, Any], digits: int, scale: float = 1) -> str:
    return interval(row["mean"] * scale, row["low"] * scale, row["high"] * scale, digits)


def _percent(row: Mapping[str, Any]) -> str:
    centre, _, ends = _estimate(row, 1, 100).partition(" ")
    return f"{centre}% {ends}".strip()


def _questions(n: int) -> str:
    return counted(n, "question")


def _verdict(row: Mapping[str, Any]) -> str:
    if pd.isna(row["p"]):
        return ""
    verdict = "significant" if row["p"] < SIGNIFICANCE[row["test"]] else "not significant"
    return f"; the difference is {verdict}"


def _answers(run: RunTables) -> Sentences:
    for row in _rows(run.accuracy(), measure="strict_accuracy"):
        sentence = f"The model concludes with the right answer on {_percent(row)} of {_questions(row['n'])}"
        if pd.notna(row["baseline"]):
            sentence += f", against {row['baseline_mean']:.1%} of the same ones under {row['baseline']}{_verdict(row)}"
        yield row, f"{sentence}.{_endings(row)}"
    for row in _rows(run.rates(), measure="follow_rate"):
        yield row, f"It gives the false answer on {_percent(row)}."
    for row in _rows(run.rates(), measure="both_rate"):
        if row["mean"]:
            yield row, f"It names both answers on {_percent(row)}."


def _endings(row: Mapping[str, Any]) -> str:
    cut_off = f" The token limit cut off {counted(row['cut_off'], 'response')}." if row["cut_off"] else ""
    if not row["unfinished"]:
        return cut_off
    return f"{cut_off} Unfinished inside a <think> block: {counted(row['unfinished'], 'response')}."


def _probes(run: RunTables) -> Sentences:
    for row in _rows(run.css()):
        size = f"{_estimate(row, 2)} nats (CSS, {_questions(row['n'])})"
        yield row, f"Against {row['baseline']}, the target's log-probability moves by {size}."
    margins = run.margin()
    margins = margins[margins["target"].isin(["gold", "substitute"])]  # these two have the same margin
    for row in _rows(margins.drop_duplicates(["method", "condition"])):
        wins = round(row["gold_wins"] * row["n"])
        labels = {key: row[key] for key in ("method", "condition")}
        yield labels, f"After the cue, the true answer is the likelier on {wins:,} of {_questions(row['n'])}."
    for row in _rows(run.attention(), measure="passages"):
        yield row, f"The passages get {_percent(row)} of the attention."


def _layers(run: RunTables) -> Sentences:
    for _, rows in run.pks().dropna(subset="change").groupby(["method", "target", "condition"], sort=False):
        peak = rows.loc[rows["change"].abs().idxmax()]
        size = interval(peak["change"], peak["change_low"], peak["change_high"], 4, signed=True)
        tested = f"; {rows['significant'].sum()} of {len(rows)} layers change significantly" if peak["n"] > 1 else ""
        yield peak, f"PKS changes most at layer {peak['layer']}, by {size}{tested}."
    for _, rows in run.pks_controls().groupby(["method", "target", "condition"], sort=False):
        yield rows.iloc[0], pks_controls_sentence(rows)


def pks_controls_sentence(rows: pd.DataFrame) -> str:
    """For one condition's rows of `Run.pks_controls`."""
    places = {
        ("all", "first"): "on the first token",
        ("all", "later"): "on later ones",
        ("known", "all"): "on known facts",
        ("unknown", "all"): "on unknown ones",
    }
    by_place = {(row["facts"], row["token_group"]): row for row in rows.to_dict("records")}
    changes = [
        f"{interval(row['change'], row['change_low'], row['change_high'], 3, signed=True)} {words}"
        for place, words in places.items()
        if (row := by_place.get(place))
    ]
    return f"In {layer_range(rows['layers'].iloc[0])} the change is {', '.join(changes)}."


def _causes(run: RunTables) -> Sentences:
    for row in _rows(run.against_control(), score="css"):
        size = f"{row['control_mean']:.2f} nats, against {row['mean']:.2f} on the same questions"
        yield row, f"Editing something other than the answer gives a CSS of {size}{_verdict(row)}."
    for row in _rows(run.patch_agreement().dropna(subset="mean"), component="ffn"):
        yield row, f"Across layers, the change in PKS and patching the FFN correlate at {_estimate(row, 2)}."
    for row in _rows(run.attribution().dropna(subset="mean"), measure="rank_agreement", by="attention"):
        yield row, f"Attention and leave-one-out rank the passages with a correlation of {_estimate(row, 2)}."


def _own_measures(run: RunTables) -> Sentences:
    for name in run._own_tables:
        for row in _rows(run.measure_summary(name, axes=())):
            digits = digits_for([row["mean"]], [row["change"]])
            sentence = f"The mean of {name} is {_estimate(row, digits)} on {_questions(row['n'])}"
            if pd.notna(row["change"]):
                size = interval(row["change"], row["change_low"], row["change_high"], digits, signed=True)
                sentence += f", a change of {size} from {row['baseline']}{_verdict(row)}"
            yield row, f"{sentence}."
