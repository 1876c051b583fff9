"""Time pandas.read_csv and PyG's conversion to CSC. Loading Python and the libraries is not timed."""

import argparse
import json
import time
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.sampler.utils import to_csc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", type=Path)
    parser.add_argument("--engine", choices=["c", "pyarrow"], default="c")
    args = parser.parse_args()

    start = time.perf_counter()
    frame = pd.read_csv(args.edges, dtype="int64", engine=args.engine)
    edge_index = torch.from_numpy(frame.to_numpy().T)
    del frame
    read = time.perf_counter() - start
    _, sources, _ = to_csc(Data(edge_index=edge_index, num_nodes=int(edge_index.max()) + 1))
    print(json.dumps({"seconds": time.perf_counter() - start, "read_seconds": read, "edges": len(sources)}))


if __name__ == "__main__":
    main()
