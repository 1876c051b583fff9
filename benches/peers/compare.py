"""Run hivemem and its tuned peers in turn, and write the tables and the charts of docs/performance.md."""

import argparse
import dataclasses
import json
import re
from pathlib import Path

from report import draw_ratios, draw_training, table
from works import WORKS, Bench, Row

DOCS = Path(__file__).resolve().parents[2] / "docs"
# The comment before each table names the works whose rows it has.
TABLE = re.compile(r"(<!-- bench-peers: ([\w ]+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def write_page(results: dict[str, list[Row]]) -> None:
    """A table or a chart stays as it is unless all of its works have results."""

    def new_table(old: re.Match[str]) -> str:
        names = old[2].split()
        if not results.keys() >= set(names):
            return old[0]
        return old[1] + table([row for name in names for row in results[name]])

    page = DOCS / "performance.md"
    page.write_text(TABLE.sub(new_table, page.read_text()))
    if "training" in results:
        draw_training(results["training"], DOCS / "training.svg")
    if results.keys() == WORKS.keys():
        draw_ratios([row for rows in results.values() for row in rows], DOCS / "performance.svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the one that `setup` has filled, which also keeps the results")
    parser.add_argument("--only", nargs="*", choices=WORKS, default=list(WORKS), help="keep the others' last results")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ddi", type=Path, help="the folder of OGB's ogbl-ddi, to sample that too")
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parser.add_argument("--processor", default="".join(model[:1]), help="what the tables call this machine's")
    args = parser.parse_args()
    bench, results = Bench(args.folder.resolve(), args.rounds, args.ddi), {}
    for name, work in WORKS.items():
        file = bench.folder / f"{name}.json"
        if name in args.only:
            file.write_text(
                json.dumps([dataclasses.asdict(row) | {"processor": args.processor} for row in work(bench)])
            )
        if file.exists():
            results[name] = [Row(**row) for row in json.loads(file.read_text())]
        if results.get(name):
            print(table(results[name]), flush=True)
    write_page(results)


if __name__ == "__main__":
    main()
