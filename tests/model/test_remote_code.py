"""Code and pickles that come with a model are never run."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import interp
from interp import InterpError


@pytest.fixture
def trapped(model_folder, tmp_path, monkeypatch):
    """A model whose own code would leave a file, for a user who would say yes to any question."""
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    folder, mark = Path(shutil.copytree(model_folder, tmp_path / "model")), tmp_path / "it ran"
    (folder / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(mark)!r}, 'w').close()")
    update(folder / "config.json", auto_map=dict.fromkeys(("AutoConfig", "AutoModel", "AutoModelForCausalLM"), "own.A"))
    update(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.A", "own.A"]})
    yield folder
    assert not mark.exists()


def update(file, **entries):
    file.write_text(json.dumps(json.loads(file.read_text()) | entries))


@pytest.mark.parametrize(
    "backend",
    ["transformers", *(pytest.param(name, marks=pytest.mark.slow) for name in ("transformer-lens", "nnsight"))],
)
def test_a_known_family_runs_on_stock_code(trapped, backend):
    run = interp.evaluate("demo", trapped, backend=backend, limit=1, max_new_tokens=2, probes=True, progress=False)
    assert len(run.answers()) == len(run.probes) == 3


def test_a_family_that_needs_its_own_code_is_refused(trapped):
    update(trapped / "config.json", model_type="own")
    with pytest.raises(InterpError, match="custom code"):
        interp.load_model(trapped)


@pytest.mark.slow
def test_nor_does_a_retriever_run_its_own(trapped):
    update(trapped / "config.json", model_type="own")
    with pytest.raises(InterpError, match="Cannot load the encoder"):
        interp.contexts("demo", retriever=trapped, limit=1, progress=False)


def test_a_pickle_that_holds_code_is_refused(trapped, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "it ran"), "w")

    (trapped / "model.safetensors").unlink()
    (trapped / "pytorch_model.bin").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InterpError, match="hold code, which is never run"):
        interp.load_model(trapped)
