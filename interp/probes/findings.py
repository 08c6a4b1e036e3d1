"""Probes in plain sentences."""

import pandas as pd

from interp.display.findings import Sentences, in_percent, questions, rows_where, significance, with_interval
from interp.display.formatting import digits_for, interval, layer_range
from interp.probes.tables import ProbeTables


def score_sentences(run: ProbeTables) -> Sentences:
    for row in rows_where(run.css()):
        size = f"{with_interval(row, 2)} nats (CSS, {questions(row['n'])})"
        yield row, f"Against {row['baseline']}, the target's log-probability moves by {size}."
    margins = run.margin()
    margins = margins[margins["target"].isin(["gold", "substitute"])]  # these two have the same margin
    for row in rows_where(margins.drop_duplicates(["method", "condition"])):
        wins = round(row["gold_wins"] * row["n"])
        labels = {key: row[key] for key in ("method", "condition")}
        yield labels, f"After the cue, the true answer is the likelier on {wins:,} of {questions(row['n'])}."
    yield from attention_sentences(run)


def attention_sentences(run: ProbeTables) -> Sentences:
    for row in rows_where(run.attention(), measure="passages"):
        yield row, f"The passages get {in_percent(row)} of the attention."


def layer_sentences(run: ProbeTables) -> Sentences:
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


def cause_sentences(run: ProbeTables) -> Sentences:
    for row in rows_where(run.against_control(), score="css"):
        size = f"{row['control_mean']:.2f} nats, against {row['mean']:.2f} on the same questions"
        yield row, f"Editing something other than the answer gives a CSS of {size}{significance(row)}."
    for row in rows_where(run.patch_agreement().dropna(subset="mean"), component="ffn"):
        yield row, f"Across layers, the change in PKS and patching the FFN correlate at {with_interval(row, 2)}."
    yield from attribution_sentences(run)


def attribution_sentences(run: ProbeTables) -> Sentences:
    for row in rows_where(run.attribution().dropna(subset="mean"), measure="rank_agreement", by="attention"):
        yield row, f"Attention and leave-one-out rank the passages with a correlation of {with_interval(row, 2)}."


def measure_sentences(run: ProbeTables) -> Sentences:
    for name in run._own_tables:
        for row in rows_where(run.measure_summary(name, axes=())):
            digits = digits_for([row["mean"]], [row["change"]])
            sentence = f"The mean of {name} is {with_interval(row, digits)} on {questions(row['n'])}"
            if pd.notna(row["change"]):
                size = interval(row["change"], row["change_low"], row["change_high"], digits, signed=True)
                sentence += f", a change of {size} from {row['baseline']}{significance(row)}"
            yield row, f"{sentence}."
