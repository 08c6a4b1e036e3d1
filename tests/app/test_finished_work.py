"""Every command that writes, against a folder that is finished, one that is in use, and one of another kind."""

import hashlib
import re
import shutil

import pytest
import torch

import interp
from interp import InterpError
from interp.core.locking import locked
from tests import tiny
from tests.detection.test_detector import ROWS
from tests.runs.test_growing_logs import explorer_data, log
from tests.steered import half_known

pytestmark = pytest.mark.filterwarnings("ignore::interp.InterpWarning")

STUDY = """
models = ["{model}"]
[settings]
condition = "clean"
max_new_tokens = 2
limit = 3
[[grid]]
each.method = ["ralm", "concise"]
"""
SHORT = "--max-new-tokens 2"
# Each with what makes it smaller.
COMMANDS = {
    "pks": ("--limit 3", "--limit 1"),
    "css": ("--limit 3", "--condition counter-all"),
    "attention": ("--limit 3", "--limit 1"),
    "patch": ("--limit 3", "--limit 1"),
    "attribute": ("--limit 3", "--limit 1"),
    "account": (f"--limit 3 {SHORT}", "--limit 1"),
    "eval": (f"--limit 3 {SHORT}", "--limit 1"),
    "explain": (SHORT, "--condition counter-all"),
    "dial": (f"--limit 3 {SHORT} --ffn 1 --factors 0,1,2", "--factors 0,1 --limit 1"),
    "cite": ("--dataset {log}", "--limit 1"),
    "cite check": ("--dataset {log} --ablations 3 --fresh-ablations 3", "--limit 1"),
    "detect score": ("--dataset {log}", "--example r1"),
    "cite fit": (f"--limit 7 --ablations 4 {SHORT}", "--limit 6"),
    "detect fit": ("--dataset {labelled} --baseline-tokens 0", "--limit 4"),
    "steer fit": ("--dataset {known} --max-new-tokens 6 --substitutes lexical", "--limit 20"),
    "train": ("--limit 3 --epochs 1", "--limit 2"),
    "run": ("{study}", "--limit 1"),
}
REFUSE_LESS = ("cite fit", "detect fit", "steer fit", "train", "run")
KINDS = {"run-1": "pks", "study-1": "run", "adapter-1": "train", "detector-1": "detect fit"}
KINDS |= {"steering-1": "steer fit", "citation-weights-1": "cite fit"}


@pytest.fixture(scope="module")
def files(model, model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "study.toml").write_text(STUDY.format(model=model_folder))
    rows = {"log": log(3), "labelled": ROWS[:12], "known": half_known(model)}
    return {name: tiny.write_jsonl(folder / name, own) for name, own in rows.items()} | {"study": folder / "study.toml"}


@pytest.fixture
def command(cli, files, model_folder):
    def run(name, out, more=""):
        model = () if name == "run" else ("--model", model_folder)
        return cli(*f"{name} {COMMANDS[name][0].format(**files)} {more}".split(), *model, "--out", out)

    return run


def contents(folder):
    """Of every file. A page has random names and the latest settings in it, so it counts by its examples and tables."""

    def content(path):
        data = path.read_bytes()
        if path.suffix == ".html":
            data = b"".join(re.findall(rb'(?s)id="explorer-data".*?</script>|<td.*?</td>', data))
        return hashlib.sha256(data).hexdigest()

    return {path.relative_to(folder).as_posix(): content(path) for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_a_finished_folder_loses_nothing(name, command, tmp_path):
    def results():
        """A run's manifest holds the latest command's settings."""
        return {file: own for file, own in contents(out).items() if name in REFUSE_LESS or "manifest" not in file}

    out = tmp_path / "out"
    first = command(name, out)
    assert first.returncode == 0, first.stderr
    finished = results()
    assert (command(name, out).returncode, results()) == (0, finished)
    smaller = command(name, out, COMMANDS[name][1])
    assert (smaller.returncode, results()) == (2 if name in REFUSE_LESS else 0, finished), smaller.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_a_folder_in_use_is_left_alone(name, command, tmp_path):
    with locked(tmp_path / "out"):
        done = command(name, tmp_path / "out")
        assert (done.returncode, "Another process is writing" in done.stderr) == (2, True), done.stderr
        assert contents(tmp_path / "out") == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_a_folder_of_another_kind_is_left_alone(name, command, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/draft.txt").write_text("Mine.")
    folders = [shutil.copytree(tiny.STORED / stored, tmp_path / stored) for stored in KINDS]
    for folder in (*folders, tmp_path / "notes"):  # one of its own kind is of another model, or of other data
        if (name, folder.name) == ("run", "study-1"):
            continue
        before = contents(folder)
        done = command(name, folder)
        assert (done.returncode, contents(folder)) == (2, before), (folder.name, done.stderr)
        assert str(folder) in done.stderr


@pytest.mark.parametrize("first", ["cite", "detect score"])
def test_citing_and_detecting_do_not_share_a_folder(first, command, tmp_path, bare_pages):
    command(first, tmp_path / "out")
    before = contents(tmp_path / "out")
    done = command("cite" if first != "cite" else "detect score", tmp_path / "out")
    assert (done.returncode, "`interp detect`" in done.stderr, contents(tmp_path / "out")) == (2, True, before)


def test_a_steering_never_removes_a_run_that_lies_where_its_work_would(command, tmp_path):
    shutil.copytree(tiny.STORED / "run-1", tmp_path / "out/run")
    assert command("steer fit", tmp_path / "out").returncode == 2
    assert contents(tmp_path / "out/run") == contents(tiny.STORED / "run-1")


@pytest.mark.parametrize(("name", "file"), [("detect fit", "detector.json"), ("cite fit", "citation_weights.json")])
def test_a_finished_fit_refuses_another_model_and_mends_its_own_damage(name, file, command, cli, files, tmp_path):
    out = tmp_path / "out"
    command(name, out)
    finished = contents(out)
    other = tiny.save(tmp_path / "other", seed=1)
    done = cli(*f"{name} {COMMANDS[name][0].format(**files)}".split(), "--model", other, "--out", out)
    assert (done.returncode, contents(out)) == (2, finished)
    (out / file).write_text("{")
    assert (command(name, out).returncode, contents(out)[file]) == (0, finished[file])


def test_the_commands_that_need_no_model_and_a_folder_in_use(cli, tmp_path):
    folder = shutil.copytree(tiny.STORED / "run-1", tmp_path / "run")
    with locked(folder):
        assert "Another process is writing" in cli("pks", "--out", folder, "--edits", "published").stderr
        assert [cli(*words, folder).returncode for words in (["report"], ["export", "--format", "none"])] == [0, 0]
    assert contents(tiny.STORED / "run-1").items() <= contents(folder).items()
    other = shutil.copytree(tiny.STORED / "steering-1", tmp_path / "steering")
    for words in (["report"], ["export", folder, "--format", "none", "--out"]):
        assert (cli(*words, other).returncode, contents(other)) == (2, contents(tiny.STORED / "steering-1"))


def test_a_runs_page_keeps_its_place_in_its_study(command, cli, tmp_path):
    command("run", tmp_path / "study")
    (folder,) = tmp_path.glob("study/runs/*")
    before = contents(tmp_path / "study")
    assert sum(re.search(r"report.*\.html", name) is not None for name in before) == 2
    assert "report-all.html" in cli("report", folder).stdout
    assert before.items() <= contents(tmp_path / "study").items()
    methods = [list(explorer_data(folder / page)["methods"]) for page in ("report.html", "report-all.html")]
    assert methods == [["ralm"], ["concise", "ralm"]]


def test_a_study_with_other_settings_keeps_what_it_was(command, tmp_path, bare_pages):
    command("run", tmp_path / "study")
    before = interp.open_study(tmp_path / "study").table("accuracy")
    figures = contents(tmp_path / "study/figures")
    assert command("run", tmp_path / "study", "--seed 1").returncode == 0
    assert interp.open_study(tmp_path / "study/replaced/1").table("accuracy").equals(before)
    assert contents(tmp_path / "study/replaced/1/figures") == figures


def test_citation_weights_that_were_fitted_anew_at_the_same_path(cli, command, files, tmp_path, bare_pages):
    for job in (["cite"], ["cite", "check", "--ablations", 3, "--fresh-ablations", 3], ["detect", "score"]):
        for seed in (0, 1):
            if not (tmp_path / f"seed-{seed}").exists():
                command("cite fit", tmp_path / f"seed-{seed}", f"--seed {seed}")
            shutil.rmtree(tmp_path / "weights", ignore_errors=True)
            shutil.copytree(tmp_path / f"seed-{seed}", tmp_path / "weights")
            done = cli(*job, "--dataset", files["log"], "--citation-weights", "weights", "--out", job[-1])
            assert (done.returncode, "with the hash" in done.stderr) == ((2, True) if seed else (0, False))


def scaling(factor):
    def hook(module, inputs, output):
        return output * factor

    return hook


def test_a_hook_whose_behaviour_has_changed_reuses_no_row(tmp_path, bare_pages):
    def probe(hook):
        network = tiny.network()
        network.model.layers[1].mlp.register_forward_hook(hook)
        return interp.probe("demo", network, tokenizer=tiny.tokenizer(), limit=1, out=tmp_path, progress=False)

    vector = torch.ones(1)
    first = probe(scaling(vector)).scores()
    assert probe(scaling(torch.ones(1))).scores().equals(first)
    vector *= 2
    for other in (scaling(vector), scaling(0.5)):
        with pytest.raises(InterpError, match="hooks or edits that may have done something else"):
            probe(other)


def test_a_finished_fit_is_not_given_back_for_a_model_with_hooks(tmp_path):
    network = tiny.network()
    settings = {"tokenizer": tiny.tokenizer(), "limit": 7, "ablations": 4, "max_new_tokens": 2, "out": tmp_path}
    interp.fit_citation_weights("demo", network, progress=False, **settings)
    network.model.layers[1].mlp.register_forward_hook(scaling(0.5))
    with pytest.raises(InterpError, match="other hooks or edits"):
        interp.fit_citation_weights("demo", network, progress=False, **settings)


def test_a_hook_that_keeps_notes_is_still_the_same_hook(tmp_path, bare_pages):
    model = interp.load_model(tiny.network(), tiny.tokenizer())
    seen = []
    model.network.model.layers[1].mlp.register_forward_hook(lambda module, *_: seen.append(model.layer_count))
    counts = [len(interp.probe("demo", model, limit=limit, out=tmp_path, progress=False).probes) for limit in (1, 2)]
    assert seen
    assert counts[0] < counts[1]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["nnsight", "transformer_lens"])
def test_an_edit_of_another_library_whose_behaviour_has_changed(library, tmp_path, bare_pages):
    def edited(factor):
        if library == "nnsight":
            from nnsight import TransformersModel

            model = TransformersModel(tiny.network(), tokenizer=tiny.tokenizer(), task="text-generation")
            with model.edit(inplace=True):
                model.model.layers[1].mlp.output = model.model.layers[1].mlp.output * factor
            return model
        from transformer_lens.model_bridge import TransformerBridge

        bridge = TransformerBridge.boot_transformers(tiny.save(tmp_path / "model"))
        bridge.add_hook("blocks.1.mlp.hook_out", lambda value, hook: value * factor)
        return bridge

    settings = {"tokenizer": tiny.tokenizer(), "out": tmp_path / "run", "progress": False}
    for limit in (1, 2):
        interp.probe("demo", edited(0.5), limit=limit, **settings)
    with pytest.raises(InterpError, match="hooks or edits that may have done something else"):
        interp.probe("demo", edited(2.0), limit=2, **settings)
