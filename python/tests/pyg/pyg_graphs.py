"""Small graphs whose attributes tell their owners, and checks of batches against them."""

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

EDGE_TYPES = [("v0", "e0", "v0"), ("v0", "e0", "v1"), ("v1", "e0", "v0"), ("v1", "e1", "v1")]


def homogeneous(nodes=60, edges=200, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return Data(
        x=torch.arange(nodes * 3.0).view(nodes, 3),
        edge_index=torch.randint(nodes, (2, edges), generator=generator),
        edge_attr=torch.arange(edges * 2.0).view(edges, 2),
        y=torch.arange(nodes) % 5,
    )


def heterogeneous():
    generator, data = torch.Generator().manual_seed(1), HeteroData()
    data["v0"].x = torch.arange(70 * 3.0).view(70, 3)
    data["v1"].x = -torch.arange(50 * 2.0).view(50, 2)
    for k, of in enumerate(EDGE_TYPES):
        count = 110 + 10 * k
        data[of].edge_index = torch.stack(
            [torch.randint(data[end].num_nodes, (count,), generator=generator) for end in of[::2]]
        )
        data[of].edge_attr = torch.arange(float(count)).view(-1, 1) + 1000 * k
    return data


def check_rows(batch, data):
    """The batch's edges are those of the graph at `e_id`, and its rows those at `n_id` and `e_id`."""
    hetero = isinstance(data, HeteroData)
    for store in data.node_stores:
        ours = batch[store._key] if hetero else batch
        assert torch.equal(ours.x, store.x[ours.n_id])
    for store in data.edge_stores:
        ours = batch[store._key] if hetero else batch
        ends = [batch[end] if hetero else batch for end in (store._key or [None] * 3)[::2]]
        found = torch.stack([end.n_id[places] for end, places in zip(ends, ours.edge_index, strict=True)])
        assert torch.equal(found, store.edge_index[:, ours.e_id].long())
        assert torch.equal(ours.edge_attr, store.edge_attr[ours.e_id])


def assert_same(ours, theirs):
    """Two batches have the same attributes, with the same types and values."""
    assert type(ours) is type(theirs)
    mine, others = ({store._key: dict(store) for store in batch.stores} for batch in (ours, theirs))
    assert {key: set(store) for key, store in mine.items()} == {key: set(store) for key, store in others.items()}
    for key, store in others.items():
        for name, value in store.items():
            assert type(mine[key][name]) is type(value), name
            if isinstance(value, torch.Tensor):
                assert mine[key][name].dtype == value.dtype and torch.equal(mine[key][name], value), name
            else:
                assert np.array_equal(mine[key][name], value), name


def assert_same_epochs(ours, theirs):
    assert len(ours) == len(theirs) > 0
    torch.manual_seed(5)
    batches = list(ours)
    torch.manual_seed(5)
    for one, other in zip(batches, list(theirs), strict=True):
        assert_same(one, other)
