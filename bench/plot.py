"""A run's figures as one picture."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.sections import BATCH_MODEL, RIG, Row
from bench.tables import CONTENDERS
from bench.targets import Results, grouped, speedup, threads_text

COLOURS = dict(zip(CONTENDERS, ["#d9480f", "#4c78a8", "#9aa5b1"], strict=True))
BAR = 0.27


def _bars(title: str, rows: list[Row], axes: Axes) -> None:
    places = np.arange(len(rows))
    for index, name in enumerate(CONTENDERS):
        times = [row["contenders"][name]["median_ms"] for row in rows]
        axes.bar_label(axes.bar(places + (index - 1) * BAR, times, BAR, color=COLOURS[name], label=name), fmt="%.0f")
    axes.set_xticks(places, [f"{row['model']}\n{speedup(row):.2f}x" for row in rows])
    axes.margins(y=0.25)
    axes.set(title=title, ylabel="median ms")


def _cameras(rows: list[Row], axes: Axes) -> None:
    counts = [row["cameras"] for row in rows]
    for name in CONTENDERS:
        axes.plot(counts, [row["contenders"][name]["median_ms"] for row in rows], "o-", color=COLOURS[name], label=name)
    axes.set(title=f"Tick of {rows[0]['model']}", xlabel="cameras", xticks=counts, ylabel="median ms", ylim=0)


def _batches(rows: list[Row], axes: Axes) -> None:
    for side, curve in grouped(rows, "side").items():
        batches, times = ([row[key] for row in curve] for key in ("batch", "median_ms"))
        axes.plot(batches, np.divide(times, times[0]), "o-", label=f"{side}x{side}")
        axes.set_xticks(batches)
    axes.set(title=f"Abreast's batches of {BATCH_MODEL}", xlabel="batch", ylabel="time per image over batch 1")
    axes.set_ylim(0, 1.25 * axes.get_ylim()[1])


def plot(title: str, results: Results, path: Path) -> bool:
    """False if the sections that ran have nothing to draw."""
    ticks = results.get("tick", [])
    bars = {
        f"Tensor to tensor, {threads_text(threads)}": rows
        for threads, rows in grouped(results.get("tensor", []), "threads").items()
    }
    bars["Frame to boxes, one camera"] = results.get("frame", [])
    bars["Five-camera tick"] = [row for row in ticks if row["cameras"] == RIG]
    panels: list[Callable[[Axes], None]] = [partial(_bars, name, rows) for name, rows in bars.items() if rows]
    if len(curve := [row for row in ticks if row["model"] == ticks[0]["model"]]) > 1:
        panels.append(partial(_cameras, curve))
    if "batch" in results:
        panels.append(partial(_batches, results["batch"]))
    if not panels:
        return False

    columns = min(2, len(panels))
    lines = -(-len(panels) // columns)
    figure = Figure(figsize=(5.5 * columns, 3.4 * lines), layout="constrained")
    figure.suptitle(title)
    for index, draw in enumerate(panels, 1):
        axes = figure.add_subplot(lines, columns, index)
        draw(axes)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, ncols=3, loc="upper left", fontsize="small")
    figure.savefig(path, dpi=110)
    return True
