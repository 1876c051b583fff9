"""Loaders that are handed straight to Lightning's `Trainer`. Run as a script, this is the program that it trains."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import lightning
import torch
from hivemem import pyg
from hivemem.pyg import LinkNeighborLoader, NeighborLoader
from hivemem.pyg._threaded import default_workers
from lightning.pytorch.utilities.data import _update_dataloader
from pyg_graphs import check_rows, heterogeneous, homogeneous
from torch_geometric.data import Data

DATA = homogeneous()
DATA.edge_time = torch.arange(200)
SEEDS = torch.arange(10, 50)


def loaders():
    """Their options must all survive being built again."""
    common = {"batch_size": 5, "time_attr": "edge_time", "input_id": SEEDS}
    labels, times = SEEDS % 3, DATA.edge_time[SEEDS]
    links = {"neg_sampling_ratio": 1, "exclude": "seeds"}
    return {
        "nodes": NeighborLoader(DATA, [-1], SEEDS, SEEDS * 4, strictly_before=True, **common),
        "links": LinkNeighborLoader(DATA, [-1], DATA.edge_index[:, SEEDS], labels, times, **links, **common),
    }


def check(nodes: Data, links: Data):
    check_rows(nodes, DATA)
    assert torch.equal(nodes.n_id[:5], nodes.input_id) and torch.equal(nodes.seed_time, nodes.input_id * 4)
    earlier = (DATA.edge_index[1] == nodes.input_id[:, None]) & (DATA.edge_time < nodes.seed_time[:, None])
    assert nodes.num_edges == earlier.sum()
    check_rows(links, DATA)
    assert torch.equal(links.n_id[links.edge_label_index[:, :5]], DATA.edge_index[:, links.input_id])
    assert links.edge_label.tolist() == (links.input_id % 3 + 1).tolist() + [0] * 5
    assert not torch.isin(links.input_id, links.e_id).any()


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(3, 1), {"nodes": [[], []], "links": [[], []]}

    def training_step(self, batches):
        check(**batches)
        for kind, batch in batches.items():
            self.seen[kind][self.current_epoch] += batch.input_id.tolist()
        return self.layer(batches["nodes"].x).mean()

    def predict_step(self, batch):
        return batch.input_id.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


class Recorder(Model):
    """It notes what tells the batches of any one loader apart."""

    def training_step(self, batch):
        if isinstance(batch, Data):
            assert torch.equal(batch.x, DATA.x[batch.n_id])
        self.seen += self.note(batch)
        return self.layer(DATA.x).mean()


def others():
    """Data modules and loaders, each with what to note of a batch."""

    def seeds(batch):
        return batch.input_id.tolist()

    options = {"num_neighbors": [2], "batch_size": 5}
    clusters = pyg.ClusterData(DATA, 6, log=False)
    return {
        "node data": (pyg.LightningNodeData(DATA, SEEDS, **options), seeds),
        "link data": (pyg.LightningLinkData(DATA, DATA.edge_index[:, SEEDS], neg_sampling="binary", **options), seeds),
        "hgt": (pyg.HGTLoader(heterogeneous(), [3], ("v0", SEEDS), batch_size=5), lambda batch: seeds(batch["v0"])),
        "clusters": (pyg.ClusterLoader(clusters, shuffle=True), lambda batch: batch.n_id.tolist()),
        "shadow": (pyg.ShaDowKHopSampler(DATA, 1, 2, batch_size=5), lambda batch: batch.n_id[batch.root_n_id].tolist()),
        "saint": (pyg.GraphSAINTRandomWalkSampler(DATA, 9, 2, 4), lambda batch: [batch.n_id.tolist()]),
        "walks": (pyg.Node2Vec(DATA.edge_index, 2, 2, 2).loader(batch_size=5), lambda batch: batch[0][:, 0].tolist()),
    }


def train(folder):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    model, trainer = Model(), lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, **quiet)
    trainer.fit(model, loaders())
    predicted = [seed for batch in trainer.predict(model, loaders()["nodes"]) for seed in batch]
    for name, (source, note) in others().items():
        lightning.seed_everything(0)
        recorder = Recorder()
        recorder.seen, recorder.note = model.seen.setdefault(name, []), note
        lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, **quiet).fit(recorder, source)
    (folder / f"{trainer.global_rank}.json").write_text(json.dumps(model.seen | {"predicted": predicted}))


def test_a_loader_that_is_built_again_has_as_many_workers():
    for options in {}, {"num_workers": 0}, {"num_workers": 3}:
        loader = NeighborLoader(DATA, [-1], SEEDS, **options)
        again = _update_dataloader(loader, range(5))
        assert again._workers() == loader._workers() == options.get("num_workers", default_workers())


def test_a_data_module_finds_a_datasets_splits_and_has_other_options_for_evaluation():
    data = pyg.from_data(DATA.clone().update({"train_mask": DATA.y == 0, "valid_mask": DATA.y == 1}))
    evaluation = {"num_neighbors": [-1], "batch_size": 12}
    module = pyg.LightningNodeData(data, num_neighbors=[0], batch_size=4, eval_loader_kwargs=evaluation)
    training, (validation,) = module.train_dataloader(), module.val_dataloader()
    assert isinstance(training, NeighborLoader) and training._workers() == default_workers()
    assert [(batch.num_edges, batch.y.tolist()) for batch in training] == [(0, [0] * 4)] * 3
    assert validation.num_edges == (DATA.y[DATA.edge_index[1]] == 1).sum() and module.test_dataloader is None


def test_two_processes_get_each_seed_once_in_an_order_that_changes(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    loopback = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    # `timeout` ends the second process too, which Lightning starts.
    command = ["timeout", "300", sys.executable, __file__, tmp_path]
    subprocess.run(command, env=os.environ | loopback, cwd=tmp_path, check=True)
    one, other = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for kind in "nodes", "links":
        for epoch in range(2):
            assert len(one[kind][epoch]) == 20 and sorted(one[kind][epoch] + other[kind][epoch]) == SEEDS.tolist()
        assert set(one[kind][0]) != set(one[kind][1])
    assert sorted(one["predicted"] + other["predicted"]) == SEEDS.tolist()
    for name, count in {"node data": 40, "link data": 40, "hgt": 40, "clusters": 60, "shadow": 60, "walks": 60}.items():
        assert sorted(one[name] + other[name]) == list(range(count)), name
    assert len({tuple(nodes) for nodes in one["saint"] + other["saint"] if len(nodes) > 9}) == 4


if __name__ == "__main__":
    train(Path(sys.argv[1]))
