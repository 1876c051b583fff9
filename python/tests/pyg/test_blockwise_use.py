"""`Blockwise` as a module: its checkpoints, devices, dropout, ranks and errors."""

import copy
import gc
import pickle
import random
import weakref

import hivemem
import pytest
import torch
from blockwise_twins import WIDTH, assert_close, first_batch, graph
from hivemem.pyg import Blockwise, NeighborLoader
from torch_geometric import nn


@pytest.fixture
def data():
    torch.manual_seed(3)
    return graph(random.Random(3))


def batch_for(model, data):
    return first_batch(NeighborLoader, data, [3, 3], batch_size=4, model=model)


def test_checkpoints_go_both_ways(data):
    plain, model = (nn.GraphSAGE(WIDTH, 8, 2, norm="batch_norm") for _ in range(2))
    model = Blockwise(model)
    assert list(model.state_dict()) == list(plain.state_dict())
    model.load_state_dict(plain.state_dict())
    assert_close(model.module.state_dict(), plain.state_dict())
    model.reset_parameters()
    parent = torch.nn.ModuleDict({"gnn": plain})
    parent.load_state_dict(torch.nn.ModuleDict({"gnn": model}).state_dict())
    batch = batch_for(None, data)
    for twin in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_close(twin(batch), plain(batch.x, batch.edge_index)[:4])


def test_lazy_layers_get_their_widths(data):
    model = Blockwise(nn.GraphSAGE(-1, 8, 2))
    assert model(batch_for(model, data)).shape == (4, 8) and model.convs[0].lin_l.weight.shape == (8, WIDTH)


@pytest.mark.parametrize("kind", [nn.GraphSAGE, nn.GCN])
def test_the_batch_follows_the_model_to_its_device(kind, data):
    model = Blockwise(kind(WIDTH, 8, 2)).to("meta")
    for batch in batch_for(None, data), batch_for(model, data):
        model(batch).sum().backward()
        assert model(batch).is_meta and all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("is_shared", [False, True])
def test_narrow_features_and_models(dtype, is_shared, data):
    data.x, plain = data.x.to(dtype), nn.GraphSAGE(WIDTH, 8, 2)
    batch, model = batch_for(None, data), Blockwise(plain)
    expected = plain(batch.x.float(), batch.edge_index)[:4]
    summed = batch_for(model, hivemem.pyg.from_data(data) if is_shared else data)
    assert_close(model(summed), expected)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(model(summed), expected.bfloat16(), rtol=0.05, atol=0.05)
    torch.testing.assert_close(model.to(dtype)(summed), expected.to(dtype), rtol=0.05, atol=0.05)


class Dropping(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.SAGEConv(WIDTH, 20_000)

    def forward(self, x, edge_index):
        return torch.nn.functional.dropout(self.conv(x, edge_index).relu(), 0.25, self.training).clone()


def test_dropout_has_its_chance_its_scale_and_its_gradient(data):
    model = Blockwise(Dropping())
    batch = batch_for(model, data)
    whole, (one, other) = model.eval()(batch), (model.train()(batch) for _ in range(2))
    kept = one != 0
    assert float(kept.sum() / (whole != 0).sum()) == pytest.approx(0.75, abs=0.01) and not torch.equal(one, other)
    assert_close(one, whole * kept / 0.75)
    weights = list(model.parameters())
    assert_close(torch.autograd.grad(one.sum(), weights), torch.autograd.grad((whole * kept / 0.75).sum(), weights))
    again = [torch.manual_seed(1) and model(batch) for _ in range(2)]
    assert torch.equal(*again)


def test_outputs_that_are_held_stay_as_they_were(data):
    model = Blockwise(Dropping()).eval()
    outputs = [(out := model(batch), out.clone()) for batch in NeighborLoader(data, [3], batch_size=4, model=model)]
    assert len(outputs) > 3 and all(torch.equal(*pair) for pair in outputs)


@pytest.mark.parametrize("kind", [nn.GraphSAGE, nn.GCN, nn.GAT])
def test_a_steps_memory_goes_without_the_collector(kind, data):
    model = Blockwise(kind(WIDTH, 8, 2))
    batches = iter(NeighborLoader(data, [3, 3], batch_size=4, model=model))
    model(next(batches))
    gc.disable()
    try:
        output = model(batch := next(batches))
        output.sum().backward()
        held = [weakref.ref(batch.x), weakref.ref(output)]
        del batch, output
        assert [reference() for reference in held] == [None, None]
    finally:
        gc.enable()


def test_a_batch_shows_writes_to_the_features_until_it_is_asked_for(data):
    model = Blockwise(nn.GraphSAGE(WIDTH, 8, 2))
    batches = iter(NeighborLoader(data, [-1, -1], batch_size=4, model=model))
    next(batches)
    data.x.mul_(2)
    assert_close(model(next(batches)), model.module(data.x, data.edge_index)[4:8])


def test_ranks_under_ddp_take_the_plain_models_steps(script, run_python):
    program = """
        import copy, hivemem, torch, torch.distributed as dist
        from hivemem.pyg import Blockwise, NeighborLoader
        from torch.nn.parallel import DistributedDataParallel
        from torch_geometric.nn import GraphSAGE

        def train(rank):
            dist.init_process_group("gloo", f"file://{folder}/store", rank=rank.index, world_size=2)
            sage = GraphSAGE(data["x"].shape[1], 16, 2, 8)
            plain, model = DistributedDataParallel(copy.deepcopy(sage)), DistributedDataParallel(Blockwise(sage))
            for side in plain, model:
                optimizer, given = torch.optim.SGD(side.parameters(), lr=0.1), side if side is model else None
                for batch in NeighborLoader(data, [-1, -1], range(200), batch_size=20, shard=rank, model=given):
                    scores = model(batch) if given else plain(batch.x, batch.edge_index)[: batch.batch_size]
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(scores, batch.y[: batch.batch_size].long()).backward()
                    optimizer.step()
            torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=1e-4, atol=1e-4)
            dist.barrier()
            dist.destroy_process_group()
            return "edge_index" in batch

        data, folder = hivemem.Dataset.generate(300), __import__("os").getcwd()
        print(hivemem.launch(train, 2, start_method="fork"))
    """
    assert run_python(script(program)) == "[False, False]\n"


def test_a_batch_of_sums_is_refused_where_they_no_longer_hold(data):
    model = Blockwise(nn.GraphSAGE(WIDTH, 8, 2))
    batch = batch_for(model, data)
    assert_close(model(pickle.loads(pickle.dumps(batch)).to("cpu")), model(batch))
    with pytest.raises(RuntimeError, match=r"layer 'convs.0' \(SAGEConv\) reads the last hop"):
        Blockwise(nn.GraphSAGE(WIDTH, 8, 2, aggr="max"))(batch)
    with pytest.raises(RuntimeError, match="another x"):
        model(batch, x=batch.x * 2)


CHANGES = [
    ("x has been changed", lambda batch: batch.x.mul_(2)),
    ("x has been changed", lambda batch: batch.x.data.mul_(2)),
    ("x has been changed", lambda batch: setattr(batch, "x", batch.x * 2)),
    ("x needs gradients", lambda batch: batch.x.requires_grad_()),
    ("x needs gradients", lambda batch: setattr(batch, "x", batch.x * torch.ones(WIDTH, requires_grad=True))),
    ("edge_index has been set", lambda batch: setattr(batch, "edge_index", torch.zeros(2, 0, dtype=torch.long))),
]


@pytest.mark.parametrize(("message", "change"), CHANGES)
def test_a_batch_of_sums_that_was_changed_is_refused(message, change, data):
    model = Blockwise(nn.GraphSAGE(WIDTH, 8, 2))
    change(batch := batch_for(model, data))
    with pytest.raises(RuntimeError, match=message):
        model(batch)


def test_a_forward_that_takes_any_keyword_is_told_about_weights(data):
    data.edge_weight, plain = torch.rand(data.num_edges), nn.GAE(nn.GCN(WIDTH, 8, 2))
    model = Blockwise(plain)
    batch = batch_for(model, data)
    with pytest.raises(TypeError, match=r"edge_weight=batch\.edge_weight"):
        model(batch)
    for weights in batch.edge_weight, None:
        assert_close(model(batch, edge_weight=weights), plain(batch.x, batch.edge_index, weights)[:4])


class ByIds(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.conv, self.scale = torch.nn.Embedding(200, 4), nn.GATConv(4, 4), 1

    def forward(self, n_id, edge_index=None, switch=None):
        out = self.conv(self.table(n_id), edge_index) * self.scale
        if switch:
            switch(self.conv)
        return out


def test_ids_attributes_and_switches_within_forward(data):
    plain = ByIds()
    model = Blockwise(plain)
    model.scale, batch = 3, batch_for(model, data)
    assert plain.scale == 3
    assert_close(model(batch), plain(batch.n_id, batch.edge_index)[:4])
    assert_close(model.inference(data, progress=False), plain(torch.arange(data.num_nodes), data.edge_index))
    for switch in torch.nn.Module.eval, lambda layer: layer.requires_grad_(False):
        with pytest.raises(RuntimeError, match="ByIds .* switches a layer's mode"):
            model(batch, switch=switch)


class Slicing(nn.GraphSAGE):
    def forward(self, data):
        return super().forward(data.x, data.edge_index)[: data.batch_size]


def test_a_model_may_take_the_batch_and_be_compiled(data):
    plain, batch = Slicing(WIDTH, 8, 2), batch_for(None, data)
    assert_close(torch.compile(Blockwise(plain), backend="eager")(batch), plain(batch))


def test_kernels_on_torchs_threads_give_the_same_and_a_forked_child_has_its_own(script, run_python):
    program = """
        import hivemem, hivemem.torch, os, torch
        block = hivemem.NeighborLoader(hivemem.Dataset.generate(3000), [5]).sample(range(2000)).blocks[0]
        x = torch.randn(block.num_sources, 300)
        results = [torch.set_num_threads(count) or hivemem.torch.aggregate(x, block) for count in (1, 3)]
        assert torch.equal(*results) and hivemem.torch._threads._OPENMP
        if not (child := os.fork()):
            os._exit(int((hivemem.torch.aggregate(x, block).numpy() != results[0].numpy()).any()))
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(script(program)) == "0\n"


class Pooling(nn.GraphSAGE):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index).mean(0, keepdim=True)


def test_what_cannot_be_handled_is_named(data):
    with pytest.raises(ValueError, match=r"layer 'convs.0' \(GCNConv\) has cached=True"):
        Blockwise(nn.GCN(WIDTH, 8, 2, cached=True))
    with pytest.raises(TypeError, match="Linear has none"):
        Blockwise(torch.nn.Linear(2, 2))
    with pytest.raises(TypeError, match="Blockwise, not GraphSAGE"):
        batch_for(nn.GraphSAGE(WIDTH, 8, 2), data)
    with pytest.raises(ValueError, match=r"Pooling gives a tensor of shape \[1, 8\]"):
        Blockwise(Pooling(WIDTH, 8, 2))(batch_for(None, data))
    with pytest.raises(ValueError, match="use `inference`"):
        Blockwise(nn.GraphSAGE(WIDTH, 8, 2))(data)
