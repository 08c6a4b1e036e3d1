import pytest

from interp import InterpError
from interp.runs.settings import RunSettings


def test_lists_may_be_repeated_or_comma_separated():
    assert RunSettings.of({"condition": ["clean, control", "clean"]}).condition == ("clean", "control")


@pytest.mark.parametrize(("given", "limit"), [("all", None), (None, 50), ("7", 7), (7, 7)])
def test_limit(given, limit):
    assert RunSettings.of({"limit": given}).limit == limit


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"limit": 0}, "--limit"),
        ({"limit": "many"}, "--limit"),
        ({"top_k": 0}, "--top-k must be at least 1"),
        ({"seed": "1"}, "whole number"),
        ({"seed": True}, "whole number"),
        ({"topk": 3}, "Did you mean 'top_k'"),
        ({"target": "silver"}, "Choose from: gold"),
        ({"condition": ","}, "at least one"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(InterpError, match=message):
        RunSettings.of(values)
