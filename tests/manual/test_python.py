"""The snippets in Python. Running a program also checks the output that the pages show."""

import pytest
from snippets import fill

# Each runs in a folder with the tutorial's files.
PROGRAMS = {
    "importing": """
        # importing.md: import_dataset
        # importing.md: ids.numbers
        # formats.md: np.savez
        # format.md: safetensors
    """,
    "splitting": """
        # splitting.md: split_nodes
        # splitting.md: split_links
        # splitting.md: subgraph
        assert open("features.csv").readlines()[1].startswith(f'"{busy.original_ids()[0]}",')
    """,
    "loading": """
        # loading.md: batch_size=100
        # loading.md: print(loader.sample
        # links.md: Negatives("binary"
        # scaling.md: memory_budget="
        # partitioning.md: data.partition(4)
        # inference.md: how=
    """,
    "sampling": """
        # sampling.md: weights="weight"
        # sampling.md: times=[25]
        # sampling.md: fanout_of=
    """,
    "ranks": """
        # python.md: def train
    """,
    "a dataset from arrays": """
        import hivemem
        # python.md: np.eye
        assert hivemem.Dataset.open("triangle").num_edges == 3
    """,
    "a group": """
        # groups.md: def add_up
    """,
    "a store": """
        # store.md: np.zeros
        # store.md: def count
    """,
    "serving": """
        # serving.md: stage.index == 0
    """,
    "serving text": """
        import hivemem
        from hivemem.serve import Servable
        # serving.md: "paper"
    """,
    "pyg": """
        # pyg.md: torch.eye

        import hivemem
        from hivemem.pyg import FeatureStore, GraphStore
        rank, my_rows, my_edges, labels, papers = hivemem.join(), data.x, data.edge_index, data.y, 4
        # pyg.md: FeatureStore
        assert [int(batch["paper"].y[0]) for batch in loader] == [0, 1, 2, 3]

        # tables.md: relbench
        assert data.num_edges == 3

        # methods.md: ClusterLoader
        # methods.md: arrays
        # methods.md: def train
        assert train(rank, hivemem.Dataset.generate(100)).shape == (100, 16)

        # embeddings.md: SparseAdam
    """,
    "training": """
        # training.md: optimizer
        # training.md: inference
        # training.md: batch.blocks

        from torch_geometric.data import Data
        seeds = torch.arange(60) < 10
        data = Data(torch.randn(60, 100), torch.randint(60, (2, 200)), y=torch.arange(60) % 47, train_mask=seeds)
        # README.md: hivemem.pyg
        assert loss.requires_grad

        from torch_geometric.data import HeteroData
        from torch_geometric.nn import to_hetero
        data, buys, edges = HeteroData(), ("user", "buys", "item"), torch.randint(9, (2, 30))
        data["user"].x, data["item"].x = torch.randn(2, 9, 4)
        data[buys].edge_index, data["item", "rev_buys", "user"].edge_index = edges, edges.flip(0)
        gnn = to_hetero(GraphSAGE(4, 8, 2), data.metadata())
        batch = next(iter(hivemem.pyg.LinkNeighborLoader(data, [-1, -1], (buys, edges), batch_size=5)))
        # training.md: score_links
        plain = score_links(lambda batch: gnn(batch.x_dict, batch.edge_index_dict), batch)
        torch.testing.assert_close(score_links(Blockwise(gnn), batch), plain)
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_prints_what_its_pages_show(name, papers):
    assert papers.python(PROGRAMS[name])


def test_ddp(empty, port):
    program = """
        # pyg.md: DistributedDataParallel
    """
    assert empty.python(fill(program).replace("29500", port)) == "[51, 50]\n"


def test_torchrun(papers, port):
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
    assert papers.python(program, *torchrun) == "1500 1500 "


def test_related_tables(empty):
    schema = """
        # tables.md: references
    """
    (empty.path / "shop.yaml").write_text(fill(schema))
    script = """
        # tables.md: <<END
        # tables.md: shop.yaml
        mkdir tables && cp *.csv tables
        # tables.md: --dry-run
    """
    empty.shell(script)
    program = """
        # tables.md: seed_times
        # tables.md: data.export
        assert hivemem.Dataset.open("proposed").edge_types == data.edge_types
    """
    empty.python(program)


def test_a_test(empty):
    program = """
        # testing.md: def test_ranks_add_up
    """
    assert "1 passed" in empty.python(program, "-m", "pytest")
