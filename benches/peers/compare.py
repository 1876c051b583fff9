"""Run hivemem and its tuned peers in turn, and write the table and the chart of docs/performance.md."""

import argparse
import dataclasses
import json
import re
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure
from works import WORKS, Bench, Row

DOCS = Path(__file__).resolve().parents[2] / "docs"
TABLE = re.compile(r"(?<=<!-- make bench-peers -->\n).*?(?=<!-- end -->)", re.DOTALL)


def ratio(row: Row) -> float:
    """How many times better ours is."""
    assert row.theirs is not None
    return row.theirs / row.ours if row.less_is_better else row.ours / row.theirs


def shown(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"


def table(rows: list[Row]) -> str:
    lines = [["Work", "hivemem", "Against", "Times better", "Target", "Processor"], ["---"] * 6]
    for row in rows:
        compared = ["", ""] if row.theirs is None else [f"{row.against}: {shown(row.theirs)}", shown(ratio(row))]
        target = "" if row.target is None else f"{row.target:g}" + (", missed" if ratio(row) < row.target else "")
        lines.append([row.work, f"{shown(row.ours)} {row.unit}", *compared, target, row.processor])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def draw(rows: list[Row], path: Path) -> None:
    rows = [row for row in reversed(rows) if row.against in ("DGL", "PyG") and row.unit != "GiB"]
    # A bar many times as long as the rest would hide them.
    rows = [row for row in rows if ratio(row) < 100]
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hivemem"})
    figure = Figure((8, 1 + 0.35 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.work.replace('`', '')} ({row.against})" for row in rows]
    axes.bar_label(axes.barh(labels, list(map(ratio, rows)), color="#e0a020"), fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("Times as fast as the tuned peer")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the one that `setup` has filled, which also keeps the results")
    parser.add_argument("--only", nargs="*", choices=WORKS, default=list(WORKS), help="keep the others' last results")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ddi", type=Path, help="the folder of OGB's ogbl-ddi, to sample that too")
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parser.add_argument("--processor", default="".join(model[:1]), help="what the table calls this machine's")
    args = parser.parse_args()
    bench, rows = Bench(args.folder.resolve(), args.rounds, args.ddi), []
    for name, work in WORKS.items():
        results = bench.folder / f"{name}.json"
        if name in args.only:
            measured = [dataclasses.asdict(row) | {"processor": args.processor} for row in work(bench)]
            results.write_text(json.dumps(measured))
        if results.exists():
            rows += [Row(**row) for row in json.loads(results.read_text())]
    print(table(rows))
    page = DOCS / "performance.md"
    page.write_text(TABLE.sub(lambda _: table(rows), page.read_text()))
    draw(rows, DOCS / "performance.svg")


if __name__ == "__main__":
    main()
