"""Compare hivemem's collectives with Open MPI's, and its pulls and pushes with DGL's. Run it with a Python that has DGL."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from alternate import TUNED, Command, cores, medians

HERE = Path(__file__).parent
# Both peers listen on every address, so they get a network that has only loopback.
LOOPBACK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
MPIRUN = ["mpirun", "--allow-run-as-root", "-np", "2", "--host", "localhost:2", "--bind-to", "core"]
SHARED_MEMORY = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]


def compare(ours: str, peers: dict[str, Command], rounds: int) -> None:
    runs = medians({"hivemem": ["cargo", "bench", "--quiet", "--bench", "group", "--", ours], **peers}, rounds)
    for figure, value in runs.pop("hivemem").items():
        ratios = {
            peer: run[figure] / value if figure.endswith("_us") else value / run[figure] for peer, run in runs.items()
        }
        best = min(ratios, key=ratios.__getitem__)
        print(f"{figure}: hivemem {value:.3g}, {best} {runs[best][figure]:.3g}: {ratios[best]:.2f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["collectives", "rows"])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.only != "rows":
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "group_mpi")
            subprocess.run(["mpicc", "-O2", HERE / "group_mpi.c", "-o", program], check=True)
            compare("collectives", {"Open MPI": [*LOOPBACK, *TUNED, *MPIRUN, *SHARED_MEMORY, program]}, args.rounds)
    if args.only != "collectives":
        dgl: dict[str, Command] = {
            f"DGL with {threads} threads": [
                *LOOPBACK,
                *TUNED,
                f"OMP_NUM_THREADS={threads}",
                sys.executable,
                HERE / "group_dgl.py",
            ]
            for threads in (1, cores())
        }
        compare("rows", dgl, args.rounds)


if __name__ == "__main__":
    main()
