"""A batch's blocks, and the sums, means and maxima over them."""

import hivemem
import numpy as np
import pytest
import torch
from hivemem.torch import aggregate


@pytest.fixture(scope="module")
def data():
    return hivemem.Dataset.generate(400, degree=4)


@pytest.fixture(scope="module")
def batch(data):
    return hivemem.NeighborLoader(data, [3, 3]).sample(range(40), random_seed=0)


def by_scattering(x, block, reduce, weights=None):
    indptr, indices = torch.as_tensor(block.indptr), torch.as_tensor(block.indices)
    rows = x[indices] if weights is None else x[indices] * weights[: len(indices), None]
    places = torch.repeat_interleave(indptr.diff())[:, None].expand_as(rows)
    # An initial value that equals a maximum would take a share of its gradient.
    out = rows.new_full((block.num_destinations, x.size(1)), -1e3)
    out = out.scatter_reduce(0, places, rows, {"max": "amax"}.get(reduce, reduce), include_self=False)
    return out * (indptr.diff() > 0)[:, None]


def test_blocks_have_the_edges_that_each_layer_reads(batch):
    nodes, edges = np.cumsum(batch.num_sampled_nodes), np.cumsum(batch.num_sampled_edges)
    for block, hops in zip(batch.blocks, (1, 0), strict=True):
        destinations = np.repeat(np.arange(block.num_destinations), np.diff(block.indptr))
        assert np.array_equal([block.indices, destinations], batch.edge_index[:, : edges[hops]])
        assert (block.num_sources, block.num_destinations) == (nodes[hops + 1], nodes[hops])


def test_an_induced_batch_has_no_blocks(data):
    with pytest.raises(ValueError, match="induced batch has no blocks"):
        _ = hivemem.NeighborLoader(data, [3], subgraph_type="induced").sample([0]).blocks


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("width", [1, 7, 100, 300])
@pytest.mark.parametrize("weights", [None, "fixed", "learned"])
def test_results_and_gradients_are_those_of_scattering(batch, reduce, dtype, width, weights):
    torch.manual_seed(0)
    block = batch.blocks[0]
    # Small integers make ties, and are exact in every dtype.
    x = torch.randint(-4, 5, (block.num_sources, width)).to(dtype).requires_grad_()
    if weights:
        weights = torch.randint(1, 3, (len(block.indices),)).to(dtype).requires_grad_(weights == "learned")
        x = (x.detach() + 0.5).requires_grad_()
    leaves = [x, weights] if weights is not None and weights.requires_grad else [x]
    found = aggregate(x, block, reduce, weights)
    expected = by_scattering(x.double(), block, reduce, None if weights is None else weights.double()).to(dtype)
    above, tolerance = torch.randint(-2, 3, found.shape).to(dtype), 4 * torch.finfo(dtype).eps
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
    for gradients in zip(*(torch.autograd.grad(out, leaves, above) for out in (found, expected)), strict=True):
        torch.testing.assert_close(*gradients, rtol=0, atol=tolerance * float(gradients[1].abs().max()))


def test_a_result_that_is_larger_than_the_cache(batch):
    x, block = torch.randn(batch.blocks[0].num_sources, 50_001), batch.blocks[0]
    assert block.num_destinations * x[0].nbytes > 16 << 20
    torch.testing.assert_close(aggregate(x, block, "mean"), by_scattering(x, block, "mean"))


def test_blocks_of_one_edge_or_none():
    x, weights = torch.tensor([[3.0]], requires_grad=True), torch.full((1, 2), 2.0)[:, 0]
    for indices, expected in ([0], 6), ([], 0):
        out = aggregate(x, hivemem.Block(np.array([0, len(indices)]), np.array(indices, np.int64), 1), "sum", weights)
        assert (out.item(), torch.autograd.grad(out.sum(), x)[0].item()) == (expected, expected / 3)


def test_a_maximum_that_is_no_number_passes_its_gradient_on():
    x = torch.tensor([[1.0], [torch.nan]], requires_grad=True)
    aggregate(x, hivemem.Block(np.array([0, 2]), np.array([0, 1]), 2), "max").square().sum().backward()
    assert x.grad[1].isnan()


def test_weights_that_are_written_before_the_backward_pass_are_an_error(batch):
    block = batch.blocks[0]
    weights = torch.ones(len(block.indices))
    out = aggregate(torch.ones(block.num_sources, 2, requires_grad=True), block, "sum", weights)
    weights.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_bad_arguments_are_named(batch):
    block = batch.blocks[0]
    x = torch.ones(block.num_sources, 2)
    with pytest.raises(ValueError, match=f"{block.num_sources} sources"):
        aggregate(x[1:], block)
    with pytest.raises(TypeError, match="floats"):
        aggregate(x.long(), block)
    with pytest.raises(IndexError, match=str(len(x))):
        aggregate(x, hivemem.Block(np.array([0, 1]), np.array([len(x)]), 1))
    with pytest.raises(ValueError, match="pointers must rise"):
        aggregate(x, hivemem.Block(np.array([0, 2]), np.array([0]), 1))


@pytest.mark.parametrize("options", [{}, {"processes": True, "workers": 1}])
def test_a_loader_aggregates_in_place_of_the_last_hop(data, options):
    def first(**more):
        return next(iter(hivemem.NeighborLoader(data, [3, 3], batch_size=40, **options, **more)))

    whole, summed = first(), first(aggregate={"x": ["mean", "max"]})
    assert np.array_equal(summed["x"], whole["x"][: whole.blocks[0].num_destinations])
    for reduce in "mean", "max":
        expected = by_scattering(torch.as_tensor(whole["x"]), whole.blocks[0], reduce)
        torch.testing.assert_close(torch.as_tensor(summed[f"x.{reduce}"]), expected)
