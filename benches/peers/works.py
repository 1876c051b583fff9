"""Each piece of work that hivemem and its peers take turns at, as rows of the table."""

import gzip
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from alternate import TUNED, Command, Figures, cores, figures, medians
from imported import imported

HERE = Path(__file__).parent
RATE = "batches_per_s"
SOME = "--batches=80"
ADVICE = ["normal", "random"]
SMALL = ["--batch-size=128", "--fanout=15,10"]


@dataclass
class Row:
    work: str
    unit: str
    ours: float
    against: str = ""
    theirs: float | None = None
    less_is_better: bool = False
    processor: str = ""


@dataclass
class Bench:
    """The folder that `setup` has filled."""

    folder: Path
    rounds: int
    ddi: Path | None

    @property
    def workload(self) -> Path:
        return self.folder / "workload"

    @property
    def command(self) -> Path:
        return self.folder / "env-pyg" / "bin" / "hivemem"

    def python(self, script: str, *arguments: str | Path, env: str = "pyg") -> Command:
        return [self.folder / f"env-{env}" / "bin" / "python", HERE / script, *arguments]

    def dataset(self, workload: Path, dtype: str = "f32") -> Path:
        narrowing = [] if dtype == "f32" else [f"--dtype=x={dtype}"]
        return imported(self.command, workload / "arrays", workload / f"dataset-{dtype}", *narrowing)

    def ours(self, *flags: str, workload: Path | None = None, dtype: str = "f32") -> Command:
        fanout = [] if any(flag.startswith("--fanout") for flag in flags) else ["--fanout=15,10,5"]
        dataset = self.dataset(workload or self.workload, dtype)
        return [self.command, "sample", dataset, "--seeds=seeds", "--warm-up=6", "--json", *fanout, *flags]

    def dgl(self, *flags: str, workload: Path | None = None) -> list[Command]:
        script = [*TUNED, *self.python("loader_dgl.py", workload or self.workload, *flags, env="dgl")]
        return [[*script, f"--threads={cores()}", "--workers=0"], [*script, "--threads=1", f"--workers={cores()}"]]

    def pyg(self, *flags: str, workload: Path | None = None) -> list[Command]:
        script = [*TUNED, *self.python("pyg_loader.py", workload or self.workload, "pyg", *flags)]
        return [[*script, f"--threads={cores()}", "--workers=0"], [*script, "--threads=1", f"--workers={cores()}"]]

    def ceiling(self, *flags: str) -> Command:
        return [self.folder / "ceiling", self.workload, str(cores()), *flags]

    def run(self, commands: Mapping[str, Command], **settings: list[Command]) -> dict[str, Figures]:
        """The first round tries all of each peer's `settings`, and the later ones keep to the fastest."""
        first, best = {}, {}
        for peer, tried in settings.items():
            runs = medians({f"{peer}, setting {number}": command for number, command in enumerate(tried)}, 1).values()
            first[peer], best[peer] = max(zip(runs, tried, strict=True), key=lambda pair: pair[0][RATE])
        return medians({**best, **commands}, self.rounds - 1, first | medians(commands, 1))

    def rates(self, commands: Mapping[str, Command], **settings: list[Command]) -> Figures:
        return {name: run[RATE] for name, run in self.run(commands, **settings).items()}


def features(bench: Bench) -> Iterator[Row]:
    """With edge IDs, as a loader has them by default."""
    ours = {dtype: bench.ours(SOME, "--edge-ids", dtype=dtype) for dtype in ("f32", "f16")}
    ours["wide"] = bench.ours(SOME, "--edge-ids", "--dtype=x=f32", dtype="f16")
    rates = bench.rates({**ours, "ceiling": bench.ceiling()}, dgl=bench.dgl(), dgl16=bench.dgl("--f16"))
    yield Row("`f32` features", "batches/s", rates["f32"], "DGL", rates["dgl"])
    yield Row("`f32` features", "batches/s", rates["f32"], "`ceiling.c`", rates["ceiling"])
    yield Row("`f16` features", "batches/s", rates["f16"], "DGL", rates["dgl16"])
    yield Row("`f16` features, widened to `f32`", "batches/s", rates["wide"])


def sampling(bench: Bench) -> Iterator[Row]:
    flag = "--no-features"
    small = bench.ours(flag, "--epochs=15", workload=bench.folder / "workload-0.1")
    ours = {"ours": bench.ours(flag), "ids": bench.ours(flag, "--edge-ids"), "small": small}
    runs = bench.run({**ours, "ceiling": bench.ceiling(flag)}, dgl=bench.dgl(flag))
    rates = {name: run[RATE] for name, run in runs.items()}
    yield Row("Sampling only", "batches/s", rates["ids"], "DGL", rates["dgl"])
    yield Row("Sampling only", "batches/s", rates["ids"], "`ceiling.c`", rates["ceiling"])
    yield Row("Sampling only, without edge IDs", "batches/s", rates["ours"])
    full, tenth = (1e9 / runs[name][RATE] / runs[name]["edges_per_batch"] for name in ("ours", "small"))
    yield Row("A sampled edge", "ns", full, "hivemem on a tenth of the graph", tenth, less_is_better=True)


def small_batches(bench: Bench) -> Iterator[Row]:
    rates = bench.rates({"ours": bench.ours(*SMALL)}, DGL=bench.dgl(*SMALL), PyG=bench.pyg(*SMALL, "--batches=500"))
    best = max("DGL", "PyG", key=rates.__getitem__)
    yield Row("128 seeds, fanout 15,10", "batches/s", rates["ours"], best, rates[best])


def python(bench: Bench) -> Iterator[Row]:
    """Two epochs' worth of batches: in a short run, the first use of one more buffer would take a tenth of the time."""
    ours = {"python": bench.python("pyg_loader.py", bench.workload, "hivemem", "--batches=386")}
    rates = bench.rates(ours | {"rust": bench.ours("--epochs=2", "--edge-ids")}, pyg=bench.pyg("--batches=100"))
    yield Row("`hivemem.pyg.NeighborLoader`", "batches/s", rates["python"], "PyG", rates["pyg"])
    yield Row("`hivemem.pyg.NeighborLoader`", "batches/s", rates["python"], "hivemem from Rust", rates["rust"])


def distributed(bench: Bench) -> Iterator[Row]:
    script = bench.python("pyg_dist.py", bench.workload)
    subprocess.run([*script, "partition"], check=True)
    runs = bench.run({"ours": [*script, "hivemem", "--batches=30"], "pyg": [*TUNED, *script, "pyg", "--batches=8"]})
    work, peer = "`DistNeighborLoader`, 2 ranks", "PyG"
    yield Row(work, "batches/s", runs["ours"][RATE], peer, runs["pyg"][RATE])
    yield Row(
        work, "GiB", runs["ours"]["pss_bytes"] / 2**30, peer, runs["pyg"]["pss_bytes"] / 2**30, less_is_better=True
    )


def training(bench: Bench) -> Iterator[Row]:
    for width in 256, 64:

        def side(name: str, steps: int, env: str = "pyg", width: int = width) -> Command:
            return bench.python("training.py", bench.workload, name, f"--width={width}", f"--steps={steps}", env=env)

        peers = {"PyG": side("pyg", 3), "DGL": side("dgl", 12, "dgl"), "dense": side("dense", 12)}
        runs = bench.run({"ours": side("blockwise", 24)} | {name: [*TUNED, *peer] for name, peer in peers.items()})
        work, ours = f"A training step, width {width}", runs["ours"]
        yield Row(work, "steps/s", ours[RATE], "PyG", runs["PyG"][RATE])
        yield Row(work, "steps/s", ours[RATE], "DGL", runs["DGL"][RATE])
        yield Row(work, "steps/s", ours[RATE], "Its matrix products alone", runs["dense"][RATE])
        for peer in "PyG", "DGL":
            yield Row(
                work, "GiB", ours["step_bytes"] / 2**30, peer, runs[peer]["step_bytes"] / 2**30, less_is_better=True
            )


def one_seed(bench: Bench) -> Iterator[Row]:
    workloads = {"full": bench.workload, "tenth": bench.folder / "workload-0.1"}
    runs = bench.run({name: bench.python("one_seed.py", bench.dataset(path)) for name, path in workloads.items()})
    full, tenth = (runs[name]["microseconds"] for name in workloads)
    yield Row(
        "`loader.sample` of one seed, fanout 10,10",
        "µs",
        full,
        "hivemem on a tenth of the graph",
        tenth,
        less_is_better=True,
    )


def csc(bench: Bench) -> Iterator[Row]:
    dgl = [*TUNED, *bench.python("csc.py", "dgl", bench.workload, env="dgl")]
    runs = bench.run({"dgl": dgl, "ours": bench.python("csc.py", "hivemem", bench.workload)})
    yield Row(
        "Building the graph from arrays",
        "s",
        runs["ours"]["seconds"],
        "DGL",
        runs["dgl"]["seconds"],
        less_is_better=True,
    )
    yield Row("Building the graph from arrays", "times the result in memory", runs["ours"]["peak_to_result"])


def attaching(bench: Bench) -> Iterator[Row]:
    dataset, name = bench.dataset(bench.workload), str(bench.folder / "host.socket")
    with subprocess.Popen([bench.command, "host", dataset, "--name", name], stdout=subprocess.PIPE) as host:
        try:
            assert host.stdout is not None and host.stdout.readline()
            sources: dict[str, str | Path] = {"open": dataset, "attach": name}
            runs = bench.run({how: bench.python("attach.py", how, source) for how, source in sources.items()})
        finally:
            host.terminate()
    attached, opened = (runs[how]["first_batch_ms"] for how in ("attach", "open"))
    yield Row(
        "From attaching to the first batch", "ms", attached, "Opening the folder instead", opened, less_is_better=True
    )
    yield Row("Attaching alone", "ms", runs["attach"]["ms"])


def ranks(bench: Bench) -> Iterator[Row]:
    for count in (1, 2, 4, 8):
        run = figures(bench.ours(f"--ranks={count}", "--workers=1", "--batches=4"))
        rest = run["pss_bytes"] - run["dataset_bytes"] - run["batch_buffer_bytes"]
        yield Row(f"Each rank's own memory, in a group of {count}", "MiB", rest / count / 2**20)
        if count == 4:
            yield Row(
                "All of that group's memory but its batch buffers", "times the dataset", 1 + rest / run["dataset_bytes"]
            )


def on_disk(bench: Bench) -> Iterator[Row]:
    dataset = bench.dataset(bench.workload)
    [features] = dataset.glob("x.*.safetensors")
    for work, flags, buffers in ("128 seeds, fanout 15,10", SMALL, 64), ("1,024 seeds", [], 640):
        ours, some = bench.ours(*flags, "--on-disk=x"), [] if flags else ["--batches=40"]
        rates = bench.rates({"memory": bench.ours(*flags), "disk": ours})
        yield Row(f"On disk with room for all, {work}", "batches/s", rates["disk"], "In memory", rates["memory"])

        # Each side gets a third of the features, and the memory of three batches.
        limit, mapped = str(features.stat().st_size // 3 + (buffers << 20)), bench.workload / "arrays" / "x.npy"
        graph = sum(file.stat().st_size for file in dataset.glob("*.safetensors") if file != features)
        ours = bench.python("capped.py", f"--graph={graph}", features, limit, "--", *ours, *some)
        peers = {
            name: [
                bench.python("capped.py", mapped, limit, "--", *peer(*flags, f"--mapped={advice}")[0])
                for advice in ADVICE
            ]
            for name, peer in (("DGL", bench.dgl), ("PyG", bench.pyg))
        }
        try:
            runs = bench.run({"ours": ours}, **peers)
        except subprocess.CalledProcessError as error:
            # With this status the script has said that it may not cap memory.
            if error.returncode == 3:
                continue
            raise
        best = max(peers, key=lambda name: runs[name][RATE])
        work = f"On disk with room for a third, {work}"
        yield Row(work, "batches/s", runs["ours"][RATE], best, runs[best][RATE])
        yield Row(work, "% of rows in memory", 100 * runs["ours"]["hit_rate"])
        yield Row(work, "MB/s from the disk", runs["ours"]["mb_per_s"], "The disk alone", runs["ours"]["disk_mb_per_s"])


def sharded(bench: Bench) -> Iterator[Row]:
    peer = bench.python("pyg_dist.py", bench.workload)
    subprocess.run([*peer, "partition"], check=True)
    two, four = (bench.python("sharded.py", bench.dataset(bench.workload), str(machines)) for machines in (2, 4))
    runs = bench.run({"ours": two, "pyg": [*TUNED, *peer, "pyg", "--batches=8"]})
    yield Row("Sharded over 2 machines", "batches/s", runs["ours"][RATE], "PyG", runs["pyg"][RATE])
    for machines, run in (2, runs["ours"]), (4, figures(four)):
        work = f"Sharded over {machines} machines"
        yield Row(work, "% of the features on each", 100 * run["resident_share"])
        yield Row(work, "% of rows in memory", 100 * run["hit_rate"])
        yield Row(work, "MB sent for a batch", run["bytes_per_batch"] / 1e6)


def tables(bench: Bench) -> Iterator[Row]:
    shop, small = bench.folder / "shop", bench.folder / "shop-0.01"
    for folder, scale in (shop, "1"), (small, "0.01"):
        if not (folder / "parquet.yaml").exists():
            subprocess.run(bench.python("tables.py", folder, "write", "--scale", scale), check=True)
    for ending, name in ("csv", "CSV"), ("parquet", "Parquet"):
        ours: Command = [bench.command, "import", shop / f"{ending}.yaml", "--out", shop / "out", "--json"]
        sides = {"ours": ours, "peer": bench.python("tables.py", shop, ending)}
        # One round, since the peer takes minutes.
        runs = medians({side: bench.python("importing.py", "--measure", *run) for side, run in sides.items()}, 1)
        for key, unit in ("seconds", "s"), ("peak_gib", "GiB"):
            work = f"Importing 10 million rows of {name}"
            yield Row(work, unit, runs["ours"][key], "RelBench", runs["peer"][key], less_is_better=True)

    script = bench.python("tables.py", shop, "load")
    peers: list[Command] = [[*TUNED, *script, f"--workers={workers}"] for workers in (0, cores())]
    rates = bench.rates({side: [*script, f"--side={side}"] for side in ("dataset", "data")}, pyg=peers)
    yield Row("Temporal batches with frames", "batches/s", rates["dataset"], "PyG", rates["pyg"])
    yield Row("The same from a `HeteroData`", "batches/s", rates["data"])
    scores = [
        statistics.mean(
            figures(bench.python("tables.py", small, "quality", f"--side={side}", f"--seed={seed}"))["auc"]
            for seed in range(bench.rounds)
        )
        for side in ("dataset", "pyg")
    ]
    yield Row("RelBench's model", "% AUC", 100 * scores[0], "From PyG's loader", 100 * scores[1])


METHODS = {
    "cluster": "`ClusterLoader`",
    "saint-nodes": "`GraphSAINTNodeSampler`",
    "saint-edges": "`GraphSAINTEdgeSampler`, on a tenth of the graph",
    "saint-walks": "`GraphSAINTRandomWalkSampler`",
    "shadow": "`ShaDowKHopSampler`",
    "hgt": "`HGTLoader`",
    "node2vec-1-1": "`Node2Vec`",
    "node2vec-0.5-2": "`Node2Vec`, p = 0.5, q = 2",
    "metapath2vec": "`MetaPath2Vec`",
}


def methods(bench: Bench) -> Iterator[Row]:
    def start(side: str, method: str) -> subprocess.Popen[str]:
        workload = bench.folder / "workload-0.1" if method == "saint-edges" else bench.workload
        command = [*(TUNED if side == "pyg" else []), *bench.python("methods.py", side, workload, method)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def answer(process: subprocess.Popen[str], workers: int | str | None = None) -> Figures:
        assert process.stdin is not None and process.stdout is not None
        if workers is not None:
            print(workers, file=process.stdin, flush=True)
        answered: Figures = json.loads(process.stdout.readline())
        return answered

    for method, work in METHODS.items():
        with start("hivemem", method) as ours, start("pyg", method) as peer:
            answer(ours), answer(peer)
            tried = {workers: answer(peer, workers)[RATE] for workers in (0, cores())}
            best = max(tried, key=tried.__getitem__)
            own, theirs = [answer(ours, "")[RATE]], [tried[best]]
            for _ in range(bench.rounds - 1):
                theirs.append(answer(peer, best)[RATE])
                own.append(answer(ours, "")[RATE])
        print(method, own, tried, theirs, file=sys.stderr)
        yield Row(work, "batches/s", statistics.median(own), "PyG", statistics.median(theirs))


def ddi(bench: Bench) -> Iterator[Row]:
    if bench.ddi is None:
        return
    workload = bench.folder / "ddi"
    shutil.rmtree(workload, ignore_errors=True)
    with gzip.open(bench.ddi / "raw" / "edge.csv.gz", "rt") as lines:
        once = np.loadtxt(lines, np.int64, delimiter=",").T
    edges = np.concatenate((once, once[::-1]), axis=1)
    degree = np.bincount(edges[1])
    for name, array in {
        "arrays/edge_index": edges,
        "arrays/seeds": np.arange(len(degree)),
        "csc/indptr": np.concatenate(([0], degree.cumsum())),
        "csc/indices": edges[0, edges[1].argsort(kind="stable")],
    }.items():
        (workload / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(workload / name, array)
    ours = bench.ours("--no-features", "--epochs=100", workload=workload)
    rates = bench.rates({"ours": ours}, dgl=bench.dgl("--no-features", workload=workload))
    yield Row("Sampling ogbl-ddi", "batches/s", rates["ours"], "DGL", rates["dgl"])


def equality(bench: Bench) -> Iterator[Row]:
    """It has no rows, and fails unless `hivemem.pyg` gives PyG's batches."""
    subprocess.run(bench.python("pyg_equal.py"), check=True)
    yield from ()


ALL = [equality, training, features, sampling, small_batches, one_seed, ddi, python, distributed]
ALL += [csc, attaching, ranks, on_disk, sharded, tables, methods]
WORKS: dict[str, Callable[[Bench], Iterator[Row]]] = {work.__name__: work for work in ALL}
