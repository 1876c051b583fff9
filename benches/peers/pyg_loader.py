"""Compare `hivemem.pyg.NeighborLoader` with tuned PyG and with the Rust loader, on the reference workload.

Run it with a Python that has hivemem, PyG and pyg-lib.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from alternate import TUNED, Command, cores, figures, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    parser.add_argument("--hivemem", default="target/release/hivemem")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--train", action="store_true", help="time epochs of GraphSAGE, and not loading alone")
    args = parser.parse_args()
    run: Command = [sys.executable, Path(__file__).with_name("pyg_loader_run.py"), args.workload]
    run = [*run, "--train"] if args.train else run
    settings: dict[str, Command] = {
        "no workers": [*TUNED, *run, "pyg", "--workers=0"],
        "workers that sample": [*TUNED, *run, "pyg", f"--workers={cores()}"],
        "workers that sample and gather": [*TUNED, *run, "pyg", f"--workers={cores()}", "--gather-in-workers"],
    }
    rates = {name: figures(command)["batches_per_s"] for name, command in settings.items()}
    best = max(rates, key=rates.__getitem__)
    print(f"PyG's settings: {rates}", flush=True)

    # A model's own tensors gain from the tuned allocator, whichever loader feeds it.
    commands = {"PyG": settings[best], "hivemem.pyg": [*(TUNED if args.train else []), *run, "hivemem"]}
    if not args.train:
        dataset = args.workload / "dataset"
        if not dataset.exists():
            subprocess.run([args.hivemem, "import", args.workload / "arrays", "--out", dataset], check=True)
        commands["Rust"] = [args.hivemem, "sample", dataset, "--seeds=seeds", "--fanout=15,10,5", "--ranks=1", "--json"]
    results = medians(commands, args.rounds)
    for name, result in results.items():
        rate = result["batches_per_s"]
        print(f"{name}: {rate:.2f} batches/s, {rate / results['PyG']['batches_per_s']:.2f} times PyG")


if __name__ == "__main__":
    main()
