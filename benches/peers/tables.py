"""Related tables, through hivemem or through pandas, RelBench and PyG. Each run prints one JSON object.

The tables are a shop's. At scale 1 they have a million customers, 100,000 products and 8.9 million orders.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

DAY, START, DAYS = 86_400, 1_600_000_000, 1000
SCHEMA = """tables:
  customers: {file: customers.END, key: id}
  products: {file: products.END, key: id}
  orders: {file: orders.END, key: id, time: placed, references: {customer: customers, product: products}}
"""
# Those of RelBench's example for entities.
FANOUT, BATCH_SIZE, CHANNELS, TEXT_WIDTH = [128, 64], 512, 128, 300
WARM_UP, SECONDS = 4, 6


def write(folder: Path, scale: float) -> None:
    """Keys are text and in no order, but for those of the orders. Some customers and products are far more active."""
    rng, (customers, products, orders) = np.random.default_rng(0), (int(n * scale) for n in (1e6, 1e5, 8.9e6))

    def keys(prefix: str, count: int) -> Any:
        return pd.array([f"{prefix}-{number}" for number in rng.permutation(count)], "str")

    of_customers, of_products = keys("C", customers), keys("P", products)
    tables = {
        "customers": {
            "id": of_customers,
            "age": rng.integers(18, 90, customers),
            "city": rng.choice(keys("city", 500), customers),
        },
        "products": {
            "id": of_products,
            "price": rng.gamma(2, 20, products).round(2),
            "brand": rng.choice(keys("brand", 200), products),
        },
        "orders": {
            "id": np.arange(orders) + 1_000_000,
            "customer": of_customers[(rng.random(orders) ** 2 * customers).astype(int)],
            "product": of_products[(rng.random(orders) ** 3 * products).astype(int)],
            "placed": pd.to_datetime(START + np.sort(rng.integers(DAYS * DAY, size=orders)), unit="s").as_unit("ns"),
            "total": rng.gamma(2, 30, orders).round(2),
            "quantity": rng.integers(1, 5, orders),
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
        pd.DataFrame(columns).to_parquet(folder / f"{name}.parquet", index=False)
    for ending in "csv", "parquet":
        (folder / f"{ending}.yaml").write_text(SCHEMA.replace("END", ending))


def relbench_graph(folder: Path, ending: str, has_texts: bool = False) -> tuple[Any, Any]:
    """`has_texts` gives the orders a column of dates, and the products tags and an embedded title, as RelBench's have."""
    import torch
    from relbench.base import Database, Table
    from relbench.modeling.graph import make_pkey_fkey_graph
    from torch_frame import stype
    from torch_frame.config import TextEmbedderConfig

    read: Any = pd.read_parquet if ending == "parquet" else lambda path: pd.read_csv(path, engine="pyarrow")
    customers, products, orders = (read(folder / f"{name}.{ending}") for name in ("customers", "products", "orders"))
    # RelBench needs keys that are the numbers of the rows.
    for column, parent in ("customer", customers), ("product", products):
        orders[column] = pd.Index(parent["id"]).get_indexer(orders[column])
    for table in customers, products, orders:
        table["id"] = np.arange(len(table))
    orders["placed"] = orders["placed"].dt.as_unit("ns")
    kinds = {
        "customers": {"age": stype.numerical, "city": stype.categorical},
        "products": {"price": stype.numerical, "brand": stype.categorical},
        "orders": {"total": stype.numerical, "quantity": stype.numerical},
    }
    if has_texts:
        products["tags"] = [[f"tag {(row * 7 + at) % 40}" for at in range(row % 5)] for row in range(len(products))]
        products["title"] = products["brand"]
        kinds["products"] |= {"tags": stype.multicategorical, "title": stype.text_embedded}
        kinds["orders"]["placed"] = stype.timestamp
    references = {"customer": "customers", "product": "products"}
    db = {"customers": Table(customers, {}, "id"), "products": Table(products, {}, "id")}
    db["orders"] = Table(orders, references, "id", "placed")
    embedder = TextEmbedderConfig(lambda texts: torch.randn(len(texts), TEXT_WIDTH))
    graph: tuple[Any, Any] = make_pkey_fkey_graph(Database(db), kinds, embedder)
    return graph


def kept_graph(folder: Path) -> tuple[Any, Any]:
    import torch

    if not (path := folder / "graph.pt").exists():
        torch.save(relbench_graph(folder, "parquet", has_texts=True), path)
    graph: tuple[Any, Any] = torch.load(path, weights_only=False)
    return graph


def task(data: Any, days: list[int], count: int) -> tuple[Any, Any, Any]:
    """Customers who have ordered by one of these days, those times, and whether they order in the 60 days after."""
    import torch

    generator, times = torch.Generator().manual_seed(0), data["orders"].time
    buyers, parts = data["orders", "f2p_customer", "customers"].edge_index[1], []
    for now in (START + day * DAY for day in days):
        known = buyers[times <= now].unique()
        seeds = known[torch.randperm(len(known), generator=generator)[: count // len(days)]]
        parts.append(
            (seeds, torch.full_like(seeds, now), torch.isin(seeds, buyers[(times > now) & (times <= now + 60 * DAY)]))
        )
    seeds, when, labels = map(torch.cat, zip(*parts, strict=True))
    return seeds, when, labels.float()


def loader_of(side: str, data: Any, seeds: Any, times: Any, workers: int, shuffle: bool) -> Any:
    options = {"input_nodes": ("customers", seeds), "input_time": times, "time_attr": "time", "batch_size": BATCH_SIZE}
    if side == "pyg":
        from torch_geometric.loader import NeighborLoader

        return NeighborLoader(
            data, FANOUT, shuffle=shuffle, num_workers=workers, persistent_workers=workers > 0, **options
        )
    from hivemem import pyg

    return pyg.NeighborLoader(pyg.from_data(data) if side == "dataset" else data, FANOUT, shuffle=shuffle, **options)


def load(folder: Path, side: str, workers: int) -> dict[str, float]:
    data = kept_graph(folder)[0]
    batches = iter(loader_of(side, data, *task(data, [700, 800, 900], 2_000_000)[:2], workers, shuffle=True))
    for _ in range(WARM_UP):
        next(batches)
    start, count, rows = time.perf_counter(), 0, 0
    for count, batch in enumerate(batches, 1):  # noqa: B007
        rows += sum(map(len, batch.tf_dict.values()))
        if time.perf_counter() - start > SECONDS:
            break
    return {"batches_per_s": count / (time.perf_counter() - start), "rows_per_batch": rows / count}


def quality(folder: Path, side: str, seed: int) -> dict[str, float]:
    """The AUC of RelBench's encoders and GraphSAGE, a quarter as wide as in its example."""
    import torch
    from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
    from sklearn.metrics import roc_auc_score

    (data, statistics), width = kept_graph(folder), CHANNELS // 4
    torch.manual_seed(seed)
    columns = {of: data[of].tf.col_names_dict for of in data.node_types}
    encoder = HeteroEncoder(width, columns, statistics, torch_frame_model_kwargs={"channels": width, "num_layers": 2})
    ages, gnn = (
        HeteroTemporalEncoder(["orders"], width),
        HeteroGraphSAGE(data.node_types, data.edge_types, width, "sum"),
    )
    model = torch.nn.ModuleList([encoder, ages, gnn, head := torch.nn.Linear(width, 1)])

    def scores(batch: Any) -> Any:
        x, times = encoder(batch.tf_dict), batch["customers"].seed_time
        x["orders"] = x["orders"] + ages(times, batch.time_dict, batch.batch_dict)["orders"]
        return head(gnn(x, batch.edge_index_dict)["customers"][: len(times)]).squeeze(1)

    (*training, labels), (*testing, answers) = task(data, [600, 700, 800], 24_000), task(data, [900], 8000)
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    for batch in loader_of(side, data, training[0], training[1], 0, shuffle=True):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(
            scores(batch), labels[batch["customers"].input_id]
        ).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        predicted = torch.cat([*map(scores, loader_of(side, data, testing[0], testing[1], 0, shuffle=False))])
    return {"auc": float(roc_auc_score(answers, predicted))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", choices=["write", "csv", "parquet", "load", "quality"])
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument(
        "--side", choices=["pyg", "dataset", "data"], default="pyg", help="data is hivemem on a HeteroData"
    )
    parser.add_argument("--workers", type=int, default=0, help="PyG's")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.work == "write":
        return write(args.folder, args.scale)
    if args.work == "load":
        return print(json.dumps(load(args.folder, args.side, args.workers)))
    if args.work == "quality":
        return print(json.dumps(quality(args.folder, args.side, args.seed)))
    # Loading the libraries is not timed.
    import relbench.modeling.graph  # noqa: F401

    start = time.perf_counter()
    relbench_graph(args.folder, args.work)
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
