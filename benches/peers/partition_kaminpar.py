"""Partition a METIS graph file with KaMinPar's default preset. The time leaves out reading the file."""

import argparse
import json
import time

import kaminpar
from alternate import cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph")
    parser.add_argument("parts", type=int)
    args = parser.parse_args()
    solver = kaminpar.KaMinPar(cores(), kaminpar.context_by_name("default"))
    graph = kaminpar.load_graph(args.graph, kaminpar.GraphFileFormat.METIS, False)
    start = time.perf_counter()
    owners = solver.compute_partition(graph, args.parts, 0.03)
    seconds = time.perf_counter() - start
    # hivemem counts an edge and its reverse as two.
    print(json.dumps({"seconds": seconds, "cut": 2 * kaminpar.edge_cut(graph, owners)}))


if __name__ == "__main__":
    main()
