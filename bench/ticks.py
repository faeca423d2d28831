"""Triggered cameras: Abreast, exact and incremental, beside the peers."""

from collections.abc import Sequence
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from bench import machine
from bench.clips import Clip
from bench.command import Abreast, slowest_of_each_tick
from bench.demosaic import BAYER_OPTIONS
from bench.models import Model
from bench.timing import (
    ABREAST,
    INCREMENTAL,
    WARM_UP_TICKS,
    Effort,
    Row,
    compare,
    in_every_second_round,
    started_peers,
)
from bench.tools.detectors import by_camera
from bench.workloads import Workload

# The trigger's period over the slowest contender's tick, so that no tick waits for the one before.
SLACK = 1.2
# The incremental trigger's period over the exact tick. The command holds a trigger back until a late tick ends.
INCREMENTAL_PERIOD = 1 / 3


class Outcome(NamedTuple):
    row: Row
    lines: list[list[Row]]  # Each camera's, from an incremental run.


def measure_ticks(
    abreast: Abreast, effort: Effort, model: Model, clips: Sequence[Clip], incremental_ticks: int, bayer: bool = False
) -> Outcome:
    """With no `incremental_ticks`, only exact contenders run. With `bayer`, clips are mosaics, and outputs raw."""
    sources, options = [clip.source for clip in clips], [*model.options, *(BAYER_OPTIONS if bayer else ())]
    ours_ms = len(clips) * abreast.bench(model.path, 3, "--batch", 1, *model.options)["results"][0]["median_ms"]
    runs, size = effort.runs(ours_ms), model.size(abreast.inspect(model.path))
    workload = Workload(model.path, size, machine.cores(), tuple(clip.path for clip in clips), runs, bayer)
    lines: list[Row] = []
    state_mb: list[float] = []

    def exact() -> list[float]:
        return abreast.ticks_ms(model.path, sources, WARM_UP_TICKS + runs, period_s, *options)[WARM_UP_TICKS:]

    def incremental() -> list[float]:
        period_s = INCREMENTAL_PERIOD * ours_ms / 1000
        lines[:] = abreast.triggered(model.path, sources, incremental_ticks, period_s, *options, "--incremental")
        state_mb[:] = abreast.state_mb()
        return slowest_of_each_tick(lines)

    ours = {ABREAST: exact} | (
        {INCREMENTAL: in_every_second_round(incremental, effort.rounds)} if incremental_ticks else {}
    )
    with started_peers(workload, effort) as peers:
        period_s = SLACK * max(ours_ms, *(peer.facts["typical_ms"] for peer in peers.values())) / 1000
        results = compare(ours, peers, effort.rounds, runs, period_s)
    if incremental_ticks:
        times = results[INCREMENTAL]["times_ms"]
        results[INCREMENTAL] |= {
            "ticks": incremental_ticks,
            "p99_ms": float(np.percentile(times, 99)),
            "first_ms": median(times[::incremental_ticks]),
            "work": mean(line["work"] for line in lines),
            "state_mb": max(state_mb),
        }
    row = {"model": model.name, "cameras": len(clips), "period_s": period_s, "contenders": results}
    return Outcome(row, by_camera(lines, len(clips)))
