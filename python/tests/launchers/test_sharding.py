"""Features and embeddings that are spread over machines, each of which is a torchrun agent on loopback."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import TIMEOUT
from hivemem import Dataset, Store, join

PROGRAM = Path(__file__).with_name("sharded_job.py")


@pytest.fixture
def agents(torchrun, port, tmp_path):
    """Saves a partitioned dataset, and gives the commands of agents that have so many ranks each."""
    data = Dataset.generate(1200, degree=6, features=16, communities=4)
    data.insert("w", np.arange(data.num_edges), "edge")
    data.partition(2)
    data.save(tmp_path / "data")
    data.partition(2, method="random")
    data.save(tmp_path / "repartitioned")

    def commands(job, *sizes):
        shared = [f"--nnodes={len(sizes)}", "--master-addr=127.0.0.1", f"--master-port={port}"]
        places = ([f"--node-rank={machine}", f"--nproc-per-node={size}"] for machine, size in enumerate(sizes))
        return [[*torchrun, *shared, *place, PROGRAM, job, tmp_path] for place in places]

    return commands


def test_sharded_tensors_load_train_and_resume_as_whole_ones_do_while_ranks_go_their_own_ways(
    agents, run_together, tmp_path
):
    run_together(*agents("work", 2, 1))
    assert sorted(path.name for path in tmp_path.glob("done-*")) == ["done-0", "done-1", "done-2"]
    assert Store.open(tmp_path / "checkpoint")["nodes.exp_avg"].shape == (1200, 8)


def test_killing_one_machine_ends_the_other_with_an_error_that_names_it(agents, tmp_path):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    survivor, victim = (subprocess.Popen(command, **streams) for command in agents("wait", 1, 1))
    try:
        while len(ranks := sorted(tmp_path.glob("pid-*"))) < 2:
            assert survivor.poll() is None and victim.poll() is None
            time.sleep(0.05)
        victim.kill()
        os.kill(int(ranks[1].name.split("-")[-1]), signal.SIGKILL)
        output, _ = survivor.communicate(timeout=TIMEOUT)
    finally:
        for agent in survivor, victim:
            agent.terminate()
            agent.communicate(timeout=TIMEOUT)
    assert survivor.returncode != 0 and "the connection to machine 1 (rank 1)" in output, output


def test_on_one_machine_a_sharded_tensor_is_whole(agents, tmp_path):
    with join("alone-with-shards", index=0, size=1) as rank:
        data = Dataset.open(tmp_path / "data", rank=rank, sharded=["x"])
        assert not data["x"].sharded and data["x"].resident_bytes == data["x"].nbytes
        with pytest.raises(KeyError, match="'z' to shard"):
            Dataset.open(tmp_path / "data", rank=rank, sharded=["z"])
        with pytest.raises(ValueError, match="both sharded and on disk"):
            Dataset.open(tmp_path / "data", rank=rank, sharded=["x"], on_disk=["x"])
    with pytest.raises(ValueError, match="pass rank="):
        Dataset.open(tmp_path / "data", sharded=["x"])
