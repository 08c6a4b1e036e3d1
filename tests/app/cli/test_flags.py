"""No flag is ignored: on every command, each one is refused, or changes what the command computes."""

import inspect
import json
import shutil
import sys
from itertools import count

import pandas as pd
import pytest
from typer.main import get_command

import interp
from interp import InterpError
from interp.app.cli import app
from interp.app.settings import OPTIONS
from interp.core.options import flag
from tests import tiny
from tests.detection.test_detector import rows_of
from tests.steered import half_known, steering_for
from tests.stub_server import serving

pytestmark = pytest.mark.filterwarnings("ignore::interp.InterpWarning")

QUESTIONS = "--dataset {questions} --limit 3"
SHORT = "--max-new-tokens 3"
COMMANDS = {
    **dict.fromkeys(("pks", "css", "attention", "patch", "attribute"), QUESTIONS),
    **dict.fromkeys(("account", "eval"), f"{QUESTIONS} {SHORT}"),
    "explain": "--dataset {questions} --max-new-tokens 30",
    "dial": f"{QUESTIONS} {SHORT} --ffn 1 --factors 0,2",
    "contexts": QUESTIONS,
    "cite": "--dataset {log} --limit 2",
    "cite check": "--dataset {log} --limit 2 --ablations 3 --fresh-ablations 3",
    "cite fit": "--dataset {log} --limit 12 --ablations 4",
    "detect score": "--dataset {log} --limit 2",
    "detect fit": "--dataset {log} --limit 4",
    "steer fit": "--dataset {known} --limit 16 --max-new-tokens 6",
    "train": f"{QUESTIONS} --held-out 1 --learning-rate 0.01",
    "run": "{study}",
}
VALUES = {
    **{"dataset": "{other_data}", "limit": "5", "example": "demo-09", "relation": "odd", "exclude": "{seen}"},
    **{"seed": "1", "top_k": "2", "field": "question=reworded", "encoding": "latin-1", "sheet": "data"},
    **{"corpus": "{corpus}", "retriever": "bm25", "condition": "control", "order": "best-last", "edits": "published"},
    **{"model": "{other_model}", "revision": "v2", "dtype": "bfloat16", "adapter": tiny.STORED / "adapter-1"},
    **{"scale_ffn": "0=0", "scale_head": "0.1=0", "block_passage": "1", "steer": "{steering}", "random_heads": "1"},
    **{"method": "concise", "templates": "{templates}", "seed_dataset": "demo", "banks": tiny.STORED / "run-1"},
    **{"max_new_tokens": "1", "repetition_penalty": "50", "server": "{server}", "server_model": "other"},
    **{"concurrency": "2", "timeout": "5", "retrieve": "never", "retrieve_threshold": "0.9"},
    **{"decoder": "cad", "contrast": "0", "per_cell": "1", "target": "substitute", "divergence": "redeep"},
    **{"measure": "{measure}:total", "confirm_heads": "1", "scale_attention_to_substitute": "1.1=5"},
    **{"cite_by": "leave-one-out", "citation_weights": tiny.STORED / "citation-weights-1", "source_unit": "passage"},
    **{"ablations": "5", "fresh_ablations": "5", "baseline_tokens": "2", "precision": "0.95"},
    **{"lora_rank": "2", "lora_alpha": "2", "lora_dropout": "0.5", "epochs": "1", "learning_rate": "0.1"},
    **{"warmup": "0.5", "train_batch_size": "2", "held_out": "2"},
    **{"device": "cuda:7", "quantize": "4bit", "backend": "nnsight", "family": "llama", "workers": "2"},
    **{"temperature": "2", "top_p": "0.5", "samples": "2"},
    **{"over": "heads", "direction": "noise", "at": "question", "part": "ffn", "confirm": "1"},
    **{"ray_address": "127.0.0.1:1", "batch_size": "1", "substitutes": "lexical"},
}
# These change no result of a tiny run. Each must arrive at the function that acts on it, in this argument.
ARRIVES_AT = {
    **dict.fromkeys(("device", "quantize", "backend", "family"), ("interp.model.loading.load_as_set", 2)),
    **dict.fromkeys(("workers", "ray_address"), ("interp.runs.engine.workers.cluster.connected", 0)),
    "batch_size": ("interp.model.loading.load_as_set", 2),
    **dict.fromkeys(("edits", "substitutes"), ("interp.runs.engine.plan.ContextBuilder", 1)),
    "recompute_activations": ("interp.training.processes.ProcessGroup", 0),
}

# What these ask for shows in no table: explain always answers closed-book, and the other silences a warning.
GRANTED = {("explain", "known"), ("detect score", "allow_trained_questions")}


class Arrived(BaseException):
    pass


def flags_of(name):
    command = get_command(app)
    for word in name.split():
        command = command.commands[word]
    return [parameter.name for parameter in command.params if parameter.name in OPTIONS]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    model = interp.load_model(tiny.STORED / "model")

    def varied(rows):
        return [
            row
            | {"question": row["question"] + " é" * ("ctxs" in row or "label" in row), "reworded": f"Well, {place}?"}
            | {"relation": row.get("relation", "odd" if place % 3 == 1 else "even")}
            for place, row in enumerate(rows)
        ]

    log = [
        row | {"id": f"demo-{place:02}", "passages": [*row["passages"], "It is far. It is old."]}
        for place, row in enumerate(rows_of(tiny.DEMO[:8]))
    ]
    known = [row | {"passages": [*row["passages"], "No.", "Not the café."]} for row in half_known(model)]
    tables = {"questions": tiny.DEMO[:12], "log": log, "known": known, "other_data": list(rows_of(tiny.DEMO[20:30]))}
    tables = {name: varied(rows) for name, rows in tables.items()}
    tables["corpus"] = [{"text": f"Line {number} is here."} for number in range(20)]
    for name, rows in tables.items():
        (folder / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    (folder / "templates").mkdir()
    (folder / "templates/ralm.txt").write_text("Read: {passages}\nAsked: {question}\n[[reply]]\nAnswer:")
    (folder / "measure.py").write_text("import interp\ntotal = interp.Measure('total', lambda c: c.logprobs.sum())")
    study = f'models = ["{tiny.STORED / "model"}"]\n[settings]\nlimit = 2\nmax_new_tokens = 3\ncondition = "clean"'
    (folder / "study").write_text(study)
    seen = [row["question"] for name in ("questions", "log", "known") for row in tables[name][1::3]]
    steering_for(model, folder / "seen", questions=seen)
    steering_for(model, folder / "steering")
    names = {name: folder / name for name in (*tables, "templates", "study", "seen", "steering")}
    with serving(lambda _: "Served.", tokenizer=model.tokenizer) as server:
        other_model = tiny.save(folder / "other_model", seed=1)
        yield names | {"other_model": other_model, "measure": folder / "measure.py", "server": server.url}


def results_in(folder):
    """All that was computed, without the settings that a folder merely records, and without times."""
    tables = {}
    for part in sorted(folder.rglob("*.parquet")):
        key = part.parent.name if part.name.startswith("part-") else part.name
        rows = pd.read_parquet(part).drop(columns="seconds", errors="ignore")
        tables.setdefault(key, []).extend(rows.to_json(orient="records", lines=True).splitlines())
    others = (file for pattern in ("steering.json", "*.safetensors") for file in folder.rglob(pattern))
    found = {name: sorted(rows) for name, rows in tables.items()} | {file.name: file.read_bytes() for file in others}
    for manifest in (json.loads(file.read_text()) for file in sorted(folder.rglob("manifest.json"))):
        training = manifest.get("training", {})
        in_use = manifest.get("detection"), manifest.get("model", {}).get("dtype")
        found.setdefault("manifests", []).append((*in_use, training.get("trials"), training.get("questions")))
    return found


class Trials:
    """Runs a command without and with each flag, every time into a new folder."""

    def __init__(self, cli, files, folder, monkeypatch):
        self._cli, self._files, self._monkeypatch = cli, files, monkeypatch
        self._folders = (folder / str(number) for number in count())

    def ignored(self, name, options):
        plain, expected = self._run(name)
        assert (plain.returncode, self._run(name)[1]) == (0, expected), plain.stderr
        generates = name in ("contexts", "steer fit") or any(expected.get("responses", ()))
        return [option for option in options if not self._has_effect(name, option, expected, generates)]

    def _has_effect(self, name, option, expected, generates):
        if option in ARRIVES_AT:
            return self._arrives(name, option)
        if option in ("max_new_tokens", "repetition_penalty") and not generates:
            folder = next(self._folders)  # it keeps them for the responses that it gains later
            assert self._run(name, *self._words_for(option), "--out", folder)[0].returncode == 0
            return flag(option) in self._run(name, "--out", folder)[0].stderr
        done, found = self._run(name, *self._words_for(option))
        return done.returncode == 2 or found != expected

    def _arrives(self, name, option):
        path, place = ARRIVES_AT[option]

        def spy(*arguments):
            if arguments[place].as_json()[option] != OPTIONS[option].usual:
                raise Arrived
            raise InterpError("It arrived without the option.")

        with self._monkeypatch.context() as patched:
            patched.setattr(path, spy)
            try:
                return flag(option) in self._run(name, *self._words_for(option))[0].stderr
            except Arrived:
                return True

    def _run(self, name, *more):
        out = next(self._folders)
        words = f"{name} {COMMANDS[name]}".format(**self._files).split()
        if name not in ("contexts", "run"):
            words += ["--model", tiny.STORED / "model"]
        done = self._cli(*words, *(["--json"] if name == "contexts" else ["--out", out]), *more)
        assert done.returncode in (0, 2), done.stderr
        found = done.stdout if name == "contexts" else results_in(out)
        shutil.rmtree(out, ignore_errors=True)
        return done, found

    def _words_for(self, option):
        if OPTIONS[option].kind is bool:
            return ["--no-chat-template" if option == "chat_template" else flag(option)]
        return [flag(option), str(VALUES[option]).format(**self._files)]


@pytest.fixture
def ignored_flags(cli, files, tmp_path, monkeypatch, bare_pages):
    return Trials(cli, files, tmp_path, monkeypatch).ignored


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_is_refused_or_has_an_effect(name, ignored_flags):
    assert ignored_flags(name, [one for one in flags_of(name) if (name, one) not in GRANTED]) == []


def test_that_test_finds_an_ignored_flag(ignored_flags, monkeypatch):
    monkeypatch.setattr("interp.runs.engine.experiment.require_effect", lambda *_: None)
    assert ignored_flags("pks", ["contrast", "seed", "timeout"]) == ["contrast", "timeout"]


def test_it_covers_every_command_that_has_settings():
    def names(group, before=()):
        for word, command in group.commands.items():
            yield " ".join([*before, word])
            if hasattr(command, "commands"):
                yield from names(command, (*before, word))

    # The doctor's output is its timings, and its checks are those of `pks`. The --example of a report is its own.
    assert {name for name in names(get_command(app)) if flags_of(name)} == {*COMMANDS, "doctor", "report"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pks --contrast 2", "--contrast has no effect here, since no answer is generated. Leave it out."),
        ("cite --dataset {log} --decoder cad", "the data has every response"),
        ("detect score --dataset {log} --ablations 8", "it is for --cite-by ablation"),
        ("eval --server {server} --quantize 4bit", "the server runs the model"),
        ("eval --per-cell 2 --limit 9", "--per-cell chooses the questions"),
        ("pks --example demo-01 --example demo-02 --limit 1", "--example names more questions"),
        ("cite --dataset {log} --limit 1 --statement 1 --json", "--json gives every statement"),
        ("doctor --sheet data", "demo is no workbook"),
    ],
)
def test_the_refusal_says_why_and_comes_before_any_work(words, message, cli, files, tmp_path):
    done = cli(*words.format(**files).split(), "--model", tiny.STORED / "model")
    assert (done.returncode, message in done.stderr, list(tmp_path.iterdir())) == (2, True, []), done.stderr


def test_a_flag_that_every_grid_varies(tmp_path):
    (tmp_path / "study.toml").write_text("[[grid]]\neach.seed = [1, 2]")
    with pytest.raises(InterpError, match="--seed has no effect here, since every grid varies it"):
        interp.run_study(tmp_path / "study.toml", seed=3, dry_run=True)


def test_probes_and_answers_share_a_folder_in_either_order(model, tmp_path, bare_pages):
    same = {"limit": 2, "max_new_tokens": 2, "out": tmp_path, "progress": False}
    interp.probe("demo", model, **same)
    interp.evaluate("demo", model, contrast=2, **same)
    assert len(interp.probe("demo", model, contrast=2, **same).pks("answer"))
    with pytest.raises(InterpError, match=r"made with --contrast 2\.0, not 3"):
        interp.evaluate("demo", model, contrast=3, **same)


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (interp.evaluate, {"target": "substitute"}),
        (interp.evaluate, {"divergence": "redeep"}),
        (interp.capture, {"decoder": "cad"}),
        (interp.contexts, {"chat_template": False}),
        (interp.probe, {"ablations": 4}),
    ],
)
def test_a_keyword_without_effect(function, keywords):
    with pytest.raises(InterpError, match="has no effect here"):
        function("demo", progress=False, **keywords)


JOBS = [
    *("probe", "evaluate", "account", "patch", "attribute", "dial", "capture", "contexts", "cite", "check_citations"),
    *("fit_citation_weights", "detect", "fit_detector", "fit_steering", "train"),
]


@pytest.mark.parametrize("name", JOBS)
def test_none_stands_for_the_jobs_own_default(name, monkeypatch, tmp_path):
    function = getattr(interp, name)
    module = sys.modules["interp.app.api.running" if name in ("cite", "check_citations") else function.__module__]
    real = module.inputs_and_settings

    def stopping(*arguments, **own):
        raise Arrived(real(*arguments, **own)[1])

    def settings(**keywords):
        own = {"out": tmp_path} if "out" in parameters else {}
        with pytest.raises(Arrived) as arrived:
            function(dataset="demo", **own, **keywords)
        return arrived.value.args[0]

    monkeypatch.setattr(module, "inputs_and_settings", stopping)
    parameters = inspect.signature(function).parameters
    optional = [key for key, one in parameters.items() if key in OPTIONS or key in ("question", "passages")]
    assert settings(**dict.fromkeys(set(optional) - {"dataset"})) == settings()
