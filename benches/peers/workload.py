"""Write the reference workload: a synthetic graph with the shape of ogbn-products.

Expected degrees follow a shifted power law. Nodes fall into communities of skewed size, which hold 80% of the
edges, and their IDs are shuffled. The graph is symmetric, with no loops and no repeated edges.

OUT/arrays has edge_index, x and seeds, for `hivemem import`. OUT/csc has the same graph as indptr and indices,
for the peers.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

NODES, EDGES, SEEDS, FEATURES = 2_449_029, 61_859_140, 196_615, 100
COMMUNITIES, INSIDE, TAIL = 47, 0.8, 2.2
DEGREE_CAP = 20_000  # expected degree; about 17k is left once duplicates are dropped
CHUNK = 1 << 23
Ints = NDArray[np.int64]


def dedup(keys: Ints) -> Ints:
    """Sort in place and drop repeats."""
    keys.sort()
    return keys[np.concatenate(([True], keys[1:] != keys[:-1]))]


def make_edges(n: int, m: int, cap: float, rng: np.random.Generator) -> Ints:
    """Return m sorted keys u * n + v with u < v."""
    weight = rng.pareto(TAIL, n) + 0.05
    for _ in range(5):
        weight = np.minimum(weight * (2 * m / weight.sum()), cap)
    count = np.maximum(1, np.rint(weight)).astype(np.int64)
    share = 1 / np.arange(3, COMMUNITIES + 3)
    community = np.sort(rng.choice(COMMUNITIES, n, p=share / share.sum()))
    new_id = rng.permutation(n)
    # One stub per unit of expected degree, grouped by community.
    stubs = np.repeat(new_id.astype(np.int32), count)
    bounds = np.concatenate(([0], count.cumsum()))[np.searchsorted(community, np.arange(COMMUNITIES + 1))]

    def draw(k: int) -> Ints:
        a = np.sort(rng.integers(0, len(stubs), k))
        c = np.searchsorted(bounds, a, side="right") - 1
        inside = rng.random(k) < INSIDE
        b = rng.integers(np.where(inside, bounds[c], 0), np.where(inside, bounds[c + 1], len(stubs)))
        u, v = stubs[a].astype(np.int64), stubs[b].astype(np.int64)
        pairs: Ints = (np.minimum(u, v) * n + np.maximum(u, v))[u != v]
        return pairs

    keys = np.empty(0, np.int64)
    while (missing := m - len(keys)) > 0:
        parts = [draw(min(CHUNK, missing - at)) for at in range(0, missing, CHUNK)]
        keys = dedup(np.concatenate([keys, *parts]))
    return keys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    n, m, s = (round(v * args.scale) for v in (NODES, EDGES, SEEDS))
    arrays, csc = args.out / "arrays", args.out / "csc"
    for folder in (arrays, csc):
        folder.mkdir(parents=True, exist_ok=True)

    keys = make_edges(n, m, DEGREE_CAP * args.scale**0.5, rng)
    u, v = np.divmod(keys, n)
    np.save(arrays / "edge_index.npy", np.concatenate((u, v, v, u)).reshape(2, -1))
    np.save(arrays / "x.npy", rng.standard_normal((n, FEATURES), dtype=np.float32))
    np.save(arrays / "seeds.npy", rng.permutation(n)[:s])

    both = np.concatenate((keys, v * n + u))
    both.sort()
    degree = np.bincount(u, minlength=n) + np.bincount(v, minlength=n)
    np.save(csc / "indices.npy", (both % n).astype(np.int32))
    np.save(csc / "indptr.npy", np.concatenate(([0], degree.cumsum())))


if __name__ == "__main__":
    main()
