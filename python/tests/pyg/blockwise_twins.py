"""Small random graphs, and comparing `Blockwise` on them with the plain model."""

import copy

import torch
from hivemem.pyg import Blockwise
from torch_geometric.data import Data, HeteroData

WIDTH, EDGE_WIDTH = 5, 3


def random_edges(rng, sources, destinations):
    """The last nodes are isolated. Some edges are loops, and some come twice."""
    count = rng.randrange(4 * destinations)
    edges = torch.stack([torch.randint(sources - 2, (count,)), torch.randint(destinations - 2, (count,))])
    loops = torch.randint(min(sources, destinations) - 2, (4,)).expand(2, -1)
    edges = torch.cat([edges, loops, edges[:, :5]], 1)
    return edges[:, torch.randperm(edges.size(1))]


def graph(rng, *edge_attributes):
    nodes = rng.randrange(12, 120)
    data = Data(torch.randn(nodes, WIDTH), random_edges(rng, nodes, nodes), y=torch.arange(nodes) % 3)
    if "edge_weight" in edge_attributes:
        data.edge_weight = torch.rand(data.num_edges) + 0.1
    if "edge_attr" in edge_attributes:
        data.edge_attr = torch.randn(data.num_edges, EDGE_WIDTH)
    # PyG tells a node's attribute from an edge's by its size.
    return data if data.num_edges != nodes else graph(rng, *edge_attributes)


def typed_graph(rng):
    data, counts = HeteroData(), {"paper": rng.randrange(12, 80), "author": rng.randrange(8, 40)}
    for width, (of, count) in enumerate(counts.items(), WIDTH):
        data[of].x = torch.randn(count, width)
    for edge_type in ("paper", "cites", "paper"), ("author", "writes", "paper"), ("paper", "by", "author"):
        data[edge_type].edge_index = random_edges(rng, counts[edge_type[0]], counts[edge_type[2]])
    return data


def first_batch(loader_class, *args, seed=0, **options):
    """With the same seed, the same neighbours are sampled."""
    return next(iter(loader_class(*args, generator=torch.Generator().manual_seed(seed), **options)))


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def results(model, output):
    """An output, each parameter's gradient, and the model's state after the pass."""
    model.zero_grad()
    (output * torch.linspace(-1, 1, output.numel()).view_as(output)).sum().backward()
    gradients = {
        name: torch.zeros_like(one) if one.grad is None else one.grad for name, one in model.named_parameters()
    }
    return output.detach(), gradients, dict(model.state_dict())


def assert_twins(model, run_plain, make_batch, pick=lambda output: output):
    """`make_batch` takes a loader's `model`. This gives the batch that was made for one."""
    plain, batch = copy.deepcopy(model), make_batch(None)
    expected = results(plain, run_plain(plain, batch))
    for is_given in False, True:
        blockwise = Blockwise(copy.deepcopy(model))
        batch = make_batch(blockwise if is_given else None)
        assert_close(results(blockwise, pick(blockwise(batch))), expected)
    return batch
