"""The functions that show data, without any language model."""

from typing import Any

import pandas as pd

from interp.app.api.arguments import inputs_and_settings
from interp.app.api.signatures import with_options
from interp.app.listing import listing_plan
from interp.app.settings import ListingSettings
from interp.core.progress import showing
from interp.data.named import DATASETS, find_local


@with_options(ListingSettings)
def contexts(dataset: Any = None, *, progress: bool = True, **settings: Any) -> pd.DataFrame:
    """Build the passages of each condition, with their edits. A log is read as `cite` and `detect` read it.

    Args:
        **settings: The options.

    Returns:
        The `contexts` table of a run. Its `attrs["skipped"]` lists the examples that are not eligible, and why.
    """
    inputs, chosen = inputs_and_settings(dataset, None, None, settings, ListingSettings)
    with showing(progress):
        plan = listing_plan(inputs.source, chosen)
    table, _ = plan.frames()
    table.attrs["skipped"] = [
        {"example_id": skip.example_id, "condition": skip.condition, "reason": skip.reason}
        | ({"detail": skip.detail} if skip.detail else {})
        for skip in plan.ineligible
    ]
    return table


def datasets() -> pd.DataFrame:
    """List the data sets that have a name.

    Returns:
        One row for each, with its source, its licence, and its `path` if it is on this machine.
    """
    return pd.DataFrame(
        {
            "name": name,
            "description": named.description,
            "licence": named.licence,
            "source": named.url or "the package",
            "path": str(path) if (path := find_local(name)) else None,
        }
        for name, named in DATASETS.items()
    )
