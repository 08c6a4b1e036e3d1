"""Comparing two runs bit for bit."""

import numpy as np
import pandas as pd


def assert_same_rows(first, second):
    for table in ("contexts", "probes", "responses", "critiques", "banks", "skipped"):
        assert_same_table(getattr(first, table), getattr(second, table))


def assert_same_table(first, second):
    pd.testing.assert_frame_equal(*(table.map(lambda cell: repr(_deep(cell))) for table in (first, second)))


def _deep(cell):
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return [_deep(item) for item in cell] if isinstance(cell, list) else cell


def assert_close(found, expected, tolerance=1e-4):
    """Two tables with the same rows, but for rounding."""
    assert list(found.columns) == list(expected.columns)
    assert len(found) == len(expected) > 0
    for column in expected:
        for one, other in zip(found[column], expected[column], strict=True):
            one, other = (np.array(np.asarray(value).tolist()) for value in (one, other))
            if other.dtype == object and other.size and isinstance(other.flat[0], np.ndarray):
                one, other = np.stack(one), np.stack(other)
            if other.dtype.kind == "f":
                np.testing.assert_allclose(one, other, atol=tolerance, rtol=0, err_msg=column)
            else:
                assert one.tolist() == other.tolist(), column
