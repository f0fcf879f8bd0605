"""A real scheduler and worker processes on loopback, each in a folder of its own."""

import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import isl_envs
from isl_envs.training import StudyFailed, run_study
from isl_envs.training.study import saving

distributed = pytest.importorskip("distributed")

QUICK = {"jobs": 1, "report": False, "quiet": True}


@pytest.fixture
def cluster(tmp_path_factory):
    """A client, and a function that starts one more worker."""
    workers = []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 0}
    with distributed.LocalCluster(**options) as local, distributed.Client(local) as client:

        def add_worker(nanny=False, **environment):
            home = tmp_path_factory.mktemp("worker")
            command = [
                sys.executable,
                "-m",
                "dask",
                "worker",
                local.scheduler_address,
                "--nanny" if nanny else "--no-nanny",
            ]
            command += ["--host", "127.0.0.1", "--nthreads", "2", "--local-directory", home]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            workers.append(subprocess.Popen(command, cwd=home, env=os.environ | environment))
            client.wait_for_workers(len(workers), timeout=120)
            return workers[-1]

        yield client, add_worker
        for worker in workers:
            for child in psutil.Process(worker.pid).children(recursive=True):
                child.kill()
            worker.kill()
            worker.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster, with_rule, contents):
    client, add_worker = cluster
    study = with_rule("time.sleep(0.05); new = members.mean(axis=0)")
    victim, _ = add_worker(), add_worker()
    done_at_loss = []

    def kill_once_under_way():
        while not (done := list(Path("remote").glob("runs/*/*/*.npz"))):
            time.sleep(0.005)
        victim.kill()
        done_at_loss.append(len(done))

    threading.Thread(target=kill_once_under_way, daemon=True).start()
    remote = run_study(study, "remote", runs=15, cluster=client.scheduler.address, **QUICK)
    assert done_at_loss[0] < 60
    assert contents(remote.folder.path) == contents(run_study(study, runs=15, **QUICK).folder.path)

    # The worker is in another folder, so it can only have this table from us.
    table = np.random.default_rng(0).normal(size=(60, 3))
    np.savetxt("table.csv", table, delimiter=",", header="a,b,y", comments="")
    pruning = {
        "runs": 1,
        "rounds": 5,
        "env": {"id": "isl/Pruning-v0", "data": "table.csv", "hidden": 2},
    }
    there, here = (
        run_study(pruning, "there", cluster=client, **QUICK),
        run_study(pruning, "here", **QUICK),
    )
    assert contents(there.folder.path) == contents(here.folder.path)


def test_a_crash_costs_only_its_run_and_nothing_stays_on_the_cluster(
    cluster, with_rule, monkeypatch
):
    client, add_worker = cluster
    worker = psutil.Process(add_worker(nanny=True).pid)
    monkeypatch.setattr(saving, "CHECKPOINT_SECONDS", 0.1)
    plugins = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    study = with_rule("import helper; time.sleep(1); len(members) == 7 and helper.crash()")
    Path("helper.py").write_text("import os\ndef crash(): os._exit(9)")
    overrides = {"variants.mine.env.max_agents": 8}
    with pytest.raises(StudyFailed, match=r"mine failed in 1 of 1 runs. Its worker died") as caught:
        run_study(study, "out", runs=1, cluster=client, overrides=overrides, **QUICK)
    assert len(caught.value.results.summary) == 3
    assert len(list(Path("out").glob("runs/*/mine/0.checkpoint"))) == 1
    assert plugins == client.run_on_scheduler(
        lambda dask_scheduler: list(dask_scheduler.worker_plugins)
    )
    assert "popen_loky" not in str([child.cmdline() for child in worker.children(recursive=True)])


def test_a_worker_with_another_version_is_refused(cluster, study, tmp_path):
    client, add_worker = cluster
    other = tmp_path / "other" / "isl_envs"
    shutil.copytree(
        Path(isl_envs.__file__).parent, other, ignore=shutil.ignore_patterns("__pycache__")
    )
    with (other / "grid" / "layouts.py").open("a") as source:
        source.write("_CLUSTERS = 34\n")
    add_worker(PYTHONPATH=str(other.parent))
    with pytest.raises(ValueError, match=r"worker tcp://127.0.0.1:\d+ has isl-envs .* needs"):
        run_study(study, "out", cluster=client, **QUICK)
    assert not Path("out").exists()
