"""Programs as users run them: with DataLoader workers, under launchers, and with Ctrl-C."""

import ctypes
import gzip
import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import hivemem
import pytest

# Only a hang takes this long.
TIMEOUT = 500
PRELUDE = "import hivemem, os, signal, sys, threading, time, numpy as np\n"


def pidfd_open(pid):
    """Some builds of Python lack `os.pidfd_open`."""
    descriptor = ctypes.CDLL(None).syscall(434, pid, 0)
    assert descriptor >= 0
    return descriptor


@contextmanager
def started(*command, **options):
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            # A launcher ends its ranks when it is asked to end.
            process.terminate()


def test_the_package_does_not_import_torch(run_python):
    source = (
        "next(iter(hivemem.NeighborLoader(hivemem.Dataset.generate(100), [2]))).n_id; print('torch' in sys.modules)"
    )
    assert run_python("-c", PRELUDE + source) == "False\n"


def test_handles_work_in_dataloader_workers_under_fork_and_spawn(script, run_python):
    source = """
        import torch, hivemem

        class Steps(torch.utils.data.Dataset):
            def __init__(self, data):
                self.data, self.store = data, hivemem.Store({"seen": torch.zeros(300)})
                self.loader = hivemem.NeighborLoader(data, [3], batch_size=50, workers=1)

            def __len__(self):
                return len(self.loader)

            def __getitem__(self, step):
                batch = next(self.loader.epoch(0, first=step)).torch()
                self.store.push("seen", batch.input_id, 1, "add")
                return batch.n_id, batch["x"], self.data["y"][batch.n_id]

        if __name__ == "__main__":
            data = hivemem.Dataset.generate(300)
            steps, running = Steps(data), iter(hivemem.NeighborLoader(data, [3], batch_size=1))
            next(running)
            for context, count in [("fork", 2), ("spawn", 1)]:
                workers = torch.utils.data.DataLoader(steps, None, num_workers=count, multiprocessing_context=context)
                for (n_id, x, y), batch in zip(workers, steps.loader.epoch(0), strict=True):
                    assert n_id.tolist() == batch.n_id.tolist()
                    assert x.equal(data["x"][n_id]) and y.equal(data["y"][n_id])
            print(steps.store["seen"][:].sum(), len(list(running)))
    """
    assert run_python(script(source)) == "600.0 299\n"


def test_the_command_launches_ranks_over_a_hosted_dataset(script, tmp_path):
    hivemem.Dataset.generate(100).save(tmp_path / "data")
    source = """
        import os, hivemem
        rank = hivemem.join()
        loader = hivemem.NeighborLoader(hivemem.attach(), [2], shard=hivemem.join())
        os.write(1, b"%d\\n" % rank.all_reduce(sum(batch.batch_size for batch in loader)))
    """
    command = ["hivemem", "launch", "-n", 2, "--dataset", tmp_path / "data", "--", sys.executable, script(source)]
    with started(*command) as launcher:
        lines = launcher.communicate(timeout=TIMEOUT)[0].splitlines()
    assert (launcher.returncode, [line.split()[-1] for line in lines]) == (0, ["100", "100"])


def test_an_uncaught_exception_in_a_joined_rank_is_told_to_the_others(script):
    source = """
        import sys, hivemem
        rank = hivemem.join(sys.argv[1], index=int(sys.argv[2]), size=2)
        if rank.index == 0:
            raise KeyError("lost")
        try:
            rank.barrier()
        except hivemem.RankError as error:
            print(error)
    """
    command = [sys.executable, script(source), f"test-{os.urandom(8).hex()}"]
    with started(*command, 1) as waiter, started(*command, 0, stderr=subprocess.DEVNULL):
        assert "KeyError: 'lost'" in waiter.communicate(timeout=TIMEOUT)[0]


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGUSR1, signal.SIGUSR2])
def test_no_rank_outlives_the_process_that_launched_it(script, end):
    source = """
        import os, signal, sys, threading, hivemem
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
        signal.signal(signal.SIGUSR2, lambda *_: os._exit(0))
        def body(rank):
            os.write(1, b"%d\\n" % os.getpid())
            threading.Event().wait()
        hivemem.launch(body, 2, start_method="fork")
    """
    with started(sys.executable, script(source)) as launcher:
        ranks = [pidfd_open(int(launcher.stdout.readline())) for _ in range(2)]
        launcher.send_signal(end)
        assert launcher.wait(TIMEOUT) == (-end if end == signal.SIGKILL else 0)
    for rank in ranks:
        assert select.select([rank], [], [], TIMEOUT)[0]
        os.close(rank)


def test_a_rank_that_is_still_importing_ends_with_its_launcher(script):
    source = """
        import os, threading, hivemem
        if __name__ == "__main__":
            hivemem.launch(print, 1)
        os.write(1, b"%d\\n" % os.getpid())
        threading.Event().wait()
    """
    with started(sys.executable, script(source)) as launcher:
        rank = pidfd_open(int(launcher.stdout.readline()))
        launcher.kill()
    assert select.select([rank], [], [], TIMEOUT)[0]
    os.close(rank)


def test_a_servables_programs_end_with_a_killed_server_though_its_fork_lives_on(script):
    source = """
        import os, subprocess, sys, threading, hivemem.serve
        servable = hivemem.serve.Servable(f"test-{os.getpid()}", {"x": ("int8", [1])}, {"x": ("int8", [1])})
        threading.Thread(target=servable.launch, args=[["sh", "-c", "sleep 1000 & echo $! $HIVEMEM_GROUP; wait"]]).start()
        # The supervisor answers only once it has started its ranks.
        subprocess.run(["hivemem", "ls", sys.stdin.readline().strip()], stdout=subprocess.DEVNULL, check=True)
        if os.fork() == 0:
            os.write(1, b"forked\\n")
            sys.stdin.read()
            os._exit(0)
    """
    with started(sys.executable, script(source), stdin=subprocess.PIPE) as server:
        pid, group = server.stdout.readline().split()
        program = pidfd_open(int(pid))
        print(group, file=server.stdin, flush=True)
        assert server.stdout.readline() == "forked\n"
        server.kill()
        assert select.select([program], [], [], TIMEOUT)[0]
    os.close(program)


def test_large_arguments_reach_spawned_ranks_and_keep_no_launcher_waiting_for_a_dead_one(script, run_python):
    source = """
        import multiprocessing, os, hivemem

        def body(rank, large, counter):
            with counter.get_lock():
                counter.value += len(large)

        if __name__ == "__main__":
            arguments = bytes(1 << 20), multiprocessing.get_context("spawn").Value("q")
            hivemem.launch(body, 2, arguments)
            os.environ["DIE"] = "yes"
            try:
                hivemem.launch(body, 2, arguments)
            except hivemem.RankError as error:
                print(arguments[1].value, error)
        elif "DIE" in os.environ:
            os._exit(5)
    """
    said = run_python(script(source))
    assert said.startswith("2097152 rank") and "exited with status 5" in said


def test_a_launch_raises_the_soft_limit_on_descriptors_and_leaks_none_at_the_hard_one(run_python):
    source = """
import errno, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 200))
hivemem.launch(lambda rank: rank.barrier(), 16, start_method="fork")
before = os.listdir("/proc/self/fd")
for limit in range(40, len(before), -1):
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    try:
        hivemem.launch(lambda rank: rank.barrier(), 16, start_method="fork")
    except OSError as error:
        assert error.errno == errno.EMFILE and os.listdir("/proc/self/fd") == before
"""
    run_python("-c", PRELUDE + source)


def test_a_lack_of_address_space_is_a_memory_error(run_python):
    source = """
import pickle, pytest, resource
tensor = hivemem.Tensor.zeros(1 << 24)
pickled, frozen, large = pickle.dumps(tensor), tensor.to_frozen(), np.zeros(1 << 24, int)
empty = hivemem.Tensor.zeros((1, 0))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (2 << 20), resource.RLIM_INFINITY))
for call in [lambda: pickle.loads(pickled), frozen.numpy, lambda: empty[large], hivemem.Dataset.generate, hivemem.join]:
    with pytest.raises(MemoryError):
        call()
"""
    run_python("-c", PRELUDE + source)


# A thread sends the signal, which it can only if the call has released the GIL. The call would otherwise go on.
INTERRUPTED = """
def interrupted(call):
    # A shell has its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(1000)
    begun = threading.Event()
    threading.Thread(target=lambda: (begun.wait(), time.sleep(0.3), os.kill(os.getpid(), signal.SIGINT))).start()
    try:
        begun.set()
        call()
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


@pytest.mark.parametrize("wait", ["rank.barrier()", "rank.receive(0)", "hivemem.Store().init_data('x', 4)"])
def test_ctrl_c_ends_a_wait_for_another_rank_and_fails_the_group(run_python, wait):
    source = f"""
def body(rank):
    if rank.index == 1:
        return interrupted(lambda: {wait})
    while True:
        rank.check()
        time.sleep(0.01)
try:
    hivemem.launch(body, 2, start_method="fork", grace=300)
except hivemem.RankError as error:
    print(error)
"""
    interrupted, error = run_python("-c", PRELUDE + INTERRUPTED + source).splitlines()
    assert interrupted == "interrupted" and error.startswith("rank 1") and error.endswith("KeyboardInterrupt")


@pytest.mark.parametrize(
    "call",
    [
        "hivemem.join(f'test-{os.getpid()}', index=0, size=2, join_timeout=1000)",
        "hivemem.join(f'test-{os.getpid()}', index=1, size=2, join_timeout=1000)",
    ],
)
def test_ctrl_c_ends_a_wait_to_join(run_python, call):
    assert run_python("-c", f"{PRELUDE}{INTERRUPTED}interrupted(lambda: {call})") == "interrupted\n"


def test_ctrl_c_ends_an_import(run_python, tmp_path):
    comments = gzip.compress((b"#" * 1023 + b"\n") * 2**14)
    (tmp_path / "edges.txt.gz").write_bytes(gzip.compress(b"0 1\n" * 2**20) + comments * 1000)
    source = "interrupted(lambda: hivemem.import_dataset('edges.txt.gz', 'out'))"
    assert run_python("-c", PRELUDE + INTERRUPTED + source) == "interrupted\n"
    assert not (tmp_path / "out").exists()


def test_an_epoch_goes_on_after_ctrl_c(run_python):
    source = """
loader = hivemem.NeighborLoader(hivemem.Dataset.generate(100), [2], batch_size=10, workers=1, processes=True)
epoch = iter(loader)
steps = [next(epoch).step]
sampler = int(open(f"/proc/self/task/{os.getpid()}/children").read())
os.kill(sampler, signal.SIGSTOP)
while open(f"/proc/{sampler}/stat").read().split()[2] != "T":
    time.sleep(0.01)
while epoch.wait(0.2):
    steps.append(next(epoch).step)
interrupted(lambda: next(epoch))
os.kill(sampler, signal.SIGCONT)
print(steps + [batch.step for batch in epoch] == list(range(10)))
"""
    assert run_python("-c", PRELUDE + INTERRUPTED + source) == "interrupted\nTrue\n"


MACHINES = """
    import json, sys, torch, torch.distributed as dist, hivemem, hivemem.torch

    dist.init_process_group("gloo")
    rank = hivemem.join()
    data = hivemem.Dataset.open(sys.argv[1], rank=rank)
    torch.manual_seed(rank.global_index)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 8))
    nodes = hivemem.torch.Embedding(data.num_nodes, 64)
    optimizers = [torch.optim.SGD(model.parameters(), 0.1), hivemem.torch.SparseSGD(nodes, 1)]
    before, seeds = nodes.weight[:], []
    for batch in hivemem.NeighborLoader(data, [3], batch_size=16, shuffle=True, shard=rank):
        batch, size = batch.torch(), batch.batch_size
        seeds += batch.n_id[:size].tolist()
        scores = model(batch["x"][:size] + nodes(batch.n_id[:size]))
        torch.nn.functional.cross_entropy(scores, batch["y"][:size]).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    x = data["x"].numpy()
    maps = [line.split() for line in open("/proc/self/maps")]
    copy = [inode for span, _, _, _, inode, *_ in maps if int(span.split("-")[0], 16) <= x.ctypes.data][-1]
    assert rank.global_index == dist.get_rank() and (nodes.weight[:] != before).any(axis=1).all()
    report = [[rank.index, rank.size], copy, seeds, model.module.weight.tolist(), nodes.weight[:].tolist()]
    json.dump(report, open(f"{sys.argv[1]}-{rank.global_index}", "w"))
    dist.barrier()
    dist.destroy_process_group()
"""


def test_two_torchrun_agents_each_hold_one_copy_and_train_one_model(script, tmp_path):
    hivemem.Dataset.generate(200).save(tmp_path / "data")
    with ExitStack() as stack:
        # This keeps the port from any other program, and not from one that binds it with SO_REUSEADDR too.
        reserved = stack.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=2"]
        torchrun += ["--master-addr=127.0.0.1", f"--master-port={reserved.getsockname()[1]}", "--local-addr=127.0.0.1"]
        program = [script(MACHINES), tmp_path / "data"]
        agents = [stack.enter_context(started(*torchrun, f"--node-rank={node}", *program)) for node in range(2)]
        assert [agent.wait(TIMEOUT) for agent in agents] == [0, 0]
    reports = [json.loads((tmp_path / f"data-{rank}").read_text()) for rank in range(4)]
    places, copies, seeds, models, embeddings = zip(*reports, strict=True)
    assert places == ([0, 2], [1, 2], [0, 2], [1, 2])
    assert copies[0] == copies[1] != copies[2] == copies[3]
    assert sorted(seed for share in seeds for seed in share) == list(range(200))
    assert all(model == models[0] for model in models) and all(rows == embeddings[0] for rows in embeddings)
