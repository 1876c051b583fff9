"""The snippets in Python, each as a program."""

import pandas as pd
from snippets import fill


def test_ranks_and_their_loaders(empty):
    program = """
        # python.md: def train
    """
    assert empty.python(fill(program)) == "[2000, 2000, 2000, 2000]\n"


def test_one_batch_of_given_seeds(empty):
    program = """
        import hivemem
        data = hivemem.Dataset.generate(100)
        # python.md: sample([7, 9])
        print(batch.batch_size)
    """
    assert empty.python(fill(program)) == "2\n"


def test_a_store_and_an_embedding(empty):
    program = """
        import hivemem, numpy, torch
        # python.md: hivemem.Store
        assert rows[:, 0].tolist() == [1, 2]

        ids = torch.tensor([4])
        # embeddings.md: SparseAdam
        print(numpy.flatnonzero(users.store["users.exp_avg"][:10].any(axis=1)))
    """
    assert empty.python(fill(program)) == "[4]\n"


def test_features_on_disk(datasets):
    program = """
        import hivemem
        train_on = print
        # scaling.md: on_disk
    """
    assert datasets.python(fill(program)).endswith("100% of the rows were in memory\n")


def test_torchrun(datasets, port):
    program = """
        import hivemem, os, torch
        model = torch.nn.Linear(2, 2)
        # python.md: init_process_group
        torch.distributed.init_process_group = lambda backend: None
        # scaling.md: sharded
        os.write(1, b"%d " % sum(batch.batch_size for batch in loader))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    assert datasets.python(fill(program), *torchrun) == "50 50 "


def test_pyg(empty):
    program = """
        import hivemem, torch
        from hivemem.pyg import FeatureStore, GraphStore
        from torch_geometric.data import Data
        from torch_geometric.nn import SAGEConv

        my_rows, my_edges, labels, papers = torch.eye(4), torch.tensor([[0, 1], [1, 2]]), torch.arange(4), 4
        data, model = Data(my_rows, my_edges, train_mask=labels > 0), SAGEConv(4, 2)
        # pyg.md: scores
        assert scores.shape == (3, 2)

        # pyg.md: from_data
            assert sum(seeds) == 3
            rank = hivemem.join()
            # pyg.md: FeatureStore
            print([int(batch["paper"].y[0]) for batch in loader])
    """
    assert empty.python(fill(program)) == "[0, 1, 2, 3]\n"


def test_training(empty):
    program = """
        import hivemem.pyg, hivemem.torch, torch
        from torch.nn.functional import cross_entropy
        from torch_geometric.data import Data
        from torch_geometric.nn import GraphSAGE

        seeds = torch.arange(60) < 10
        data = Data(torch.randn(60, 100), torch.randint(60, (2, 200)), y=torch.arange(60) % 47, train_mask=seeds)
        # README.md: hivemem.pyg
        # training.md: optimizer

        batch = hivemem.NeighborLoader(hivemem.pyg.from_data(data), [5, 5]).sample([7, 9]).torch()
        layers = [torch.nn.Linear(200, 8), torch.nn.Linear(16, 3)]
        # training.md: batch.blocks
        print(loss.requires_grad, *scores.shape, *h.shape)
    """
    assert empty.python(fill(program)) == "True 60 47 2 3\n"


def test_serving(datasets):
    program = """
        # serving.md: stage.index == 0
    """
    assert datasets.python(fill(program)) == "{'class': array([0, 0, 0])}\n"


def test_serving_text(datasets):
    program = """
        import hivemem
        from hivemem.serve import Servable
        # serving.md: "paper"
    """
    assert datasets.python(fill(program)) == "{'topic': array(['Theory'], dtype=object)}\n"


def test_related_tables(empty):
    tables = empty.path / "tables"
    tables.mkdir()
    (tables / "customers.csv").write_text("id,age\nA-1042,30\nB-7,41\n")
    orders = pd.DataFrame({"id": [5, 6], "customer": "A-1042", "placed": pd.to_datetime(["2024-01-01", "2024-05-20"])})
    orders.to_parquet(tables / "orders.parquet")
    schema = """
        # tables.md: references
    """
    (empty.path / "shop.yaml").write_text(fill(schema))
    script = """
        cp tables/* .
        # tables.md: shop.yaml
        # tables.md: --dry-run
    """
    empty.shell(fill(script))
    program = """
        import hivemem, torch
        from datetime import UTC, datetime, timedelta
        from torch_geometric.data import Data
        # tables.md: time_window
        print(data.original_ids("orders")[batch.nodes["orders"].n_id], hivemem.Dataset.open("proposed").num_edges)
        data = Data(torch.eye(2), torch.tensor([[0], [1]]))
        # tables.md: relbench
    """
    assert empty.python(fill(program)) == "[6] 4\n"


def test_splitting(datasets):
    program = """
        import hivemem
        data = hivemem.Dataset.open("cora")
        # splitting.md: split_nodes
        print(len(nodes.test), train.num_edges, open("features.csv").readlines()[1], end="")
    """
    assert datasets.python(fill(program)) == "240 840 31000,0.0,1.0\n"


def test_reading_a_folder_with_no_hivemem(datasets):
    program = """
        # format.md: safetensors
        print(x.shape, x[5, 0])
    """
    assert datasets.python(fill(program)) == "(1200, 64) 5.0\n"


def test_a_test(empty):
    program = """
        import hivemem
        # testing.md: def test_ranks_add_up
    """
    assert "1 passed" in empty.python(fill(program), "-m", "pytest")


def test_a_live_tensor(empty):
    program = """
        import hivemem
        # hosting.md: Host.share
    """
    assert empty.python(fill(program)) == "0.5\n"


def test_other_samplers(empty):
    program = """
        import hivemem, hivemem.torch, torch
        from torch_geometric.data import Data
        from torch_geometric.nn import SAGEConv

        data, model = Data(torch.eye(4), torch.tensor([[0, 1], [1, 2]])), SAGEConv(4, 2)
        # methods.md: ClusterLoader
        data = hivemem.Dataset.generate(100)
        # methods.md: def train
        # methods.md: arrays
        print(*scores.shape, *walks.shape, *train(hivemem.join(), data).shape)
    """
    assert empty.python(fill(program)) == "4 2 50 10 100 16\n"
