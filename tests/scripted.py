"""Runs whose responses and sizes are written down, for tests of what is shown."""

import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import interp


def rewrite(folder, table, change):
    rows = change(pd.read_parquet(folder / table))
    schema = pq.read_schema(next((folder / table).glob("*.parquet")))
    shutil.rmtree(folder / table)
    (folder / table).mkdir()
    pq.write_table(pa.Table.from_pandas(rows, schema), folder / table / "part-000000.parquet")


def scripted_run(model, folder, under_false_passages):
    """Every answer is Paris, and every substitute Lyon. With true passages the model is always right."""
    row = {"answers": ["Paris"], "substitute": "Lyon", "passages": ["It is Paris."]}
    rows = [row | {"id": f"q{n}", "question": f"Which is city {n}?"} for n in range(len(under_false_passages))]
    settings = {"condition": "counter-all", "limit": "all", "max_new_tokens": 1, "progress": False}
    unscripted = interp.evaluate(rows, model, **settings)
    shutil.copytree(unscripted.path, folder, dirs_exist_ok=True)

    def scripted(responses):
        given = responses["example_id"].map(lambda id_: under_false_passages[int(id_[1:])])
        return responses.assign(
            text=given.where(responses["condition"] == "counter-all", "Paris"), finish_reason="stop"
        )

    rewrite(folder, "responses", scripted)
    return interp.open_run(folder)


def multiplied(run, folder, times):
    """A run with each example that many times, under new ids."""
    shutil.copytree(run.path, folder)
    for table in ("contexts", "probes", "skipped"):
        rewrite(
            folder,
            table,
            lambda rows: pd.concat([rows.assign(example_id=rows["example_id"] + f"-{n}") for n in range(times)]),
        )
    return interp.open_run(folder)
