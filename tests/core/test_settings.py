import json
from pathlib import Path

import numpy as np
import pytest
import torch

from interp import InterpError
from interp.accounts.settings import AccountOptions, AccountSettings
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
        ({"warmth": None}, "Unknown setting"),
        ({"contrast": float("nan")}, "--contrast must be at"),
        ({"gate": 1}, "--gate must be True or False"),
        ({"topk": 3}, "Did you mean 'top_k'"),
        ({"target": "silver"}, "Choose from: gold"),
        ({"condition": ","}, "at least one"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(InterpError, match=message):
        RunSettings.of(values)


def test_numpys_numbers_and_paths_are_held_as_plain_values():
    given = {
        "seed": np.int64(3),
        "timeout": np.float32(2),
        "contrast": 2,
        "corpus": Path("a/b"),
        "dtype": torch.bfloat16,
    }
    held = json.dumps({name: RunSettings.of(given).as_json()[name] for name in given})
    assert held == '{"seed": 3, "timeout": 2.0, "contrast": 2.0, "corpus": "a/b", "dtype": "bfloat16"}'


def test_a_job_has_only_its_own_options_and_its_own_defaults():
    assert ("confirm_heads" in AccountSettings.options(), "divergence" in AccountSettings.options()) == (True, False)
    with pytest.raises(InterpError, match="Unknown setting 'ablations'"):
        AccountSettings.of({"ablations": 4})
    run = AccountSettings.of({"target": None, "confirm_heads": 3}).for_the_run()
    assert (run.target, run.divergence, run.group(AccountOptions).confirm_heads) == (("decision",), "jsd", 3)
    assert (run.as_json()["confirm_heads"], "ablations" in run.as_json()) == (3, False)
