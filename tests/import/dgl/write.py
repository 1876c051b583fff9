"""Has DGL 2.3.0 write the partitions in this folder, which `dgl_partitions.rs` imports.

Each node and edge carries its ID from before as `before`, and each edge those of its ends as `ends`.
"""

import os
from pathlib import Path

import dgl
import torch


def labelled(graph):
    for of in graph.ntypes:
        ids = graph.nodes(of).long()
        graph.nodes[of].data.update(before=ids, feat=torch.stack([ids / 2, -ids.float()], 1), train_mask=ids % 3 == 0)
    for of in graph.canonical_etypes:
        ends = torch.stack(graph.edges(etype=of), 1).long()
        graph.edges[of].data.update(ends=ends, feat=torch.arange(len(ends)).half())
    return graph


def random_edges(sources, destinations, count):
    return torch.randint(sources, (count,)), torch.randint(destinations, (count,))


os.chdir(Path(__file__).parent)
torch.manual_seed(0)
dgl.seed(1)
plain = labelled(dgl.graph(random_edges(20, 20, 50), num_nodes=20))
edges = {
    ("user", "buys", "item"): random_edges(14, 11, 30),
    ("user", "follows", "user"): random_edges(14, 14, 25),
    ("item", "bought-by", "user"): random_edges(11, 14, 20),
}
typed = labelled(dgl.heterograph(edges, {"user": 14, "item": 11}))
for name, graph, parts, options in [
    ("plain", plain, 3, {"num_hops": 2}),
    ("whole", plain, 1, {"graph_formats": ["csr"]}),
    ("typed", typed, 2, {"graph_formats": ["csc", "coo"]}),
    ("typed-csc", typed, 2, {"graph_formats": ["csc"]}),
]:
    dgl.distributed.partition_graph(graph, "graph", parts, name, part_method="random", **options)
    for path in Path(name).glob("*/graph.dgl"):
        # DGL leaves the rest of the header as it found that memory.
        content = path.read_bytes()
        path.write_bytes(content[:32] + bytes(4096 - 32) + content[4096:])
