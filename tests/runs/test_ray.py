"""Real Ray actors, on loopback."""

import ipaddress
import shutil
import subprocess
import sys

import psutil
import pytest
import torch

import interp
from interp import InterpError
from interp.runs.folder import RunWriter
from interp.runs.settings import RunSettings
from tests import tiny
from tests.account_oracle import AccountOracle
from tests.rows import assert_same_rows

pytestmark = pytest.mark.slow
WORK = {"method": "ralm,instructrag", "limit": 6, "max_new_tokens": 5, "batch_size": 2, "probes": True}
WORK |= {"target": "gold,response", "device": "cpu", "progress": False}


@pytest.fixture(scope="module")
def alone(model_folder):
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 2))  # as each of two workers has: other counts round otherwise
    try:
        return interp.evaluate("demo", model_folder, **WORK)
    finally:
        torch.set_num_threads(threads)


def actors():
    return [child for child in psutil.Process().children(recursive=True) if child.name().startswith("ray::Actor")]


def on_first_rows(monkeypatch, table, action):
    hold, pending = RunWriter.hold, [action]

    def watched(writer, name, rows):
        if name == table and pending:
            pending.pop()()
        hold(writer, name, rows)

    monkeypatch.setattr(RunWriter, "hold", watched)


def test_rows_equal_one_processs_though_workers_are_killed(model_folder, alone, monkeypatch):
    killed, addresses, commands = [], set(), []

    def kill_one():
        for child in psutil.Process().children(recursive=True):
            commands.append(" ".join(child.cmdline()))
            addresses.update(connection.raddr.ip for connection in child.net_connections() if connection.raddr)
        killed.append(actors()[0])
        killed[-1].kill()

    on_first_rows(monkeypatch, "responses", kill_one)
    on_first_rows(monkeypatch, "probes", kill_one)
    monkeypatch.setattr("interp.model.loading._load", None)  # the driver loads no weights
    run = interp.evaluate("demo", model_folder, workers=2, **WORK)
    assert len(killed) == 2
    assert_same_rows(run, alone)
    assert run.manifest["model"] == alone.manifest["model"]
    assert addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)
    assert not [command for command in commands if "dashboard/dashboard.py" in command]
    assert not actors()


@pytest.fixture
def address():
    """Of a cluster in another process."""
    code = """
import ray
from interp.runs.engine.workers.cluster import on_loopback_only
with on_loopback_only():
    print(ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=2**27)["gcs_address"], flush=True)
input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as head:
        try:
            yield head.stdout.readline().strip()
        finally:
            head.communicate("\n")


def test_accounts_are_made_on_workers(model_folder):
    run = interp.account("demo", model_folder, workers=2, limit=3, max_new_tokens=2, progress=False)
    oracle = AccountOracle(interp.load_model(model_folder).network)
    assert len(run.accounts) == 6
    for row in run.accounts.to_dict("records"):
        oracle.check_account(row)


def test_a_running_cluster_and_its_workers_errors(address, model_folder, cli, tmp_path):
    from interp.runs.engine.workers.cluster import on_loopback_only

    broken = shutil.copytree(model_folder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"nothing")
    with on_loopback_only():
        done = cli("pks", "--model", model_folder, "--limit", 2, "--ray-address", address, "--out", "run")
        failed = cli("pks", "--model", broken, "--ray-address", address)
    assert (done.returncode, len(interp.open_run("run").probes)) == (0, 6)
    assert (failed.returncode, "Cannot load the model" in failed.stderr, "Traceback" in failed.stderr) == (
        2,
        True,
        False,
    )


def test_a_restarted_worker_refuses_other_weights(model_folder):
    from interp.runs.engine.workers.actors import Actor, _packed

    actor = Actor(model_folder, _packed(RunSettings()), revision=None, adapter=None, threads=0)
    assert "different weights" in str(actor.call("another fingerprint", "describe"))


@pytest.mark.parametrize(
    ("nodes", "settings", "expected"),
    [
        ([{"CPU": 16}], {"workers": 3}, (3, 5, 0)),
        ([{"CPU": 6}, {"CPU": 6}], {"workers": 3}, (3, 3, 0)),
        ([{}, {"CPU": 6}, {"CPU": 4}], {}, (2, 4, 0)),
        ([{"CPU": 8, "GPU": 2}, {"GPU": 2}], {}, (4, 0, 1)),
        ([{"CPU": 8, "GPU": 2}], {"workers": 4, "device": "cpu"}, (4, 2, 0)),
        ([{"CPU": 8, "GPU": 2}], {"workers": 4}, "need a GPU each"),
        ([{"CPU": 8}], {"device": "cuda"}, "Ray has 0"),
        ([{"CPU": 2}], {"workers": 4}, "need a CPU each"),
        ([{"GPU": 2}], {"device": "cuda:1"}, "cannot be shared"),
    ],
)
def test_sharing_out(nodes, settings, expected):
    from interp.runs.engine.workers.cluster import share_out

    if isinstance(expected, str):
        with pytest.raises(InterpError, match=expected):
            share_out(nodes, RunSettings(**settings))
    else:
        assert share_out(nodes, RunSettings(**settings)) == expected


def test_a_loaded_model_cannot_be_given_to_workers():
    with pytest.raises(InterpError, match="name or folder"):
        interp.probe("demo", tiny.network(), workers=2, limit=1, progress=False)


def test_interventions_and_samples_hold_on_workers(model_folder):
    model = interp.load_model(model_folder, device="cpu")
    ends = interp.Site("residual", 0, at=lambda prompt: [end - 1 for _, end in prompt.spans["passages"]])
    same = {"limit": 2, "max_new_tokens": 4, "temperature": 1, "samples": 2, "probes": True, "progress": False}
    plain = interp.evaluate("demo", model, **same)
    with model.intervene(ends, add=torch.arange(32.0)), model.intervene(interp.Site("ffn", 1, "answer"), scale=-1):
        here = interp.evaluate("demo", model, **same)
        there = interp.evaluate("demo", model, workers=2, **same)
    assert there.responses["text"].tolist() == here.responses["text"].tolist() != plain.responses["text"].tolist()
    assert there.scores()["logprob"].tolist() == pytest.approx(here.scores()["logprob"].tolist(), abs=1e-3)
    model.network.lm_head.weight.data *= 2
    with pytest.raises(InterpError, match="with its weights unchanged"):
        interp.evaluate("demo", model, workers=2, **same)
