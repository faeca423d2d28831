"""Clips through the library, a tick at a time."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.gpu.runner.kit import Kit, Mode
from bench.tools.objects import Objects

CONFIDENCE = 0.25


class Work(NamedTuple):
    model: str
    clips: Sequence[Path]
    cameras: int
    ticks: int
    side: int = 0
    confidence: float = CONFIDENCE
    incremental: bool = False


class Tick(NamedTuple):
    ms: float
    compute_ms: float  # By the device's events.
    work: float
    remembered: bool  # Whether every camera ran incrementally.
    objects: list[Objects]  # For each clip.


def objects_of(rows: Sequence[Sequence[float]]) -> Objects:
    """From rows of corners, score and class."""
    table = np.array(rows, float).reshape(-1, 6)
    return Objects(table[:, :4], table[:, 4], table[:, 5].astype(int))


def _tick(line: dict[str, Any], clips: int) -> Tick:
    cameras = line["cameras"]
    launches = {camera["launch"]: camera["compute_ns"] for camera in cameras}
    return Tick(
        line["ns"] / 1e6,
        sum(launches.values()) / 1e6,
        sum(camera["work"] for camera in cameras) / len(cameras),
        all(camera["state_bytes"] for camera in cameras),
        [objects_of(camera["objects"]) for camera in cameras[:clips]],
    )


def run_ticks(kit: Kit, work: Work, mode: Mode) -> list[Tick]:
    how = "incremental" if work.incremental else "dense"
    arguments = work.cameras, work.ticks, work.side, work.confidence, how, *work.clips
    lines = kit.probe("ticks", kit.model(work.model), mode, *arguments).splitlines()
    return [_tick(json.loads(line), len(work.clips)) for line in lines]


def all_objects(ticks: Sequence[Tick]) -> list[Objects]:
    return [objects for tick in ticks for objects in tick.objects]
