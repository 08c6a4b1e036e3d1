"""What the latest scoring rules make of contexts that an earlier release built."""

import pandas as pd

from interp.conditions.names import COUNTER_ALL
from interp.conditions.support import is_supported
from interp.data.records import Passage
from interp.results.judging import parts_of


def support_judged_anew(contexts: pd.DataFrame) -> pd.DataFrame:
    supported = [
        is_supported([Passage(**passage) for passage in row["passages"]], parts_of(row))
        for row in contexts.to_dict("records")
    ]
    return contexts.assign(supported=pd.Series(supported, contexts.index, dtype=object))


def leaking_examples(contexts: pd.DataFrame) -> list[str]:
    """Those whose `counter-all` still spells the true answer in a way that the earlier matcher did not know."""
    edited = support_judged_anew(contexts[contexts["condition"] == COUNTER_ALL])
    return edited.loc[edited["supported"].eq(True), "example_id"].tolist()
