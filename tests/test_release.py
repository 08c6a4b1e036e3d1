"""Installed from a wheel or from a git URL, and run far from the checkout, the package has all that it needs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import tiny
from tests.citation_oracle import ROW

ROOT = Path(__file__).parents[1]
# One process runs them all, since each would import torch again.
RUNNER = """
import json, sys
import interp
from interp.app.cli import main
from interp.citations.weights import BUNDLED_WEIGHTS
from interp.detection.stored import BUNDLED_DETECTOR, Detector

assert interp.__file__.startswith(sys.argv[1]), interp.__file__
weights = interp.CitationWeights(BUNDLED_WEIGHTS)
assert Detector(BUNDLED_DETECTOR).base_model == weights.base_model
for arguments in json.loads(sys.argv[2]):
    sys.argv = ["interp", *arguments]
    try:
        main()
    except SystemExit as ended:
        assert ended.code == 0, arguments
"""


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments), "--no-deps"], check=True)


def a_wheel(folder):
    pip("wheel", ROOT, "--wheel-dir", folder)
    return next(folder.glob("interp-*.whl"))


def a_git_url(folder):
    """Of a repository with the checkout's files as they are now, but for those that git ignores."""
    shutil.copytree(ROOT / "interp", folder / "interp")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.org commit -q -m release"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [a_wheel, a_git_url])
def test_an_installed_package_runs_each_job(source, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    pip("install", source(tmp_path / "source"), "--target", site)
    work.mkdir()
    model = "--model", str(shutil.copytree(tiny.STORED / "model", work / "model"))
    short = "--limit", "2", "--max-new-tokens", "2"
    facts, log = str(tiny.STORED / "steered.jsonl"), tiny.write_jsonl(work / "log.jsonl", [ROW])
    commands = [
        ["account", "--dataset", "demo", *model, *short, "--out", "account"],
        ["eval", "--dataset", facts, *model, *short, "--steer", str(tiny.STORED / "steering-1"), "--out", "steered"],
        ["cite", "--dataset", log, *model, "--cite-by", "ablation", "--out", "cited"],
        ["detect", "score", "--dataset", log, *model, "--out", "risks"],
        ["run", "noise-small", "--grid", "ladder", "--dataset", "demo", *model, *short],
        ["run", "steering-small", "--dry-run", *model],
        ["export", "account", "--format", "none"],
    ]
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, str(site), json.dumps(commands)], cwd=work, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    assert (site / "bin/interp").is_file()
    for folder in ("account", "steered", "cited", "risks"):
        assert "function drawExample" in (work / folder / "report.html").read_text()
    assert (work / "runs/noise-small/figures/ladder.tex").is_file()
