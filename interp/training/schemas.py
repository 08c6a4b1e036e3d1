"""The table of an adapter's examples. docs/run-format.md describes each column."""

import pyarrow as pa

from interp.runs.schemas import IDS, TEXT

TRAINING_EXAMPLES = pa.schema(
    {"example_id": TEXT, "condition": TEXT, "split": TEXT, "prompt_ids": IDS, "completion_ids": IDS}
)
