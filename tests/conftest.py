import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import interp
from tests import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)

_DATA = os.environ.get("INTERP_DATA_DIR")


def pytest_collection_finish():
    gc.freeze()  # the imported libraries hold a million objects, which each full collection would walk


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_data(tmp_path_factory):
    os.environ.pop("INTERP_DATA_DIR", None)  # not on import, or xdist's workers would never see it
    os.environ["INTERP_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if not _DATA:
        pytest.skip("INTERP_DATA_DIR does not name a folder of real data sets")
    return Path(_DATA).resolve()


@pytest.fixture(scope="session")
def model():
    return interp.load_model(tiny.network(), tiny.tokenizer())


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture(scope="session")
def run(model, tmp_path_factory):
    """Twelve questions in the default conditions, with both targets. Read it; do not write to it."""
    out = tmp_path_factory.mktemp("runs") / "run"
    return interp.probe("demo", model, limit=12, seed=2, target="gold,substitute", out=out, progress=False)


@pytest.fixture(params=["own loop", "stock generate"])
def either_loop(request, monkeypatch):
    """A CPU generates with the first wherever it can, and a GPU with the second."""
    if request.param == "stock generate":
        monkeypatch.setattr("interp.model.generation.local.LocalGenerator._has_own_loop", lambda *_: False)


@pytest.fixture
def bare_pages(monkeypatch):
    """For tests that never read report.html: drawing it would take most of their time."""
    monkeypatch.setattr("interp.app.page.rendering.page", lambda run, examples: "")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run `interp ...` in this process, from an empty folder."""
    from interp.app.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["interp", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return invoke
