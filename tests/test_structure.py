"""The map in docs/architecture.md is true. The import checks in pyproject.toml hold the rest of it."""

import ast
from pathlib import Path

import pytest

import interp

PACKAGE = Path(interp.__file__).parent
FEATURES = ("accounts", "citations", "detection", "probes", "steering", "training")


def files_with(is_it):
    """The source files that hold such a node of Python's syntax."""
    return {
        file.relative_to(PACKAGE).as_posix()
        for file in PACKAGE.rglob("*.py")
        if any(map(is_it, ast.walk(ast.parse(file.read_text()))))
    }


def called(node):
    """The last name of what is called, or None if this is no call."""
    return getattr(node.func, "attr", getattr(node.func, "id", None)) if isinstance(node, ast.Call) else None


def test_there_are_twelve_packages_and_the_tests_mirror_them():
    packages = {file.parent.name for file in PACKAGE.glob("*/__init__.py")}
    assert packages == {*FEATURES, "app", "core", "data", "display", "model", "runs"}
    assert {file.parent.name for file in Path(__file__).parent.glob("*/test_*.py")} == packages


@pytest.mark.parametrize("feature", FEATURES)
def test_every_feature_has_the_same_files(feature):
    names = {file.stem for file in (PACKAGE / feature).glob("*.py")}
    assert {"settings", "compute", "tables", "views", "command"} <= names


def test_no_feature_calls_the_network_or_hooks_it_by_itself():
    independent_checks = {"app/doctor/oracle.py", "model/family_check.py"}
    of_other_models = {"citations/evidence/hub_models.py", "data/conditions/substitutes/semantic.py"}
    calling = files_with(lambda node: called(node) in ("network", "base_model"))
    assert calling == {*independent_checks, *of_other_models, "training/loss.py", "model/forward/backends/__init__.py"}
    hooking = files_with(lambda node: called(node) in ("register_forward_hook", "register_forward_pre_hook"))
    assert hooking == {
        *independent_checks,
        "model/forward/hooks.py",
        "model/forward/users_calls.py",
        "model/gradients.py",
    }


def test_the_package_uses_no_mocks():
    assert not files_with(lambda node: isinstance(node, ast.ImportFrom) and node.module.startswith("unittest"))


def test_no_package_uses_the_name_of_one_of_its_modules_for_something_else():
    """Importing the module would replace it, so which of the two it is would depend on the order of imports."""
    for file in PACKAGE.rglob("__init__.py"):
        package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
        body = ast.parse(file.read_text()).body
        imports = [node for node in body if isinstance(node, ast.ImportFrom) and node.module != package]
        names = {alias.asname or alias.name for node in imports for alias in node.names}
        names |= {node.name for node in body if isinstance(node, ast.FunctionDef)}
        assert names.isdisjoint(module.stem for module in file.parent.iterdir()), package
