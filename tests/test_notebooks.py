from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

from tests import tiny

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.fixture(scope="module")
def kernel():
    """Shared, since importing torch and transformers takes longer than a notebook does."""
    manager = AsyncKernelManager()
    yield manager
    if manager.has_kernel:
        run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_shows_its_results(path, kernel, model_folder, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    small = {"MODEL": model_folder, "BASE_MODEL": model_folder, "LIMIT": 3, "NEW_TOKENS": 3}
    small |= {"LAYER": 1, "LATE_LAYERS": "1-2", "HEADS": [(1, 3), (2, 0)]}
    subjects = {"Snow": " white", "A white rose": " white", "Coal": " black"}
    prompts = [
        {"prompt": f"{subject} is green. {subject} is", "subject": subject, "target_true": true, "target_new": " green"}
        for subject, true in subjects.items()
    ]
    small["DATA"] = tiny.write_jsonl(tmp_path / "prompts.jsonl", prompts)
    (parameters,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    parameters.source += "".join(f"\n{name} = {value!r}" for name, value in small.items())
    afresh = f"import os; os.chdir({str(tmp_path)!r})\n%reset -f"  # no name is left from the notebook before
    notebook.cells.insert(0, nbformat.v4.new_code_cell(afresh))
    client = NotebookClient(notebook, km=kernel, timeout=300)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    figures = [data["application/vnd.plotly.v1+json"] for data in shown if "application/vnd.plotly.v1+json" in data]
    assert figures
    assert all(figure["data"] for figure in figures)
    assert any("<table" in data.get("text/html", "") for data in shown)
    assert not any("Empty DataFrame" in data.get("text/plain", "") for data in shown)
