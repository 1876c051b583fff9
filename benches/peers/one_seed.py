"""Time `loader.sample` of one random seed, with its features, and print one JSON object."""

import json
import statistics
import sys
import time

import hivemem
import numpy as np

if __name__ == "__main__":
    data = hivemem.Dataset.open(sys.argv[1])
    loader, seconds = hivemem.NeighborLoader(data, [10, 10]), []
    for seed in np.random.default_rng(0).integers(data.num_nodes, size=(20_000, 1)):
        start = time.perf_counter()
        loader.sample(seed)
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"microseconds": 1e6 * statistics.median(seconds)}))
