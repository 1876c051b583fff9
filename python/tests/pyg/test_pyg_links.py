"""What a link loader's batches hold."""

import pytest
import torch
from hivemem.pyg import LinkNeighborLoader, NeighborSampler, from_data
from pyg_graphs import EDGE_TYPES, assert_same_epochs, check_rows, heterogeneous, homogeneous
from torch_geometric.loader import LinkLoader
from torch_geometric.sampler import NegativeSampling


def only(node, count):
    return torch.nn.functional.one_hot(torch.tensor(node), count).float()


@pytest.mark.parametrize("mode", [None, "binary", "triplet"])
@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize("of", [None, *EDGE_TYPES[:2]])
def test_batches_are_laid_out_as_pyg_lays_them_out(mode, disjoint, of):
    data = heterogeneous() if of else homogeneous()
    weights = [only(3, data[end].num_nodes if of else 60) for end in (of or "abc")[::2]]
    common = {"edge_label_index": of, "batch_size": 32, "shuffle": True}
    common["neg_sampling"] = mode and NegativeSampling(mode, 2, *weights)
    stock = LinkLoader(data, NeighborSampler(data, [-1], disjoint=disjoint), **common)
    assert_same_epochs(LinkNeighborLoader(data, [-1], disjoint=disjoint, **common), stock)


@pytest.mark.parametrize("convert", [lambda data: data, from_data])
def test_links_and_labels_follow_their_seeds_and_negatives_follow_those(convert):
    data, labels = homogeneous(), torch.arange(200) % 3
    loader = LinkNeighborLoader(convert(data), [2], None, labels, neg_sampling_ratio=0.5, batch_size=3, shuffle=True)
    seen = []
    for batch in loader:
        count = len(batch.input_id)
        check_rows(batch, data)
        assert torch.equal(batch.n_id[batch.edge_label_index[:, :count]], data.edge_index[:, batch.input_id])
        assert batch.edge_label.tolist() == (labels[batch.input_id] + 1).tolist() + [0] * ((count + 1) // 2)
        assert batch.edge_label_index.size(1) == len(batch.edge_label)
        seen += batch.input_id.tolist()
    assert sorted(seen) == list(range(200)) != seen


@pytest.mark.parametrize("amount, shape", [(1, (8,)), (3, (8, 3))])
def test_triplets_have_their_seeds_and_weighted_negatives(amount, shape):
    data, negatives = homogeneous(), {"mode": "triplet", "amount": amount, "dst_weight": only(11, 60)}
    batch = next(iter(LinkNeighborLoader(data, [1], neg_sampling=negatives, batch_size=8)))
    assert torch.equal(batch.n_id[torch.stack([batch.src_index, batch.dst_pos_index])], data.edge_index[:, :8])
    assert torch.equal(batch.n_id[batch.dst_neg_index], torch.full(shape, 11))


def test_no_edge_is_later_than_its_link():
    data = homogeneous()
    data.edge_time = torch.arange(200)
    options = {"edge_label_time": data.edge_time - 1, "time_attr": "edge_time", "neg_sampling": "binary"}
    for batch in LinkNeighborLoader(data, [-1, -1], batch_size=50, **options):
        assert torch.equal(batch.edge_label_time, (batch.input_id - 1).repeat(2))
        assert batch.num_edges and (batch.edge_time < batch.input_id[batch.batch[batch.edge_index[1]]]).all()


@pytest.mark.parametrize("of", [("v0", "likes", "v1"), ("v0", "likes", "alone")])
def test_links_may_be_of_a_type_that_the_graph_lacks(of):
    data, pairs = heterogeneous(), torch.tensor([[5, 6], [1, 0]], dtype=torch.int32)
    data["alone"].x = torch.rand(3, 1)
    (batch,) = LinkNeighborLoader(data, [2], (of, pairs), batch_size=2)
    check_rows(batch, data)
    found = [batch[end].n_id[places].tolist() for end, places in zip(of[::2], batch[of].edge_label_index, strict=True)]
    assert found == pairs.tolist() and "edge_index" not in batch[of]


def test_a_batch_of_no_links_is_empty():
    batch = LinkNeighborLoader(homogeneous(), [2], neg_sampling="binary")([])
    assert batch.edge_label_index.shape == (2, 0) and batch.edge_label.shape == (0,) and batch.num_nodes == 0


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"edge_label_index": torch.tensor([[0], [60]])}, IndexError, "60"),
        ({"edge_label_index": torch.zeros(3, 1, dtype=torch.long)}, ValueError, "shape"),
        ({"edge_label": torch.ones(3)}, ValueError, "200 seeds"),
        ({"edge_label": torch.ones(200), "neg_sampling": "triplet"}, ValueError, "edge_label"),
        ({"time_attr": "y"}, ValueError, "conflicting"),
        ({"neg_sampling": NegativeSampling("binary", 1, torch.ones(3))}, ValueError, "60"),
        ({"data": heterogeneous()}, ValueError, "heterogeneous"),
        ({"data": heterogeneous(), "edge_label_index": ("v0", "e9", "v1")}, KeyError, "e9"),
    ],
)
def test_a_bad_argument_raises_at_once(options, error, words):
    with pytest.raises(error, match=words):
        LinkNeighborLoader(**{"data": homogeneous(), "num_neighbors": [1]} | options)
