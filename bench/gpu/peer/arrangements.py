"""A tick as one CUDA graph: its frames in batches, which take turns on some streams."""

import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import NamedTuple

import torch

from bench.gpu.peer.network import Function
from bench.gpu.runner.scale import FULL

BATCHES, STREAMS = (1, 5, 20, 80), (1, 2, 5)


class Arrangement(NamedTuple):
    batch: int
    streams: int


def arrangements(cameras: int) -> Iterator[Arrangement]:
    for batch in BATCHES:
        if cameras % batch == 0:
            yield from (Arrangement(batch, streams) for streams in STREAMS if streams <= cameras // batch)


def measure(
    make: Callable[[int], Function], frames: torch.Tensor, arrangement: Arrangement
) -> tuple[float, torch.Tensor]:
    """The median milliseconds and the candidates. `make` gives one stream its function, for that batch size."""
    pinned = frames.pin_memory()
    batches = pinned.split(arrangement.batch)
    uploaded = [torch.empty(batch.shape, dtype=batch.dtype, device="cuda") for batch in batches]
    streams = [(torch.cuda.Stream(), make(arrangement.batch)) for _ in range(arrangement.streams)]
    example = streams[0][1](uploaded[0].copy_(batches[0]))
    candidates = torch.empty((len(frames), *example.shape[1:]), dtype=example.dtype, pin_memory=True)
    downloaded = candidates.split(arrangement.batch)

    def enqueue() -> None:
        origin = torch.cuda.current_stream()
        for stream, _ in streams:
            stream.wait_stream(origin)
        for index, batch in enumerate(batches):
            stream, function = streams[index % len(streams)]
            with torch.cuda.stream(stream):
                downloaded[index].copy_(function(uploaded[index].copy_(batch, non_blocking=True)), non_blocking=True)
        for stream, _ in streams:
            origin.wait_stream(stream)

    # Compiling, tuning and each stream's workspaces must all come before the capture.
    for _ in range(3):
        enqueue()
        torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        enqueue()

    candidates.zero_()
    times, stream = [], torch.cuda.current_stream()
    for _ in range(FULL.warm_up + FULL.ticks):
        # Freshly written, as Abreast's lent frames are.
        pinned.copy_(frames)
        start = time.perf_counter()
        graph.replay()
        stream.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * median(times[FULL.warm_up :]), candidates
