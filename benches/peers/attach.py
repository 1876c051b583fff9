"""Time a new process from opening or attaching to a dataset until its first batch, and print one JSON object."""

import argparse
import json
import time

import hivemem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("how", choices=["open", "attach"])
    parser.add_argument("source", help="the dataset's folder, or its host's name")
    args = parser.parse_args()
    start = time.perf_counter()
    data = hivemem.Dataset.open(args.source) if args.how == "open" else hivemem.attach(args.source)
    mapped = time.perf_counter()
    next(iter(hivemem.NeighborLoader(data, [15, 10, 5], seeds="seeds")))
    print(json.dumps({"ms": 1e3 * (mapped - start), "first_batch_ms": 1e3 * (time.perf_counter() - start)}))


if __name__ == "__main__":
    main()
