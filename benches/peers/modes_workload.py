"""Derive graphs with weights, times, links and types from the reference workload.

WORKLOAD/rich has its graph with a random weight and time on each edge, a time for each seed, and seed links.
WORKLOAD/typed has it with nodes dealt in turn to three types, which makes nine edge types. In both, edges are
sorted by destination and then by time, which spares PyG from sorting them.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TYPES = ("a", "b", "c")
NODE_BITS, TIME_BITS = 22, 18
LINKS_PER_SEED = 0.25
Ints = NDArray[np.int64]


def sorted_edges(workload: Path, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The edges and their times, from one sort of (destination, time, source) packed into a word."""
    degree = np.diff(np.load(workload / "csc/indptr.npy"))
    assert len(degree) < 1 << NODE_BITS
    keys = np.repeat(np.arange(len(degree)) << (TIME_BITS + NODE_BITS), degree)
    keys |= rng.integers(0, 1 << TIME_BITS, len(keys)) << NODE_BITS
    keys |= np.load(workload / "csc/indices.npy")
    keys.sort()
    edges = np.empty((2, len(keys)), np.int64)
    np.bitwise_and(keys, (1 << NODE_BITS) - 1, out=edges[0])
    np.right_shift(keys, TIME_BITS + NODE_BITS, out=edges[1])
    keys >>= NODE_BITS
    keys &= (1 << TIME_BITS) - 1
    return edges, keys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="the folder that workload.py wrote")
    workload = parser.parse_args().workload
    rng = np.random.default_rng(0)
    rich, typed = workload / "rich", workload / "typed"
    rich.mkdir()
    typed.mkdir()
    x, seeds = np.load(workload / "arrays/x.npy", mmap_mode="r"), np.load(workload / "arrays/seeds.npy")
    edges, times = sorted_edges(workload, rng)

    for name in ("x.npy", "seeds.npy"):
        (rich / name).symlink_to(f"../arrays/{name}")
    np.save(rich / "edge_index.npy", edges)
    np.save(rich / "edge_time.npy", times)
    np.save(rich / "edge_weight.npy", 1 - rng.random(len(times), np.float32))
    np.save(rich / "seed_times.npy", rng.integers(1 << (TIME_BITS - 1), 1 << TIME_BITS, len(seeds)))
    np.save(rich / "links.npy", edges[:, rng.integers(0, len(times), round(len(seeds) * LINKS_PER_SEED))].copy("C"))
    del times

    count = len(TYPES)
    kinds = [(ends % count).astype(np.int8) for ends in edges]
    for (i, source), (j, destination) in itertools.product(enumerate(TYPES), repeat=2):
        chosen = np.compress((kinds[0] == i) & (kinds[1] == j), edges, axis=1)
        np.save(typed / f"edge_index__{source}__to__{destination}.npy", chosen // count)
    for i, name in enumerate(TYPES):
        np.save(typed / f"x_{name}.npy", x[i::count])
    np.save(typed / f"seeds_{TYPES[0]}.npy", rng.permutation(len(x[::count]))[: len(seeds)])


if __name__ == "__main__":
    main()
