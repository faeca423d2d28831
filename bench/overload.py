"""Live cameras that offer far more frames than the machine can run."""

import math
import tempfile
import time
from collections.abc import Sequence
from statistics import median

import numpy as np

from bench import machine
from bench.command import Abreast
from bench.models import Model
from bench.running import camera_column
from bench.schedule import plain_source
from bench.timing import Effort, Row, announce
from bench.tools.detectors import by_camera, json_lines

LOAD = 4
# For each two cores. No share is more than a camera offers, nor more than the one core that it can keep busy.
PRIORITIES = (1, 1, 1, 1, 2, 2, 4, 4)
WIDTH, HEIGHT = 320, 240
TENTHS = 10
SAMPLES_A_TENTH = 20


def measure_overload(abreast: Abreast, model: Model, effort: Effort) -> Row:
    announce(f"{model.name}: overload for {effort.overload_s:g} s")
    priorities = PRIORITIES * math.ceil(machine.cores() / 2)
    files = [plain_source(WIDTH, HEIGHT, "30/1", live=False)] * len(priorities)
    abreast.run(model.path, files, 2 * effort.rounds, "--preload")
    frames = round(LOAD * abreast.frames_a_second() / len(priorities) * effort.overload_s)

    sources = [plain_source(WIDTH, HEIGHT, f"{frames}/{effort.overload_s:.0f}", live=True)] * len(priorities)
    options = "--frames", frames, "--priority", ",".join(map(str, priorities))
    resident_mb: list[float] = []
    with tempfile.TemporaryFile("w+") as output, abreast.started(model.path, sources, *options, output=output) as run:
        while not run.has_ended():
            resident_mb.append(run.resident_mb())
            time.sleep(effort.overload_s / TENTHS / SAMPLES_A_TENTH)
        dropped = camera_column(run.summary(), "dropped")
        output.seek(0)
        lines = json_lines(output.read())

    results = list(map(len, by_camera(lines, len(priorities))))
    cameras = [
        {"priority": priority, "frames": frames, "results": ran, "dropped": int(lost)}
        | {"share": ran / len(lines), "due_share": priority / sum(priorities)}
        for priority, ran, lost in zip(priorities, results, dropped, strict=True)
    ]
    tenths = [[line for line in lines if line["frame"] * TENTHS // frames == tenth] for tenth in (0, TENTHS - 1)]
    return {"model": model.name, "seconds": effort.overload_s, "load": frames * len(sources) / len(lines)} | {
        "cameras": cameras,
        "first": _period(tenths[0], resident_mb[: len(resident_mb) // TENTHS]),
        "last": _period(tenths[1], resident_mb[-len(resident_mb) // TENTHS :]),
    }


def _period(lines: Sequence[Row], resident_mb: Sequence[float]) -> Row:
    times_ms = [line["latency_ms"]["total"] for line in lines]
    return {
        "median_ms": median(times_ms),
        "p99_ms": float(np.percentile(times_ms, 99)),
        "resident_mb": max(resident_mb),
    }
