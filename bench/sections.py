"""The measurements. Each section returns rows that can be written as JSON."""

import contextlib
import itertools
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cv2

from bench import machine
from bench.command import Abreast
from bench.demosaic import OPENCV, Demosaic
from bench.peer import Peer, Work
from bench.runtimes import PEERS
from bench.workloads import Workload
from tools.detectors import read_frames
from tools.mosaics import JETSON
from tools.onnx_builder import Builder

Row = dict[str, Any]

ABREAST = "Abreast"
RIG = 5
BATCH_MODEL = "yolo11n_dynamic"
ATTENTION_KINDS = ("matmul", "softmax", "pack", "attention")
# A new process plans the model and touches its memory during its first tick.
WARM_UP_TICKS = 1
# The trigger's period over the slowest contender's tick, so that no tick waits for the one before.
SLACK = 1.2
BAYER_SOURCE, BAYER_INPUT = (1200, 1920), (640, 640)
# Both sides go through this many different frames, so that neither finds the next one in a core's cache.
BAYER_FRAMES = 20
BAYER_PERIOD_S = 1 / 30


@dataclass(frozen=True)
class Effort:
    rounds: int
    turn_ms: float  # How long a contender runs in one round, or tries one setting; at least two runs.
    cameras: tuple[int, ...]
    batches: tuple[int, ...]
    sides: tuple[int, int] = (640, 1600)

    def runs(self, run_ms: float) -> int:
        return max(2, round(self.turn_ms / run_ms))


FULL = Effort(rounds=5, turn_ms=300, cameras=(1, 2, 3, 4, RIG, 16), batches=(1, 2, 4, 8, 12))
QUICK = Effort(rounds=2, turn_ms=150, cameras=(RIG,), batches=(1, 3))


def alternate(turns: Mapping[Any, Callable[[], list[float]]], rounds: int) -> dict[Any, Row]:
    """Runs the turns in rounds, each begun by another, so that the machine's drift falls on all alike."""
    names = list(turns)
    times: dict[Any, list[float]] = {name: [] for name in names}
    for first in range(rounds):
        for offset in range(len(names)):
            name = names[(first + offset) % len(names)]
            times[name] += turns[name]()
    return {name: {"median_ms": median(taken), "times_ms": taken} for name, taken in times.items()}


def announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Sections:
    def __init__(self, abreast: Abreast, data: Path, models: list[str], effort: Effort) -> None:
        self._abreast, self._data, self._models, self._effort = abreast, data, models, effort
        self._rig = sorted((data / "video" / "rig").iterdir())
        self._thread_counts = sorted({1, min(2, machine.cores())})
        self._contests: dict[tuple[str, int], Row] = {}

    def limit(self) -> list[Row]:
        return [machine.limit(threads) for threads in self._thread_counts]

    def tensor(self) -> list[Row]:
        return [self._tensor(name, threads) for threads in self._thread_counts for name in self._models]

    def frame(self) -> list[Row]:
        return [self._tick(name, 1) for name in self._models]

    def tick(self) -> list[Row]:
        """Every camera count for the first model, and the whole rig for the others."""
        curve = [self._tick(self._models[0], cameras) for cameras in self._effort.cameras]
        return curve + [self._tick(name, RIG) for name in self._models[1:]]

    def bayer(self) -> list[Row]:
        pictures = (cv2.resize(frame, BAYER_SOURCE[::-1]) for frame in read_frames(self._rig[0], BAYER_FRAMES))
        with tempfile.TemporaryDirectory() as folder:
            mosaics, model = Path(folder) / "mosaics", save_trivial_model(Path(folder) / "model.onnx")
            source = JETSON.source(mosaics, list(map(JETSON.mosaic, pictures)))
            works = (Demosaic(mosaics, BAYER_SOURCE, BAYER_INPUT, threads) for threads in self._thread_counts)
            return [self._bayer(model, source, work) for work in works]

    def batch(self) -> list[Row]:
        return [row for side in self._effort.sides for row in self._batches(side)]

    def size(self) -> list[Row]:
        announce(f"{BATCH_MODEL}: time per pixel")
        turns = {side: partial(self._ms_without_attention, side) for side in self._effort.sides}
        return [{"side": side} | row for side, row in alternate(turns, self._effort.rounds).items()]

    def memory(self) -> list[Row]:
        rows = []
        for name in self._models:
            announce(f"{name}: memory")
            self._abreast.run(self._path(name), self._rig, frames=4 * self._effort.rounds)
            rows.append({"model": name, "cameras": len(self._rig), "peak_mb": self._abreast.peak_mb})
        return rows

    def _path(self, name: str) -> Path:
        return self._data / "models" / f"{name}.onnx"

    @contextlib.contextmanager
    def _peers(self, workload: Work, names: Sequence[str] = PEERS) -> Iterator[dict[str, Peer]]:
        with contextlib.ExitStack() as stack:
            start = partial(Peer, workload=workload, trial_ms=self._effort.turn_ms)
            yield {name: stack.enter_context(contextlib.closing(start(name))) for name in names}

    def _contest(
        self, ours: Callable[[], list[float]], peers: Mapping[str, Peer], runs: int, period_s: float = 0
    ) -> dict[str, Row]:
        turns = {name: partial(peer.times_ms, runs, period_s) for name, peer in peers.items()}
        results = alternate({ABREAST: ours, **turns}, self._effort.rounds)
        return results | {name: results[name] | peer.facts for name, peer in peers.items()}

    def _tensor(self, name: str, threads: int) -> Row:
        announce(f"{name}: tensor to tensor, threads {threads}")
        path, loads_ms = self._path(name), []
        facts = self._abreast.inspect(path)
        with machine.confined_to(threads), self._peers(Workload(path, input_size(facts), threads)) as peers:
            runs = self._effort.runs(min(peer.facts["typical_ms"] for peer in peers.values()))

            def ours() -> list[float]:
                report = self._abreast.bench(path, runs, "--batch", 1, "--threads", threads)
                loads_ms.append(report["load_ms"])
                return [report["results"][0]["median_ms"]]

            results = self._contest(ours, peers, runs)
        results[ABREAST]["load_ms"] = median(loads_ms)
        return {"model": name, "threads": threads, "gflop": facts["gflop"], "contenders": results}

    def _tick(self, name: str, cameras: int) -> Row:
        if (name, cameras) not in self._contests:
            self._contests[name, cameras] = self._measure_tick(name, cameras)
        return self._contests[name, cameras]

    def _measure_tick(self, name: str, cameras: int) -> Row:
        announce(f"{name}: frame to boxes, cameras {cameras}")
        path, videos = self._path(name), tuple(itertools.islice(itertools.cycle(self._rig), cameras))
        ours_ms = cameras * self._abreast.bench(path, 3, "--batch", 1)["results"][0]["median_ms"]
        runs = self._effort.runs(ours_ms)
        workload = Workload(path, input_size(self._abreast.inspect(path)), machine.cores(), videos, runs)
        with self._peers(workload) as peers:
            period_s = SLACK * max(ours_ms, *(peer.facts["typical_ms"] for peer in peers.values())) / 1000

            def ours() -> list[float]:
                return self._abreast.ticks_ms(path, videos, WARM_UP_TICKS + runs, period_s)[WARM_UP_TICKS:]

            results = self._contest(ours, peers, runs, period_s)
        return {"model": name, "cameras": cameras, "period_s": period_s, "contenders": results}

    def _bayer(self, model: Path, source: str, work: Demosaic) -> Row:
        announce(f"Bayer to tensor, threads {work.threads}")
        options = [*JETSON.options(), "--layout", "raw", "--fit", "letterbox", "--threads", work.threads]

        def ours() -> list[float]:
            times = self._abreast.ticks_ms(model, [source], BAYER_FRAMES, BAYER_PERIOD_S, *options, stage="pre")
            return times[WARM_UP_TICKS:]

        with machine.confined_to(work.threads), self._peers(work, [OPENCV]) as peers:
            results = self._contest(ours, peers, BAYER_FRAMES - WARM_UP_TICKS, BAYER_PERIOD_S)
        return {"threads": work.threads, "contenders": results}

    def _bench_square(self, side: int, batch: int, *options: object) -> Row:
        runs = max(1, round(self._effort.rounds * (self._effort.sides[0] / side) ** 2 / batch))
        report = self._abreast.bench(
            self._path(BATCH_MODEL), runs, "--size", f"{side}x{side}", "--batch", batch, *options
        )
        return dict(report["results"][0])

    def _batches(self, side: int) -> list[Row]:
        announce(f"{BATCH_MODEL}: batches at {side}x{side}")
        working_mb = {}

        def per_image_ms(batch: int) -> list[float]:
            taken_ms = self._bench_square(side, batch)["median_ms"]
            working_mb[batch] = self._abreast.peak_mb - batch * tensors_mb(side)
            return [taken_ms / batch]

        turns = {batch: partial(per_image_ms, batch) for batch in self._effort.batches}
        # Large pictures take seconds a batch, which already evens out most of the noise.
        rounds = self._effort.rounds if side == self._effort.sides[0] else math.ceil(self._effort.rounds / 2)
        results = alternate(turns, rounds)
        return [{"side": side, "batch": batch, "working_mb": working_mb[batch]} | results[batch] for batch in results]

    def _ms_without_attention(self, side: int) -> list[float]:
        layers = self._bench_square(side, 1, "--layers")["layers"]
        return [sum(layer["median_ms"] for layer in layers if not layer["kind"].startswith(ATTENTION_KINDS))]


def save_trivial_model(path: Path) -> Path:
    """It needs the whole input tensor, and does next to nothing with it."""
    g = Builder()
    g.output(g.node("GlobalAveragePool", g.input("images", (1, 3, *BAYER_INPUT))), (1, 3, 1, 1))
    return g.save(path)


def input_size(facts: Row) -> tuple[int, int]:
    height, width = facts["preparation"]["size"]
    return height, width


def tensors_mb(side: int) -> float:
    """What `abreast bench` holds for each picture of BATCH_MODEL: three planes in, 84 values a cell out."""
    cells = sum((side // stride) ** 2 for stride in (8, 16, 32))
    return 4 * (3 * side**2 + 84 * cells) / 1e6
