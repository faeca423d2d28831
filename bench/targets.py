"""What Abreast aims for, and how a run's figures stand against it."""

from collections.abc import Iterator, Mapping
from statistics import geometric_mean
from typing import NamedTuple

from bench.sections import ABREAST, RIG, Row

Results = Mapping[str, list[Row]]

# Resident sizes move by about this much from run to run, so less is not growth.
MEMORY_NOISE = 1.05


class Target(NamedTuple):
    work: str
    measured: float
    goal: float
    at_least: bool
    unit: str = "x"

    @property
    def met(self) -> bool:
        return self.measured >= self.goal if self.at_least else self.measured <= self.goal


def speedup(row: Row) -> float:
    """Against the faster peer."""
    times = {name: float(result["median_ms"]) for name, result in row["contenders"].items()}
    ours = times.pop(ABREAST)
    return min(times.values()) / ours


def threads_text(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def grouped(rows: list[Row], key: str) -> dict[int, list[Row]]:
    return {value: [row for row in rows if row[key] == value] for value in sorted({row[key] for row in rows})}


def ns_per_pixel(row: Row) -> float:
    return float(1e6 * row["median_ms"] / row["side"] ** 2)


def targets(results: Results) -> Iterator[Target]:
    """Those that the sections in `results` bear on."""
    for threads, rows in grouped(results.get("tensor", []), "threads").items():
        work = f"tensor to tensor, {threads_text(threads)}"
        yield Target(f"{work}: geometric mean", geometric_mean(map(speedup, rows)), 1.25, True)
        yield Target(f"{work}: the worst model", min(map(speedup, rows)), 1.1, True)
    if rows := results.get("frame", []):
        yield Target("frame to boxes, one camera: geometric mean", geometric_mean(map(speedup, rows)), 1.5, True)
    if rows := [row for row in results.get("tick", []) if row["cameras"] == RIG]:
        yield Target("five-camera tick: geometric mean", geometric_mean(map(speedup, rows)), 1.5, True)
    for row in results.get("bayer", []):
        yield Target(f"Bayer to tensor, {threads_text(row['threads'])}: over OpenCV", speedup(row), 4, True)
    for side, (one, *more) in grouped(results.get("batch", []), "side").items():
        slowest, largest = (max(row[key] for row in more) / one[key] for key in ("median_ms", "working_mb"))
        yield Target(f"time per image at {side} square: the worst batch over batch 1", slowest, 1.03, False)
        yield Target(f"working memory at {side} square: the worst batch over batch 1", largest, MEMORY_NOISE, False)
    if rows := results.get("size", []):
        small, large = rows
        work = f"time per pixel, attention aside: {large['side']} square over {small['side']}"
        yield Target(work, ns_per_pixel(large) / ns_per_pixel(small), 1.15, False)
    if rows := results.get("tensor", []):
        yield Target("the slowest load", max(row["contenders"][ABREAST]["load_ms"] for row in rows), 150, False, " ms")
    if rows := results.get("memory", []):
        yield Target("five cameras' peak resident size", max(row["peak_mb"] for row in rows), 400, False, " MB")
