"""Time training steps of a GraphSAGE with three mean layers on the reference workload, and print one JSON object.

`blockwise` is hivemem's loader and wrapper, `pyg` is PyG's loader and plain model, and `dgl` is DGL's loader and
layers. `dense` has only the matrix products, ReLUs and Adam of such a step, and neither samples nor sums.
"""

import argparse
import itertools
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

SEEDS, FANOUT, FEATURES, CLASSES, WARM_UP = 1024, [15, 10, 5], 100, 47, 3
# The rows that each layer must give, on the reference workload.
ROWS = [125_000, 14_500, SEEDS]

Side = tuple[torch.nn.Module, Iterator[tuple[torch.Tensor, torch.Tensor]]]
"""A model, and for each step its scores and the seeds' IDs."""


def load(workload: Path, name: str) -> torch.Tensor:
    return torch.from_numpy(np.load(workload / f"{name}.npy"))


def layer_widths(width: int) -> list[tuple[int, int]]:
    return [(FEATURES, width), (width, width), (width, CLASSES)]


def with_pyg(workload: Path, width: int, is_blockwise: bool) -> Side:
    from pyg_loader import sorted_graph
    from torch_geometric.loader import NeighborLoader
    from torch_geometric.nn import GraphSAGE

    model: Any = GraphSAGE(FEATURES, width, len(FANOUT), CLASSES)
    given = sorted_graph(workload), FANOUT, load(workload, "arrays/seeds")
    if not is_blockwise:
        loader = NeighborLoader(*given, batch_size=SEEDS, shuffle=True, is_sorted=True)
        return model, ((model(batch.x, batch.edge_index)[:SEEDS], batch.n_id[:SEEDS]) for batch in loader)
    import hivemem.pyg

    model = hivemem.pyg.Blockwise(model)
    loader = hivemem.pyg.NeighborLoader(*given, batch_size=SEEDS, shuffle=True, model=model)
    return model, ((model(batch), batch.n_id[:SEEDS]) for batch in loader)


def with_dgl(workload: Path, width: int) -> Side:
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl

    graph = dgl.graph(("csc", (load(workload, "csc/indptr").long(), load(workload, "csc/indices").long(), [])))
    x, sampler = load(workload, "arrays/x"), dgl.dataloading.NeighborSampler(FANOUT[::-1])
    loader = dgl.dataloading.DataLoader(graph, load(workload, "arrays/seeds"), sampler, batch_size=SEEDS, shuffle=True)
    layers = torch.nn.ModuleList(dgl.nn.SAGEConv(*widths, "mean") for widths in layer_widths(width))

    def steps() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for nodes, seeds, blocks in loader:
            hidden = layers[0](blocks[0], x.index_select(0, nodes)).relu_()
            yield layers[2](blocks[2], layers[1](blocks[1], hidden).relu_()), seeds

    return layers, steps()


def only_dense(width: int) -> Side:
    """Each input row stands for a node's own row and its neighbours' mean."""
    layers = torch.nn.ModuleList(torch.nn.Linear(2 * given, out) for given, out in layer_widths(width))
    first, second, third = (torch.randn(rows, layer.in_features) for rows, layer in zip(ROWS, layers, strict=True))

    def steps() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        while True:
            for hidden in layers[0](first).relu_(), layers[1](second.detach().requires_grad_()).relu_():
                hidden.backward(hidden.detach())
            yield layers[2](third), torch.arange(SEEDS)

    return layers, steps()


def memory(line: str) -> int:
    return 1024 * int(re.findall(rf"{line}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("side", choices=["blockwise", "pyg", "dgl", "dense"])
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--steps", type=int, default=12)
    args = parser.parse_args()
    if args.side == "dense":
        model, steps = only_dense(args.width)
    elif args.side == "dgl":
        model, steps = with_dgl(args.workload, args.width)
    else:
        model, steps = with_pyg(args.workload, args.width, args.side == "blockwise")
    optimizer, times, before = torch.optim.Adam(model.parameters()), [], memory("RssAnon")
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    for scores, seeds in itertools.islice(steps, WARM_UP + args.steps):
        torch.nn.functional.cross_entropy(scores, seeds % CLASSES).backward()
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter())
    # Libraries and shared memory were in memory before, and count as resident only once this process has read them.
    step_bytes = memory("VmHWM") - memory("RssFile") - memory("RssShmem") - before
    print(json.dumps({"batches_per_s": args.steps / (times[-1] - times[WARM_UP - 1]), "step_bytes": step_bytes}))


if __name__ == "__main__":
    main()
