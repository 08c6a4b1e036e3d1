"""interp is a guest in its user's process."""

import csv
import inspect
import random
import re
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement

import interp
from interp.core import allocator
from interp.model import cpu
from interp.model.network import hooks_on
from tests import tiny

ROOT = Path(__file__).parents[2]


def settings_of_the_process():
    return [
        csv.field_size_limit(),
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.get_float32_matmul_precision(),
        torch.are_deterministic_algorithms_enabled(),
        torch.backends.mkldnn.enabled,
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    ]


@pytest.fixture
def allocator_calls(monkeypatch):
    if (libc := allocator.glibc()) is None:
        pytest.skip("the allocator is not glibc's")
    calls = []
    monkeypatch.setattr(libc, "mallopt", lambda *arguments: calls.append(arguments))
    return calls


def test_the_library_leaves_the_process_as_it_found_it(model_folder, tmp_path, allocator_calls):
    data = tmp_path / "data.csv"
    data.write_text(
        "question,answer,substitute,context,notes\n" + "".join(f"{n}?,1,2,It is 1.,{'x' * 200_000}\n" for n in "abc")
    )
    before = settings_of_the_process()
    interp.evaluate(data, model_folder, max_new_tokens=2, probes=True, progress=False)
    interp.capture(data, model_folder, positions="all", progress=False)
    interp.train(data, model_folder, epochs=1, out=tmp_path / "adapter", progress=False)
    assert settings_of_the_process() == before
    assert not allocator_calls


def test_the_command_line_tunes_its_own_allocator(cli, allocator_calls):
    cli("--version")
    assert allocator_calls


def test_a_warning_has_its_category_and_the_callers_line():
    rows = [tiny.DEMO[0] | {"substitute": tiny.DEMO[0]["answers"][0]}]
    with pytest.warns(interp.DataWarning, match="substitutes are not used") as caught:
        interp.contexts(rows, progress=False)
    assert [warning.filename for warning in caught if warning.category is interp.DataWarning] == [__file__]
    with warnings.catch_warnings(action="error", category=interp.InterpWarning), pytest.raises(interp.DataWarning):
        interp.contexts(rows, progress=False)


def test_the_command_line_prints_a_warning_as_one_line(cli, tmp_path):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", [tiny.DEMO[0] | {"substitute": tiny.DEMO[0]["answers"][0]}])
    (line,) = [line for line in cli("contexts", "--dataset", data).stderr.splitlines() if "substitutes" in line]
    assert line.startswith("warning: 1 of the file's substitutes")


# The private parts of other packages. Each test fails if a release of theirs drops one, before the bound is raised.


@pytest.mark.parametrize("package", ["torch", "ray", "transformers", "nnsight", "transformer-lens"])
def test_a_package_whose_private_parts_are_used_has_an_upper_bound(package):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = [
        *project["dependencies"],
        *(line for lines in project["optional-dependencies"].values() for line in lines),
    ]
    (requirement,) = [found for found in map(Requirement, listed) if found.name == package]
    assert "<" in {specifier.operator for specifier in requirement.specifier}


def test_no_private_part_of_torch_or_ray_is_used_without_a_test_here():
    source = "".join(file.read_text() for file in (ROOT / "interp").rglob("*.py"))
    used = set(
        re.findall(r"\b(?:torch|ray|cloudpickle)(?:\.\w+)*\._[a-z][\w.]*|\b_(?:global_)?forward_\w*hooks", source)
    )
    assert used == {
        "torch.ops.mkldnn._linear_pointwise",
        "torch._dynamo",  # only its name. tests/model/test_wrappers.py fails if that changes
        "_forward_hooks",
        "_forward_pre_hooks",
        "_global_forward_hooks",
        "_global_forward_pre_hooks",
        "ray._private",  # for ray_constants.ENABLE_RAY_CLUSTER
        "ray._private.node",  # for Node.start_api_server
    }


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_torch_has_the_onednn_product():
    states, weight = torch.randn(3, 8), torch.randn(5, 8)
    torch.testing.assert_close(
        torch.ops.mkldnn._linear_pointwise(states, weight, None, "none", [], ""), states @ weight.T
    )


def test_torch_keeps_each_kind_of_hook_where_it_is_looked_for():
    linear, every = torch.nn.Linear(2, 2), torch.nn.modules.module
    assert (hooks_on(linear), cpu.is_plain_product(linear)) == ([], True)
    for register in (linear.register_forward_hook, linear.register_forward_pre_hook):
        with register(print):
            assert (hooks_on(linear), cpu.is_plain_product(linear)) == ([(": print", print)], False)
    for register in (every.register_module_forward_hook, every.register_module_forward_pre_hook):
        with register(print):
            assert hooks_on(linear) == [("*: print", print)]


def test_ray_still_consults_what_keeps_it_on_loopback():
    from ray._private import node, ray_constants, services

    assert isinstance(ray_constants.ENABLE_RAY_CLUSTER, bool)
    assert "ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    assert "self.start_api_server(" in inspect.getsource(node.Node)
