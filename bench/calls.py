"""What a call costs from Python, beside the same call from C."""

import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

from bench.timing import FROM_C, FROM_PYTHON, Effort, Row, alternate, announce
from bench.tools.binding import runner
from bench.tools.onnx_builder import Builder

SHAPES = ((1, 8), (1, 3, 640, 640))


class Calls:
    def __init__(self, binary: Path, effort: Effort, output: Path) -> None:
        self._binary, self._effort, self._program = binary, effort, output.resolve() / "calls"

    def python(self) -> list[Row]:
        source, library = Path(__file__).with_suffix(".c"), self._binary.parent / "src"
        flags = [f"-I{source.parents[1] / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}", "-labreast"]
        subprocess.run(["gcc", "-O2", source, *flags, "-o", self._program], check=True)
        return list(map(self._compare, SHAPES))

    def _compare(self, shape: tuple[int, ...]) -> Row:
        announce(f"A call with {shape}, from C and from Python")
        g, x = Builder(), np.zeros(shape, np.float32)
        g.output(g.node("Relu", g.input("x", shape)), shape)
        model, count = g.save(self._program.with_suffix(".onnx")), 20 * self._effort.rounds
        run = partial(runner(self._binary, model, 0), {"x": x})

        def from_python() -> float:
            began = time.perf_counter()
            run()
            return 1000 * (time.perf_counter() - began)

        turns = {
            FROM_C: lambda: list(map(float, subprocess.check_output([self._program, model, str(count)]).split())),
            FROM_PYTHON: lambda: [from_python() for _ in range(count)],
        }
        return {"bytes": x.nbytes, "contenders": alternate(turns, 4 * self._effort.rounds)}
