"""Against RelBench itself: its graph, its frames, its model and its loader for links."""

import pickle

import hivemem
import numpy as np
import pandas as pd
import pytest
import torch
from hivemem.pyg import NeighborLoader, from_data
from hivemem.pyg.relbench import LinkNeighborLoader
from relbench.base import Database, Table
from relbench.modeling.graph import make_pkey_fkey_graph
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
from torch_frame import TensorFrame, stype
from torch_frame.config import TextEmbedderConfig
from torch_frame.data import MultiNestedTensor
from torch_geometric.data import Data

START = 1_700_000_000
TEMPORAL = {"time_attr": "time", "batch_size": 16}


@pytest.fixture(scope="module")
def db():
    rng = np.random.default_rng(0)

    def dates(count):
        # RelBench takes any dates for nanoseconds.
        return pd.to_datetime(START + rng.integers(1000, size=count), unit="s").as_unit("ns")

    def some(count, among):
        return pd.Series(rng.integers(among, size=count), dtype="Int64").where(rng.random(count) < 0.8)

    users = {"id": range(40), "age": rng.normal(size=40), "city": rng.choice(list("abc"), 40), "friend": some(40, 40)}
    tags = [list(rng.choice(list("wxyz"), rng.integers(4), replace=False)) for _ in range(25)]
    items = {"id": range(25), "tags": tags, "title": [f"item {n}" * (n % 4) for n in range(25)], "listed": dates(25)}
    orders = {"user": some(300, 40), "item": some(300, 25), "at": dates(300), "total": rng.random(300)}
    return Database(
        {
            "users": Table(pd.DataFrame(users), {"friend": "users"}, "id"),
            "goods": Table(pd.DataFrame(items), {}, "id", "listed"),
            "orders": Table(pd.DataFrame(orders), {"user": "users", "item": "goods"}, None, "at"),
        }
    )


@pytest.fixture(scope="module")
def graph(db):
    kinds = {
        "users": {"age": stype.numerical, "city": stype.categorical},
        "goods": {"tags": stype.multicategorical, "title": stype.text_embedded, "listed": stype.timestamp},
        "orders": {"total": stype.numerical},
    }
    embedder = TextEmbedderConfig(lambda texts: torch.tensor([[len(text), 1.0, 2.0] for text in texts]))
    return make_pkey_fkey_graph(db, kinds, embedder)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_import_gives_relbenchs_graph(db, graph, tmp_path, ending):
    lines = ["tables:"]
    for name, table in db.table_dict.items():
        getattr(table.df.drop(columns="tags", errors="ignore"), f"to_{ending}")(
            tmp_path / f"{name}.{ending}", index=False
        )
        roles = f"key: {table.pkey_col or 'null'}, time: {table.time_col or 'null'}"
        lines.append(f"  {name}: {{file: {name}.{ending}, {roles}, references: {table.fkey_col_to_pkey_table}}}")
    (tmp_path / "db.yaml").write_text("\n".join(lines))
    hivemem.import_dataset(tmp_path / "db.yaml", tmp_path / "out")
    ours, (theirs, _) = hivemem.Dataset.open(tmp_path / "out"), graph
    assert list(ours.node_types.items()) == [(of, theirs[of].num_nodes) for of in theirs.node_types]
    assert list(ours.edge_types) == theirs.edge_types
    assert all(np.array_equal(ours.edge_index(of), theirs[of].edge_index) for of in theirs.edge_types)
    times = {key[0]: ours[key].torch() for key in ours if key[1] == "time"}
    torch.testing.assert_close(times, theirs.time_dict, rtol=0, atol=0)


@pytest.mark.parametrize("form", ["data", "dataset", "saved", "on_disk", "subgraph", "filtered"])
def test_a_batch_has_the_rows_of_each_frame(graph, tmp_path, form):
    whole = data = graph[0]
    if form != "data":
        data = pickle.loads(pickle.dumps(held := from_data(whole)))
        assert held.nbytes == data.nbytes
    if form in ("saved", "on_disk"):
        data.save(tmp_path)
        names = (
            ["tf.multicategorical.values", "tf.multicategorical.bounds", "tf.embedding"] if form == "on_disk" else []
        )
        data = hivemem.Dataset.open(tmp_path, on_disk=names, memory_budget=0)
    if form == "subgraph":
        data, whole = data.subgraph({"goods": range(20, 3, -1)}), whole.subgraph({"goods": torch.arange(20, 3, -1)})
    options = {"transform_sampler_output": lambda out: out} if form == "filtered" else {}
    times = torch.arange(40) * 25 + START
    batches = list(NeighborLoader(data, [4, 4], "users", times, **TEMPORAL, **options))
    assert sum(batch["goods"].num_nodes for batch in batches) > 20
    for batch in batches:
        for of in whole.node_types:
            batch[of].tf.validate()
            assert batch[of].tf == whole[of].tf[batch[of].n_id] and not any(
                name.startswith("tf.") for name in batch[of]
            )


def test_tokens_labels_and_empty_frames_are_held_too():
    def ragged(shift):
        return MultiNestedTensor.from_tensor_mat(
            [[torch.arange((n + c) % 3) + shift for c in (0, 1)] for n in range(5)]
        )

    kind = stype.text_tokenized
    frame = TensorFrame({kind: {"input_ids": ragged(0), "mask": ragged(7)}}, {kind: ["a", "b"]}, y=torch.arange(5))
    data = Data(
        tf=frame, empty=TensorFrame({}, {}, num_rows=5), edge_index=torch.tensor([[4, 2, 2], [0, 0, 3]]), num_nodes=5
    )
    for source in data, from_data(data):
        for batch in NeighborLoader(source, [-1], batch_size=2):
            assert batch.tf == frame[batch.n_id] and len(batch.empty) == len(batch.n_id)
    native = hivemem.NeighborLoader(
        from_data(data), [-1], seeds=[0], tensors=["tf.text_tokenized.mask.values"], processes=True
    )
    assert next(iter(native))["tf.text_tokenized.mask.values"].tolist() == ragged(7)[[0, 4, 2]].values.tolist()


def test_relbenchs_model_gives_the_same_from_a_dataset(graph):
    data, statistics = graph
    columns = {of: data[of].tf.col_names_dict for of in data.node_types}
    encoder, ages = HeteroEncoder(8, columns, statistics).eval(), HeteroTemporalEncoder([*data.time_dict], 8)
    gnn = HeteroGraphSAGE(data.node_types, data.edge_types, 8)

    def run(source):
        batch = next(iter(NeighborLoader(source, [-1, -1], "users", torch.full((40,), START + 500), **TEMPORAL)))
        x = encoder(batch.tf_dict)
        x |= {of: x[of] + age for of, age in ages(batch["users"].seed_time, batch.time_dict, batch.batch_dict).items()}
        return gnn(x, batch.edge_index_dict, batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict)["users"][:16]

    assert torch.equal(run(data), run(from_data(data))) and run(data).std() > 0


@pytest.mark.parametrize("share_same_time", [False, True])
def test_the_link_loader_gives_sources_true_and_random_destinations_at_the_sources_times(graph, share_same_time):
    torch.manual_seed(0)
    users, times = torch.randperm(40)[:30], START + torch.tensor([300] * 9 + [600] * 18 + [900] * 3)
    true = torch.zeros(30, 25, dtype=torch.bool).scatter(1, torch.stack([users % 25, (users + 1) % 25], 1), True)
    arguments = from_data(graph[0]), [3, 3], ("users", users), ("goods", true.to_sparse_csr()), 25, times
    options = {"time_attr": "time", "batch_size": 4, "share_same_time": share_same_time, "shuffle": not share_same_time}
    loader, time_of, steps, drawn = (
        LinkNeighborLoader(*arguments, **options),
        dict(zip(users.tolist(), times.tolist(), strict=True)),
        set(),
        set(),
    )
    for _ in range(6):
        seen = []
        for sources, positives, negatives in loader:
            ids, when = sources["users"].input_id, sources["users"].seed_time
            assert when.tolist() == [time_of[user] for user in ids.tolist()] and (
                not share_same_time or len(set(when.tolist())) == 1
            )
            for batch, of in (sources, "users"), (positives, "goods"), (negatives, "goods"):
                assert torch.equal(batch[of].input_id, batch[of].n_id[: len(ids)]) and torch.equal(
                    batch[of].seed_time, when
                )
                assert (batch["orders"].time <= when[batch["orders"].batch]).all()
            steps |= set(((positives["goods"].input_id - ids) % 25).tolist())
            seen, drawn = seen + ids.tolist(), drawn | set(negatives["goods"].input_id.tolist())
        assert len(set(seen)) == len(seen) == (24 if share_same_time else 30) and len(loader) == -(-len(seen) // 4)
    assert steps == {0, 1} and len(drawn) > 22
    shares = [
        [one["users"].input_id for one, *_ in LinkNeighborLoader(*arguments, **options, shard=(n, 2))] for n in (0, 1)
    ]
    assert len(shares[0]) == len(shares[1]) and len(torch.cat(shares[0] + shares[1]).unique()) == len(seen)
