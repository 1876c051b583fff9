"""The tables and the charts that show the rows of `works.py`."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure
from works import Row

OURS, THEIRS = "#e0a020", "#9098a0"
# With these, the same figures give the same file.
rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hivemem"})
METADATA = {"Date": None, "Creator": None}


def ratio(row: Row) -> float:
    """How many times better ours is."""
    assert row.theirs is not None
    return row.theirs / row.ours if row.less_is_better else row.ours / row.theirs


def shown(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"


def table(rows: list[Row]) -> str:
    """A cell that would repeat the one above it is left empty."""
    lines = [["Work", "hivemem", "Compared with", "Times better"], ["---"] * 4]
    last_work, last_figure = "", ""
    for row in rows:
        figure = f"{shown(row.ours)} {row.unit}".replace(" %", "%")
        is_same_work = row.work == last_work
        own = ["" if is_same_work else row.work, "" if is_same_work and figure == last_figure else figure]
        compared = ["", ""] if row.theirs is None else [f"{row.against}: {shown(row.theirs)}", shown(ratio(row))]
        lines.append(own + compared)
        last_work, last_figure = row.work, figure
    processors = " and ".join(sorted({row.processor for row in rows}))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + f"\nThe processor was {processors}.\n"


def draw_ratios(rows: list[Row], path: Path) -> None:
    rows = [row for row in reversed(rows) if row.against in ("DGL", "PyG") and row.unit != "GiB"]
    # A bar many times as long as the rest would hide them.
    rows = [row for row in rows if ratio(row) < 100]
    figure = Figure((8, 1 + 0.35 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.work.replace('`', '')} ({row.against})" for row in rows]
    axes.bar_label(axes.barh(labels, list(map(ratio, rows)), color=OURS), fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("Times as fast as the tuned peer")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata=METADATA)


def draw_training(rows: list[Row], path: Path) -> None:
    """The rates of the first kind of training step."""
    steps = {row.against: row for row in rows if row.work == rows[0].work and row.unit == "steps/s"}
    rates = {peer: steps[peer].theirs or 0 for peer in ("PyG", "DGL")} | {"hivemem": rows[0].ours}
    figure = Figure((7, 1.7), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(rates), list(rates.values()), color=[THEIRS, THEIRS, OURS]), fmt="%.2f", padding=3)
    axes.set_xlabel("Training steps in a second")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata=METADATA)
