"""The controls for a change in PKS: the first target token apart from later ones, and known facts apart from others."""

import numbers
from collections.abc import Iterable

import pandas as pd

from interp.core.errors import InterpError
from interp.core.statistics import Range
from interp.core.statistics.paired import CHANGE, ESTIMATE, summary
from interp.runs.results.arrays import over_layers
from interp.runs.results.pairs import BASELINE, KEYS, LABELS, groups, matrix, test_for

TOKEN_GROUP = "token_group"


def by_token_group(paired: pd.DataFrame) -> pd.DataFrame:
    """Each probe with `pks` of its first token, and again with that of its later ones if it has any."""
    first = paired.assign(pks=paired["first_pks"], pks_baseline=paired["first_pks" + BASELINE], token_group="first")
    longer = paired[paired["later_pks"].notna()]
    later = longer.assign(pks=longer["later_pks"], pks_baseline=longer["later_pks" + BASELINE], token_group="later")
    return pd.concat([first, later]).sort_index(kind="stable")


def controls(paired: pd.DataFrame, known: pd.DataFrame, layers: Iterable[int] | None, limits: Range) -> pd.DataFrame:
    rows = []
    for label, group in groups(paired[paired["baseline"].notna()], KEYS):
        chosen = _chosen(layers, len(group["pks"].iloc[0]))
        layers = chosen  # they may have come from an iterator
        tokens = pd.concat([group.assign(token_group="all"), by_token_group(group)])
        sorted_facts = tokens.merge(known).sort_values("known", kind="stable").rename(columns={"known": "facts"})
        for (facts, token_group), part in pd.concat([tokens.assign(facts="all"), sorted_facts]).groupby(
            ["facts", TOKEN_GROUP]
        ):
            own, baseline = (over_layers(matrix(part["pks" + side])[:, chosen], 1) for side in ("", BASELINE))
            found = summary(own, baseline, test_for(label["condition"]), limits=limits)
            rows.append(label | {"facts": facts, TOKEN_GROUP: token_group, "layers": chosen} | found)
    return pd.DataFrame(rows, columns=[*LABELS, "facts", TOKEN_GROUP, "layers", *ESTIMATE, *CHANGE])


def _chosen(layers: Iterable[int] | None, count: int) -> list[int]:
    if layers is None:
        return list(range(count - max(1, count // 4), count))
    chosen = list(layers) if isinstance(layers, Iterable) else [layers]
    if not chosen or not all(isinstance(layer, numbers.Integral) and 0 <= layer < count for layer in chosen):
        raise InterpError(f"layers takes numbers from 0 to {count - 1}, such as range({count // 2}, {count}).")
    return sorted(set(map(int, chosen)))
