"""From a shop's tables to served answers: will this customer order again within 30 days?

It generates the tables, imports them, splits the orders by time, trains, writes a prediction for each customer, serves the
model, and asks it with `tritonclient`. The files go to the folder that it is given, or else to a temporary one.
"""

import csv
import datetime
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hivemem
import numpy as np
import torch
from hivemem.serve import Servable, Stage

DAY = 86_400
HORIZON, WINDOW = 30 * DAY, 120 * DAY
START = int(datetime.datetime(2025, 1, 1, tzinfo=datetime.UTC).timestamp())
NOW = START + 365 * DAY
CUSTOMERS, PRODUCTS = 2000, 50
PLACED_BY, IS_OF = ("orders", "f2p_customer", "customers"), ("products", "rev_f2p_product", "orders")
SCHEMA = """tables:
  customers: {file: customers.csv, key: id}
  products: {file: products.csv, key: sku}
  orders: {file: orders.csv, key: id, time: placed, references: {customer: customers, product: products}}
"""


def write_tables(folder: Path) -> None:
    """Each customer orders at a pace of their own, and is likely to leave after getting a product that is rated badly."""
    rng = np.random.default_rng(0)
    ratings, orders = rng.uniform(1, 5, PRODUCTS).round(1), []
    for customer in range(CUSTOMERS):
        pace, when = rng.uniform(5, 60) * DAY, START + rng.uniform(0, 330) * DAY
        while when < NOW:
            product, placed = rng.integers(PRODUCTS), datetime.datetime.fromtimestamp(int(when), datetime.UTC)
            orders.append([len(orders), f"A-{1000 + customer}", f"P{product}", placed.isoformat(), rng.integers(1, 4)])
            when += np.inf if ratings[product] < 1.5 and rng.random() < 0.8 else rng.gamma(4, pace / 4)
    tables: dict[str, list[Any]] = {
        "customers": [["id", "age"], *([f"A-{1000 + number}", rng.integers(18, 80)] for number in range(CUSTOMERS))],
        "products": [["sku", "rating"], *([f"P{number}", rating] for number, rating in enumerate(ratings))],
        "orders": [["id", "customer", "product", "placed", "quantity"], *orders],
    }
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    (folder / "shop.yaml").write_text(SCHEMA)


class Model(torch.nn.Module):
    """It passes each product's rating to its orders, and sums those for their customer."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.order = torch.nn.Sequential(torch.nn.Linear(3, width), torch.nn.ReLU(), torch.nn.Linear(width, width))
        self.head = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(width, 1))

    def forward(self, batch: hivemem.Batch[torch.Tensor]) -> torch.Tensor:
        (products, rated), (placed, customers) = batch.edges[IS_OF].edge_index, batch.edges[PLACED_BY].edge_index
        age = (batch.seed_time[batch.nodes["orders"].batch] - batch["orders", "time"]) / HORIZON
        rating = torch.zeros_like(age).index_copy(0, rated, batch["products", "x"][products, 0] - 3)
        orders = self.order(torch.stack([rating, torch.exp(-10 * age), torch.exp(-age)], 1))
        sums = orders.new_zeros(len(batch.nodes["customers"].n_id), orders.size(1)).index_add(
            0, customers, orders[placed]
        )
        return self.head(sums[: batch.batch_size]).squeeze(1)


def loader_of(data: hivemem.Dataset, **options: Any) -> hivemem.NeighborLoader:
    """A seed is a customer at a time. Its batch has the orders of the 120 days up to then, and their products."""
    fanouts = {PLACED_BY: [32, 0], IS_OF: [0, 1]}
    return hivemem.NeighborLoader(
        data, [0, 0], fanout_of=fanouts, seed_type="customers", time="time", time_window=WINDOW, **options
    )


def labels_of(customers: np.ndarray, times: np.ndarray) -> torch.Tensor:
    """For each order, whether its customer's next one comes within 30 days."""
    order, labels = np.lexsort((times, customers)), np.zeros(len(times), np.float32)
    labels[order[:-1]] = (np.diff(customers[order]) == 0) & (np.diff(times[order]) <= HORIZON)
    return torch.from_numpy(labels)


def train(data: hivemem.Dataset) -> tuple[Model, float]:
    customers, times = data.edge_index(PLACED_BY)[1], data["orders", "time"].numpy()
    labels = labels_of(customers, times)
    # A label looks 30 days ahead, so training ends 30 days before testing begins, and the last 30 days are left out.
    orders = hivemem.split_nodes(data, "orders", time="time", at=("2025-09-01", "2025-10-01"))
    testing = orders.test[times[orders.test] <= NOW - HORIZON]

    torch.manual_seed(0)
    model = Model()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    loader = loader_of(
        data, seeds=customers[orders.train], seed_times=times[orders.train], batch_size=128, shuffle=True
    )
    for _ in range(8):
        for batch in map(hivemem.Batch.torch, loader):
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                model(batch), labels[orders.train][batch.input_id]
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    scores, are_true = predict(model, loader, customers[testing], times[testing]), labels[testing].bool()
    return model, float((scores[are_true, None] > scores[~are_true]).float().mean())


def predict(model: Model, loader: hivemem.NeighborLoader, customers: np.ndarray, times: np.ndarray) -> torch.Tensor:
    with torch.no_grad():
        return model(loader.sample(customers, times).torch()).sigmoid()


def load(stage: Stage, data: hivemem.Dataset, model: Model) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """The server's rank calls this once, and the function that it gives for each batch of requests."""
    torch.set_num_threads(1)
    loader, keys = loader_of(data, workers=0), data.original_ids("customers")

    def answer(inputs: dict[str, Any]) -> dict[str, Any]:
        customers = keys.numbers(inputs["customer"])
        return {"chance": predict(model, loader, customers, np.full(len(customers), NOW))}

    return answer


def ask(address: tuple[str, int]) -> None:
    import tritonclient.http as triton
    from tritonclient.utils import InferenceServerException

    with triton.InferenceServerClient("{}:{}".format(*address)) as client:

        def chance_of(key: str) -> float:
            customer = triton.InferInput("customer", [1], "BYTES").set_data_from_numpy(np.array([key], object))
            return float(client.infer("shop", [customer]).as_numpy("chance")[0])

        print(f"A-1042 orders again with a chance of {chance_of('A-1042'):.3f}")
        try:
            chance_of("Z-1")
        except InferenceServerException as error:
            print(error)
        ends = [time.perf_counter()]
        for number in range(CUSTOMERS):
            chance_of(f"A-{1000 + number}")
            ends.append(time.perf_counter())
        median, slow = np.percentile(np.diff(ends) * 1000, [50, 99])
        print(f"an answer takes {median:.2f} ms at the median, and {slow:.2f} ms at the 99th percentile")


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_tables(folder)
    hivemem.import_dataset(folder / "shop.yaml", folder / "graph", force=True)
    data = hivemem.Dataset.open(folder / "graph")
    model, auc = train(data)
    print(f"on the later orders, the AUC is {auc:.3f}")

    chances = predict(model, loader_of(data), np.arange(CUSTOMERS), np.full(CUSTOMERS, NOW))
    data.insert(("customers", "chance"), chances, "node")
    data.export(("customers", "chance"), folder / "chances.csv", force=True)

    servable = Servable(
        "shop",
        {"customer": (str, [])},
        {"chance": ("float32", [])},
        address=str(folder.resolve() / "socket"),
        http_port=0,
    )
    with servable.start(load, [data, model]) as server:
        ask(server.http_address)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
