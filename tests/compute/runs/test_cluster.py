import os
import subprocess
import sys
from contextlib import ExitStack, closing

import polars as pl
import pytest
from distributed import Client
from rich.console import Console

from alignbase.compute.engine.cluster import ClusterExecutor
from alignbase.compute.engine.job import Job
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.task import Task, Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, one of which offers a GPU and has two cores."""
    shared = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", "0"],
        ["worker", "--nthreads", "1", "--name", "plain"],
        ["worker", "--nthreads", "2", "--name", "gpu", "--resources", "GPU=1"],
    ]
    with ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen([sys.executable, "-m", "dask", *command, *shared], cwd=tmp_path)
            stack.callback(process.wait)
            stack.callback(process.terminate)
        client = stack.enter_context(Client(scheduler_file=tmp_path / "scheduler.json", set_as_default=False))
        client.wait_for_workers(2, timeout=300)
        yield client


def test_a_cluster_gives_the_local_digest_though_a_worker_is_killed(
    cluster, unrun, finished_with_model, monkeypatch
):
    marker = unrun.folder / "killed"

    def die_in_the_first_scoring_job():
        put = Store._put

        def put_and_die(self, frame):
            result = put(self, frame)
            if "score" in getattr(frame, "columns", ()) and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), 9)
            return result

        Store._put = put_and_die

    submit, claims = Client.submit, {}

    def watched(self, function, task, *arguments, **options):
        claims[task.label] = options["resources"]
        return submit(self, function, task, *arguments, **options)

    monkeypatch.setattr(Client, "submit", watched)
    cluster.run(die_in_the_first_scoring_job)
    unrun.add_bert()
    assert "Running BERT: done" in unrun.run("--scheduler", cluster.scheduler.address).stderr
    assert marker.exists()
    assert unrun.digest() == finished_with_model.digest()
    assert {label: claim for label, claim in claims.items() if claim} == {"Running BERT": {"GPU": 1}}

    def count_threads(jobs, workspace):
        import torch

        yield {"threads": pl.DataFrame({"torch": [torch.get_num_threads()]})}

    job, store = Job("threads", 1, {}, {}), Store(unrun.warehouse.artifacts)
    with closing(ClusterExecutor(cluster.scheduler.address, Console(quiet=True))) as executor:
        assert executor.run([Task("", count_threads, [job], "model")], Workspace(store, "cpu")) == [None]
    assert store.read(store.find(job.key).sha256("threads")).item() == 2


def test_an_address_that_is_none_is_named(unrun):
    assert (
        "No Dask scheduler answers at nonsense://"
        in unrun.run("--scheduler", "nonsense://127.0.0.1:1", status=1).stderr
    )
