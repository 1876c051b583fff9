"""Time pulls and pushes of DGL's KVClient as benches/group times hivemem's, and print one JSON object.

Two servers on loopback each have half of the rows. The client maps the first half and asks for the second.
"""

import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(DGLBACKEND="pytorch", DGL_DIST_MODE="distributed")

import numpy as np
import torch
from dgl import distributed
from dgl.distributed.graph_partition_book import NodePartitionPolicy, RangePartitionBook

ROWS, WIDTH, BATCH, CALLS = 2_449_029, 100, 1024, 200
HALVES = np.array([[0, ROWS // 2], [ROWS // 2, ROWS]])


def book(part: int) -> RangePartitionBook:
    edge_type = ("_N", "_E", "_N")
    return RangePartitionBook(part, 2, {"_N": HALVES}, {edge_type: HALVES}, {"_N": 0}, {edge_type: 0})


def serve(part: int, addresses: str, name: str) -> None:
    server, policy = distributed.KVServer(part, addresses, 1, 1), NodePartitionPolicy(book(part), "_N")
    server.add_part_policy(policy)
    # DGL names a segment after its tensor, so on one machine the second half starts under another name.
    segment = name + "-far" * part
    server.init_data(segment, policy.policy_str, torch.ones(policy.get_part_size(), WIDTH))
    for by_name in (server.data_store, server.part_policy, server.pull_handlers, server.push_handlers):
        by_name[name] = by_name.pop(segment)
    distributed.start_server(part, addresses, 1, 1, distributed.ServerState(server, None, None))


def measure(addresses: str, name: str) -> dict[str, float]:
    distributed.connect_to_server(addresses, 1)
    distributed.role.init_role("default")
    client = distributed.KVClient(addresses, 1)
    client.map_shared_data(book(0))
    figures = {}
    for place, (low, high) in zip(("local", "remote"), HALVES, strict=True):
        times = []
        for ids in torch.randint(low, high, (CALLS, BATCH)):
            start = time.perf_counter()
            rows = client.pull(name, ids)
            pulled = time.perf_counter()
            # A remote push is not acknowledged, so a pull of one row waits for it.
            client.push(name, ids, rows)
            client.pull(name, ids[-1:])
            times.append((pulled - start, time.perf_counter() - pulled))
        for call, seconds in zip(("pull", "push"), zip(*times, strict=True), strict=True):
            figures[f"{call}_{place}_rows_per_s"] = BATCH / statistics.median(seconds)
    distributed.exit_client()
    return figures


def main() -> None:
    # DGL prints as it goes, up to its exit.
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with tempfile.TemporaryDirectory() as folder:
        addresses, name = Path(folder, "addresses"), f"bench-{os.getpid()}"
        addresses.write_text("127.0.0.1 30050\n127.0.0.1 30060\n")
        start = multiprocessing.get_context("spawn").Process
        servers = [start(target=serve, args=(part, str(addresses), name), daemon=True) for part in (0, 1)]
        for server in servers:
            server.start()
        print(json.dumps(measure(str(addresses), name)), file=output, flush=True)
        for server in servers:
            server.join(30)


if __name__ == "__main__":
    main()
