"""The operator suite's recorded cases."""

import io
import json
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bench.gpu.runner.kit import CPU, Failure, Kit, Mode
from bench.tools.objects import Array

# By ONNX's numbers.
TYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8"}
MAX_RANK, SAMPLES = 8, 128
# As a share of an output's largest magnitude.
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}


def tensor_bytes(array: Array) -> bytes:
    """As the probe reads it."""
    number = next(number for number, code in TYPES.items() if array.dtype == code)
    header = [number, array.ndim, *array.shape] + [0] * (MAX_RANK - array.ndim)
    return np.array(header, np.int64).tobytes() + array.tobytes()


def tensors(data: bytes) -> Iterator[Array]:
    file = io.BytesIO(data)
    while header := file.read(8 * (2 + MAX_RANK)):
        number, rank, *dims = np.frombuffer(header, np.int64).tolist()
        dtype = np.dtype(TYPES[number])
        yield np.frombuffer(file.read(math.prod(dims[:rank]) * dtype.itemsize), dtype).reshape(dims[:rank])


def sample(array: Array) -> Array:
    """The elements whose answers are recorded."""
    return np.take(array, np.linspace(0, array.size - 1, min(array.size, SAMPLES)).astype(int))


def largest(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)].astype(float)).max(initial=0))


def _difference(got: Array, want: Array, bound: float) -> str:
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
    wrong = ~np.isclose(got, want, rtol=0, atol=bound, equal_nan=True) if want.dtype.kind == "f" else got != want
    return f"{wrong.sum()} of {wrong.size} differ: {got[wrong][0]} instead of {want[wrong][0]}" if wrong.any() else ""


def cases(kit: Kit) -> list[Path]:
    return sorted(kit.part("suite").glob("*.onnx"))


def facts(case: Path) -> dict[str, Any]:
    """The name of its test, and each output's name, shape and largest magnitude."""
    return dict(json.loads(case.with_suffix(".json").read_text()))


def infer(kit: Kit, case: Path, mode: Mode) -> list[Array]:
    return list(tensors(kit.probe("infer", case, mode, given=case.with_suffix(".inputs").read_bytes())))


def _problem(kit: Kit, case: Path, mode: Mode) -> str:
    """The recorded answers are a sample, so the CPU back end answers for the rest."""
    test, expected = facts(case).values()
    try:
        outputs = infer(kit, case, mode), infer(kit, case, CPU), tensors(case.with_suffix(".answers").read_bytes())
    except Failure as failure:
        return f"{test}: {failure}"
    for (name, shape, magnitude), got, cpu, answers in zip(expected, *outputs, strict=True):
        bound = TOLERANCES[mode.precision] * magnitude
        if list(got.shape) != shape:
            return f"{test}, {name}: {list(got.shape)} instead of {shape}"
        for reference, ours, theirs in [("ONNX Runtime", sample(got), answers), ("the CPU", got, cpu)]:
            if difference := _difference(ours, theirs, bound):
                return f"{test}, {name}, against {reference}: {difference}"
    return ""


def problems(kit: Kit, chosen: Sequence[Path], mode: Mode) -> Iterator[str]:
    """Each case's, or "". Several run at once, since each spends most of its time starting and compiling."""
    # A small case would otherwise be timed in every size of launch, and get a graph for each.
    mode = mode.setting(ABREAST_CUDA_BATCH="1")
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        yield from pool.map(lambda case: _problem(kit, case, mode), chosen)
